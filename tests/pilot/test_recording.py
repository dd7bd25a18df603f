"""The dive is kept, whatever the disk, the link and the camera's clock do."""

import contextlib
import dataclasses
import datetime
import errno
import itertools
import os
import shutil
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cluie_ros import CluieError
from cluie_ros.base.frame import Frame
from cluie_ros.base.provenance import read_record
from cluie_ros.base.system import sync_descriptor
from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.image_files.images import read_image
from cluie_ros.io.messages import CompressedImage, FrameMeta, VideoPacket, nal
from cluie_ros.io.messages.clock import CameraClock
from cluie_ros.io.messages.packets import PacketStream
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.pilot.muxing import Muxer
from cluie_ros.pilot.recording import dive_recorder, raw_frames, recorder
from cluie_ros.pilot.recording.dive_recorder import DiveRecorder
from cluie_ros.pilot.recording.file import CONTAINERS
from cluie_ros.pilot.sources import VideoSource
from cluie_ros.stream.result import FrameResult

from support import messages, rtp, tools
from support.commands import cluie
from support.images import flat
from support.streams import encoded, result_of
from support.videos import draw, probe


def coded(codec="h264", start=0.0, **more):
    numbered = enumerate(rtp.frames(codec))
    return [encoded(codec, nal.annex_b(units), start + n / 30, n % 10 == 0, **more) for n, units in numbered]


def recording(file=None, folder=None):
    return contextlib.closing(DiveRecorder(file, folder, "the camera", lambda state: ""))


def put(kept, frames):
    for frame in frames:
        kept.put_raw(frame)


def record(path, frames):
    with recording(path) as kept:
        put(kept, frames)
    return kept


def playable(folder, pattern="dive*"):
    """The frames of each file, by its name."""
    return {file.name: len(probe(file, "frames")) for file in folder.glob(pattern)}


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_a_new_codec_or_a_second_run_goes_on_in_a_new_file(suffix, tmp_path):
    path = tmp_path / f"dive{suffix}"
    assert record(path, coded()[:20]).shortfall() == ""
    assert record(path, coded()[:30] + coded("hevc", 1)).shortfall() == ""
    assert playable(tmp_path) == {path.name: 20, f"dive-2{suffix}": 30, f"dive-3{suffix}": 60}


def test_a_slow_disk_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: time.sleep(1.1))
    with recording(tmp_path / "dive.mkv") as kept:
        for frame in coded():
            kept.put_raw(frame)
            time.sleep(1 / 30)
        assert kept.status().state == "recording"
    assert (kept.shortfall(), playable(tmp_path)) == ("", {"dive.mkv": 60})


def test_a_stalled_disk_is_reported_and_what_is_left_is_counted(tmp_path, monkeypatch, caplog):
    go_on, write = threading.Event(), Muxer.write
    monkeypatch.setattr(recorder, "STALL_TIMEOUT_S", 0.2)
    monkeypatch.setattr(recorder, "GIVE_UP_TIMEOUT_S", 0.5)
    monkeypatch.setattr(Muxer, "write", lambda self, f: (f.pts < 1 or go_on.wait(30)) and write(self, f))
    with recording(tmp_path / "dive.ts") as kept:
        for frame in coded()[:-1]:
            kept.put_raw(frame)
        wait_until(lambda: kept.status()[1:3] == ("stopped", "the disk has stalled"), "the report")
        kept.put_raw(coded()[-1])
    assert "stalled" in caplog.text
    assert kept.shortfall()[:31] == "30 frames could not be recorded"
    go_on.set()


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".ts"])
def test_a_disk_that_fills_and_is_cleared_loses_only_what_it_says(suffix, tmp_path, monkeypatch):
    write = Muxer.write

    def failing(self, frame):
        if 24 <= round(30 * frame.pts) < 35:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(self, frame)

    monkeypatch.setattr(Muxer, "write", failing)
    kept = record(tmp_path / f"dive{suffix}", coded())
    assert playable(tmp_path) == {f"dive{suffix}": 24, f"dive-2{suffix}": 20}
    assert kept.status().lost == 16
    assert "No space left" in kept.shortfall()


def test_a_first_key_frame_with_no_pps_is_passed_over(tmp_path):
    frames = coded()
    frames[0] = encoded("h264", nal.annex_b(u for u in rtp.frames("h264")[0] if u[0] & 0x1F != 8), 0, True)
    assert (record(tmp_path / "dive.mkv", frames).shortfall(), playable(tmp_path)) == ("", {"dive.mkv": 50})


def test_mjpeg_goes_into_a_file_that_can_hold_it(tmp_path):
    source = draw(tmp_path / "in.avi", "-c:v", "mjpeg", count=9)
    assert ".ts can't hold mjpeg" in cluie("stream", source, "--mode", "levels", "--record", tmp_path / "dive.ts")
    assert playable(tmp_path) == {"dive.mkv": 9}


def test_intra_refresh_h265_that_was_joined_late_can_be_enhanced(tmp_path):
    refresh = "keyint=10:intra-refresh=1:repeat-headers=1:bframes=0:log-level=0"
    whole = draw(tmp_path / "all.hevc", "-c:v", "libx265", "-pix_fmt", "yuv420p", "-x265-params", refresh, count=60)
    units = nal.units(whole.read_bytes())
    sets, slices = [u for u in units if 32 <= u[0] >> 1 <= 34][:3], [u for u in units if nal.is_slice("hevc", u)]
    frames = [
        encoded("hevc", nal.annex_b([*sets * (n % 10 == 0), u]), n / 30, n % 10 == 0) for n, u in enumerate(slices)
    ]
    record(tmp_path / "dive.mkv", frames[15:])
    cluie("enhance", tmp_path / "dive.mkv", "-o", tmp_path / "out.mp4", "--mode", "levels")
    assert playable(tmp_path, "out*") == {"out.mp4": 40}


@pytest.mark.parametrize(("loss", "ending"), [(0.02, signal.SIGTERM), (0, signal.SIGKILL)])
def test_what_arrives_is_recorded_through_loss_or_a_kill(loss, ending, stream, free_port, tmp_path):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--mode", "levels", "--record", tmp_path / "dive.mkv")
    rng, lost, states, began = np.random.default_rng(1), 0, {}, time.monotonic()
    with socket.socket(type=socket.SOCK_DGRAM) as camera, ThreadPoolExecutor(6) as viewers:
        for frame, datagram in rtp.datagrams("h264", slices=3):
            time.sleep(max(0, began + frame / 30 - time.monotonic()))
            lost += (dropped := 0 < frame < 59 and rng.random() < loss)
            camera.sendto(b"" if dropped else datagram, ("127.0.0.1", port))
            if frame % 10 == 9 and frame not in states:  # the warning lasts only a few seconds
                states[frame] = viewers.submit(running.ask, "/state")  # a slow answer must not hold up the camera
    warned = any("losing packets" in str(state.result()["warnings"]) for state in states.values())
    running.wait(lambda: running.ask("/state")["recording"]["seconds"] > 1.8, "the last frame")
    running.wait(lambda: running.ask("/state")["lost_packets"] >= lost, "the last loss")
    assert (running.ask("/state")["lost_packets"], warned) == (lost, bool(loss))
    time.sleep(0.5)  # for the frame in hand, which a kill would lose
    running.process.send_signal(ending)
    running.process.wait(20)
    assert playable(tmp_path)["dive.mkv"] >= (60 if loss else 55)
    duration = tools.run(
        "ffprobe", "-v", "fatal", "-show_entries", "format=duration", "-of", "csv=p=0", tmp_path / "dive.mkv"
    )
    assert 1.8 < float(duration) < 2.1


TRUE = np.arange(300) / 30
B_FRAMES = np.array([0, *(4 * group + place for group in range(20) for place in (4, 2, 1, 3))])
CLOCKS = {  # the camera's times, those of arrival, and what they should become
    "a stall and a burst": (TRUE, np.where((TRUE > 2) & (TRUE < 5), 5, TRUE), TRUE),
    "a slow recovery": (TRUE, np.where(TRUE > 2, np.maximum(TRUE, 4 + (TRUE - 2) * 0.7), TRUE), TRUE),
    "a dropout": (TRUE + 9 * (TRUE > 3),) * 3,
    "a step back": (TRUE - 0.3 * (TRUE > 3), TRUE, TRUE),
    "a step forward": (TRUE + 99 * (TRUE > 3), TRUE, TRUE),
    "no clock": (0 * TRUE, TRUE, TRUE),
    "milliseconds": (TRUE / 90, TRUE, TRUE),
    "a burst at the start": (TRUE, np.maximum(TRUE - 0.4, 0), TRUE),
    "B-frames at 5 Hz": (B_FRAMES / 5, np.arange(81) / 5, B_FRAMES / 5),
}


@pytest.mark.parametrize(("camera", "arrivals", "wanted"), CLOCKS.values(), ids=CLOCKS)
def test_time_runs_evenly(camera, arrivals, wanted):
    clock = CameraClock()
    assert [clock.place(*each) for each in zip(camera, arrivals, strict=True)] == pytest.approx(wanted, abs=0.003)


@pytest.mark.parametrize("pace", [0.5, 0.9, 2, 11.1])
def test_a_clock_at_the_wrong_rate_gives_way_to_ours(pace):
    clock, arrivals = CameraClock(), TRUE + np.random.default_rng(0).uniform(0, 0.004, len(TRUE))
    steps = np.diff([clock.place(pace * true, arrival) for true, arrival in zip(TRUE, arrivals, strict=True)])
    assert steps.min() > 0
    assert np.median(steps[60:]) == pytest.approx(1 / 30, 0.02)
    assert steps[60:].max() < 0.05


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_b_frames_at_5_hz_are_recorded_at_their_own_times(suffix, tmp_path):
    av = pytest.importorskip("av")
    source = draw(tmp_path / "in.ts", "-c:v", "libx264", "-pix_fmt", "yuv420p", "-bf", 3, "-b_strategy", 0, count=21)
    with av.open(str(source)) as container:
        packets = [each for each in container.demux() if each.size]
        frames = [encoded("h264", bytes(p), float(6 * p.pts * p.time_base), p.is_keyframe) for p in packets]
    record(tmp_path / f"dive{suffix}", frames)
    times = [float(each["pts_time"]) for each in probe(tmp_path / f"dive{suffix}", "frames")]
    assert np.diff(times) == pytest.approx([0.2] * 20, abs=0.002)


@pytest.mark.parametrize("seed", range(10))
def test_b_frames_that_come_only_at_times_keep_their_intervals(seed):
    order, clock = [0], CameraClock()
    for run in np.random.default_rng(seed).choice([1, 1, 1, 2, 4], 40):
        order += [len(order) + run - 1, *range(len(order), len(order) + run - 1)]
    placed = [clock.place(number / 5, place / 5) for place, number in enumerate(order)]
    assert np.diff(sorted(placed)) == pytest.approx([0.2] * (len(order) - 1), abs=0.003)


def test_a_raw_still_is_the_cameras_own_and_a_second_start_overwrites_nothing(tmp_path):
    raw, cleaned = Frame(flat(200, 32, 16)), Frame(flat(90, 32, 16))
    with recording(folder=tmp_path) as kept:
        name = kept.save_still(FrameResult(raw, cleaned, FrameMeta(messages.header(1.7e9)), 1.5 * IDENTITY))
        for on in (True, False):
            kept.switch(on)
            put(kept, coded()[:10])
        kept.switch(True)
    assert [read_image(tmp_path / f"{name}_{kind}.jpg").mean() for kind in ("raw", "enhanced")] == [200, 135]
    assert name.startswith(f"{datetime.datetime.fromtimestamp(1.7e9):%Y-%m-%d}")
    assert list(playable(tmp_path, "*.mkv").values()) == [10, 10]


def test_a_key_frame_that_lost_its_parameter_sets_can_still_begin_a_recording(tmp_path):
    sent = [
        [unit for unit in units if not number or unit[0] & 0x1F not in (7, 8)]
        for number, units in enumerate(rtp.frames("h264"))
    ]
    stream = PacketStream()
    frames = [stream.frame("h264", nal.annex_b(units), number / 30) for number, units in enumerate(sent)]
    record(tmp_path / "dive.mkv", frames[5:])
    assert playable(tmp_path) == {"dive.mkv": 50}


def test_a_short_take_starts_from_the_last_key_frame_and_is_named_and_dated_by_it(tmp_path):
    frames = coded(start=time.monotonic() - 100)
    with recording(folder=tmp_path) as kept:
        kept.switch(False)
        put(kept, frames[:14])
        kept.switch(True)
        put(kept, frames[14:17])
    (file,) = tmp_path.iterdir()
    created = tools.run("ffprobe", "-v", "error", "-show_entries", "format_tags=creation_time", "-of", "csv=p=0", file)
    dated = datetime.datetime.strptime(created.strip(), "%Y-%m-%dT%H:%M:%S.%f%z")
    assert dated.timestamp() == pytest.approx(time.time() - time.monotonic() + frames[10].pts, abs=0.01)
    assert (file.name, len(probe(file, "frames"))) == (f"{dated.astimezone():%Y-%m-%d_%H-%M-%S}_raw.mkv", 7)
    assert (read_record(file)["source"], read_record(file)["correction"]) == ("the camera", "none")


def test_the_file_is_synced_while_it_grows_and_at_its_end(tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: sizes.append(os.fstat(descriptor).st_size))
    with recording(file := tmp_path / "dive.mkv") as kept:
        put(kept, coded()[:30])
        wait_until(lambda: any(sizes), "a sync")
        put(kept, coded()[30:])
    assert sizes[0] < sizes[-1] == file.stat().st_size


@pytest.fixture
def stall(monkeypatch):
    """Every file waits to be opened until the event is set."""
    go_on, open_file = threading.Event(), recorder.RecordingFile
    monkeypatch.setattr(recorder, "RecordingFile", lambda *given: go_on.wait(60) and open_file(*given))
    yield go_on
    go_on.set()


def test_frames_that_overflow_the_backlog_are_counted(stall, tmp_path, monkeypatch):
    frames = coded()
    monkeypatch.setattr(recorder, "BACKLOG_BYTES", sum(len(frame.data) for frame in frames[:15]))
    with recording(tmp_path / "dive.mkv") as kept:
        put(kept, frames[:40])
        assert kept.status().reason == "the disk is too slow"
        stall.set()
        for frame in frames[40:]:
            wait_until(lambda: not kept._takes[0].raw[0].status().backlog, "the backlog")
            put(kept, [frame])
    assert (playable(tmp_path), kept.status().lost, kept.shortfall()[:9]) == ({"dive.mkv": 36}, 24, "24 frames")


def test_a_slow_disk_is_said_early_and_saving_lasts_until_it_is_true(stall, tmp_path, monkeypatch):
    monkeypatch.setattr(dive_recorder, "SLOW_BACKLOG_S", 0.1)
    monkeypatch.setattr(recorder, "STALL_TIMEOUT_S", 60)
    with recording(folder=tmp_path) as kept:
        put(kept, coded()[:20])
        wait_until(lambda: "the disk is slow" in str(kept.status().troubles()), "the warning")
        for on in (False, True, False):  # none of which waits for the disk
            kept.switch(on)
        assert (kept.status().state, kept.status().bytes) == ("saving", 0)
        stall.set()
        wait_until(lambda: kept.status().state == "off", "the end")
        assert sorted(playable(tmp_path, "*").values()) == [10, 20]


def test_a_pulled_stick_is_said_and_its_folder_never_made_again(tmp_path):
    folder, frames = tmp_path / "stick/dive", coded()
    with recording(folder=folder) as kept:
        put(kept, frames[:20])
        wait_until(lambda: kept.status().bytes, "the file")
        shutil.rmtree(folder.parent)
        wait_until(lambda: kept.status().reason == "the file was deleted or moved", "the fault")
        put(kept, frames[20:40])
        wait_until(lambda: kept.status().lost == 40, "the count")
        assert (kept.status().state, kept.status().bytes) == ("stopped", 0)
        assert "is gone; put either back to go on" in kept.status().reason
        with pytest.raises(CluieError, match="is gone"):
            kept.save_still(result_of(Frame(flat(1))))
        assert not folder.parent.exists()
        folder.mkdir(parents=True)
        put(kept, frames[40:])
        wait_until(lambda: kept.status().state == "recording", "the new file")
        assert kept.status().fault.endswith("or its disk is gone; put either back to go on")
        kept.dismiss_fault()
        kept.switch(False)
        kept.switch(True)
        assert (kept.status().fault, kept.status().lost) == ("", 0)
    assert (sorted(playable(folder, "*").values()), kept.shortfall()[:9]) == ([10, 20], "40 frames")


def test_an_empty_mount_point_is_no_stick(tmp_path, monkeypatch):
    mounted = {tmp_path.resolve()}
    monkeypatch.setattr(os.path, "ismount", mounted.__contains__)
    with recording(folder=tmp_path) as kept:
        mounted.clear()
        put(kept, coded()[:20])
    assert (list(tmp_path.iterdir()), kept.status().lost) == ([], 20)


def test_a_second_camera_gets_a_file_of_its_own(tmp_path):
    record(tmp_path / "dive.mkv", coded()[:15] + coded(start=6, camera=1)[:20])
    assert playable(tmp_path) == {"dive.mkv": 15, "dive-2.mkv": 20}


@pytest.mark.parametrize("kind", ["jpeg", "png", "h264", "raw"])
def test_every_frame_of_a_topic_is_kept_and_compressed_ones_as_they_came(kind, tmp_path):
    av = pytest.importorskip("av")
    if kind == "raw":
        sent = [messages.image(image) for image in rtp.CLIP]
    else:
        stills = (cv2.imencode(f".{kind}", image)[1].tobytes() for image in rtp.CLIP)
        packets = (frame.data for frame in coded()) if kind == "h264" else stills
        sent = [(VideoPacket if kind == "h264" else CompressedImage)(None, kind, data) for data in packets]
    sent = [dataclasses.replace(each, header=messages.header(100 + number / 30)) for number, each in enumerate(sent)]
    with recording(folder=tmp_path) as kept:
        put(kept, sent)
    (file,) = tmp_path.iterdir()
    assert (len(probe(file, "frames")), kept.shortfall()) == (60, "")
    if kind in ("jpeg", "png"):
        with av.open(str(file)) as container:
            assert [bytes(each) for each in container.demux() if each.size] == [each.data for each in sent]


def test_raw_images_that_cannot_be_encoded_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_frames, "BACKLOG_BYTES", 3 * rtp.CLIP[0].nbytes)
    sent = [messages.image(image) for image in rtp.CLIP]
    sent[0] = dataclasses.replace(sent[0], encoding="32FC1")
    with recording(folder=tmp_path) as kept:
        put(kept, sent)
    assert 1 < kept.status().lost == 60 - sum(playable(tmp_path, "*").values())


def test_macos_is_asked_to_empty_the_drives_cache(monkeypatch):
    asked = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda *given: asked.append(given)))
    sync_descriptor(7)
    assert asked == [(7, 51)]


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_after_a_tether_outage_the_past_is_never_shown_and_every_frame_is_recorded(codec, stream, free_port, tmp_path):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--mode", "levels", "--record", tmp_path / "dive.ts")
    sent = list(rtp.datagrams(codec))

    def send(first, end):
        for number in range(first, end):
            for datagram in (each for frame, each in sent if frame == number):
                camera.sendto(datagram, ("127.0.0.1", port))
            time.sleep(1 / 30)

    with socket.socket(type=socket.SOCK_DGRAM) as camera:
        send(0, 12)
        time.sleep(1.0)
        running.ask("/frame.jpg")
        send(42, 50)
        assert (running.ask("/state")["activity"], running.ask("/frame.jpg")) == ("waiting for a key frame", b"")
        send(50, 60)
        assert running.ask("/frame.jpg")
    running.process.terminate()
    assert (running.process.wait(20), len(probe(tmp_path / "dive.ts", "packets"))) == (0, 30)


def test_a_file_that_is_moved_to_the_trash_is_a_fault_and_a_new_part_begins(tmp_path):
    frames = coded()
    with recording(folder=tmp_path / "dive") as kept:
        put(kept, frames[:20])
        wait_until(lambda: kept.status().bytes, "the file")
        next((tmp_path / "dive").iterdir()).rename(tmp_path / "trash.mkv")
        wait_until(lambda: kept.status().state == "stopped", "the fault")
        put(kept, frames[20:])
    assert "deleted or moved" in kept.shortfall()
    assert list(playable(tmp_path / "dive", "*").values()) == [30]


def test_a_disk_that_fails_and_recovers_is_recorded_to_again(tmp_path, monkeypatch):
    frames, failing = itertools.chain.from_iterable(coded(start=2 * n) for n in itertools.count()), threading.Event()

    def sync(descriptor):
        if failing.is_set():
            raise OSError(errno.EIO, "Input/output error")

    def reaches(state):
        wait_until(lambda: put(kept, [next(frames)]) or time.sleep(0.01) or kept.status().state == state, state)

    monkeypatch.setattr("cluie_ros.pilot.recording.file.sync_descriptor", sync)
    monkeypatch.setattr(recorder, "SYNC_INTERVAL_S", 0.05)
    with recording(tmp_path / "dive.mkv") as kept:
        reaches("recording")
        for _ in range(2):
            failing.set()
            reaches("stopped")
            time.sleep(0.2)  # with no frame, and so with no file open
            failing.clear()
            reaches("recording")


def test_a_takes_files_share_a_name_and_a_dropout_is_no_recording(tmp_path):
    with recording(folder=tmp_path) as kept:
        for take in range(2):
            kept.switch(True)
            put(kept, coded()[:20])
            for frame in coded(start=3)[:20]:
                kept.put_enhanced(frame)
            wait_until(lambda take=take: len(list(tmp_path.iterdir())) == 2 + 2 * take, "both files")
            wait_until(lambda: kept.status().state == "waiting", "the dropout to show", 3)
            kept.switch(False)
    stems = [file.name.rpartition("_")[0] for file in tmp_path.iterdir()]
    assert (len(stems), len(set(stems))) == (4, 2)


def test_with_two_disks_the_full_one_is_named_and_is_warned_of_at_the_start(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0 if path.name == "card" else 1e12))
    (tmp_path / "card").mkdir()
    with recording(tmp_path / "card/backup.mkv", tmp_path / "dive") as kept:
        assert [record.message.count("card has only 0 MB") for record in caplog.records] == [1]
        (tmp_path / "card").rmdir()
        put(kept, coded())
        wait_until(lambda: kept.status().reason.endswith("(backup.mkv)"), "the disk's name")


def test_a_still_that_fails_leaves_no_half_of_its_pair(tmp_path, monkeypatch):
    def write_still(path, *_):
        if "enhanced" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        path.touch()

    monkeypatch.setattr(dive_recorder, "write_still", write_still)
    with recording(folder=tmp_path) as kept, pytest.raises(CluieError, match="No space left"):
        kept.save_still(result_of(Frame(flat(1))))
    assert list(tmp_path.iterdir()) == []


def test_the_first_frame_of_a_new_connection_follows_an_outage(tmp_path):
    source = VideoSource(draw(tmp_path / "a.mp4", "-c:v", "libx264", "-pix_fmt", "yuv420p", count=3))
    assert [frame.after_outage for frame in source._messages()] == [True, False, False]
