"""The dive is kept, whatever the disk, the link and the camera's clock do."""

import contextlib
import errno
import os
import signal
import socket
import threading
import time

import numpy as np
import pytest

from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.messages import nal
from cluie_ros.io.picture_files.pictures import read_picture
from cluie_ros.pilot import recorder
from cluie_ros.pilot.addresses import Address
from cluie_ros.pilot.clock import CameraClock
from cluie_ros.pilot.logbook import Logbook
from cluie_ros.pilot.recorder import Recorder
from cluie_ros.pilot.source import Coded
from cluie_ros.pilot.udp_source import RtpSource
from cluie_ros.tools.loopback.waiting import wait_until

from support import rtp
from support.commands import cluie
from support.pictures import flat
from support.videos import draw, probe


def coded(codec="h264", start=0.0):
    return [
        Coded(None, codec, nal.annex_b(units), start + n / 30, n % 10 == 0) for n, units in enumerate(rtp.frames(codec))
    ]


def record(path, frames):
    with contextlib.closing(Recorder(path)) as kept:
        for frame in frames:
            kept.put(frame)
    return kept


def playable(folder, pattern="dive*"):
    """The frames of each file, by its name."""
    return {file.name: len(probe(file, "frames")) for file in folder.glob(pattern)}


@pytest.mark.parametrize("suffix", recorder.CONTAINERS)
def test_a_new_codec_or_a_second_run_goes_on_in_a_new_file(suffix, tmp_path):
    path = tmp_path / f"dive{suffix}"
    assert record(path, coded()[:20]).shortfall() == ""
    assert record(path, coded()[:30] + coded("hevc", 1)).shortfall() == ""
    assert playable(tmp_path) == {path.name: 20, f"dive-2{suffix}": 30, f"dive-3{suffix}": 60}


def test_a_slow_disk_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: time.sleep(1.1))
    with contextlib.closing(Recorder(tmp_path / "dive.mkv")) as kept:
        for frame in coded():
            kept.put(frame)
            time.sleep(1 / 30)
        assert kept.status().state == "recording"
    assert (kept.shortfall(), playable(tmp_path)) == ("", {"dive.mkv": 60})


def test_a_stalled_disk_is_reported_and_what_is_left_is_counted(tmp_path, monkeypatch, caplog):
    go_on, write = threading.Event(), recorder.Muxer.write
    monkeypatch.setattr(recorder, "_STALL", 0.2)
    monkeypatch.setattr(recorder, "_GIVE_UP", 0.5)
    monkeypatch.setattr(recorder.Muxer, "write", lambda self, f: (f.pts < 1 or go_on.wait(30)) and write(self, f))
    with contextlib.closing(Recorder(tmp_path / "dive.ts")) as kept:
        for frame in coded()[:-1]:
            kept.put(frame)
        wait_until(lambda: kept.status()[:2] == ("stopped", "the disk has stalled"), "the report")
        kept.put(coded()[-1])
    assert ("stalled" in caplog.text, kept.shortfall()[:31]) == (True, "30 frames could not be recorded")
    go_on.set()


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".ts"])
def test_a_disk_that_fills_and_is_cleared_loses_only_what_it_says(suffix, tmp_path, monkeypatch):
    write = recorder.Muxer.write

    def failing(self, frame):
        if 24 <= round(30 * frame.pts) < 35:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(self, frame)

    monkeypatch.setattr(recorder.Muxer, "write", failing)
    kept = record(tmp_path / f"dive{suffix}", coded())
    assert playable(tmp_path) == {f"dive{suffix}": 24, f"dive-2{suffix}": 20}
    assert (16 <= kept.lost <= 20, "No space left" in kept.shortfall()) == (True, True)


def test_a_first_key_frame_with_no_pps_is_passed_over(tmp_path):
    frames = coded()
    frames[0] = Coded(None, "h264", nal.annex_b(u for u in rtp.frames("h264")[0] if u[0] & 0x1F != 8), 0, True)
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
        Coded(None, "hevc", nal.annex_b([*sets * (n % 10 == 0), u]), n / 30, n % 10 == 0) for n, u in enumerate(slices)
    ]
    record(tmp_path / "dive.mkv", frames[15:])
    cluie("enhance", tmp_path / "dive.mkv", "-o", tmp_path / "out.mp4", "--mode", "levels")
    assert playable(tmp_path, "out*") == {"out.mp4": 40}


@pytest.mark.parametrize(("loss", "ending"), [(0.02, signal.SIGTERM), (0, signal.SIGKILL)])
def test_what_arrives_is_recorded_through_loss_or_a_kill(loss, ending, stream, free_port, tmp_path):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--mode", "levels", "--record", tmp_path / "dive.mkv")
    rng, lost, began = np.random.default_rng(1), 0, time.monotonic()
    with socket.socket(type=socket.SOCK_DGRAM) as camera:
        for frame, datagram in rtp.datagrams("h264", slices=3):
            time.sleep(max(0, began + frame / 30 - time.monotonic()))
            lost += (dropped := 0 < frame < 59 and rng.random() < loss)
            camera.sendto(b"" if dropped else datagram, ("127.0.0.1", port))
    running.wait(lambda: running.ask("/state")["recording"]["seconds"] > 1.9, "the last frame")
    state = running.ask("/state")
    assert (state["lost_packets"], "losing packets" in str(state["warnings"])) == (lost, bool(loss))
    running.process.send_signal(ending)
    running.process.wait(20)
    assert playable(tmp_path)["dive.mkv"] >= (60 if loss else 55)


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
    assert (steps.min() > 0, np.median(steps[60:]), steps[60:].max() < 0.05) == (
        True,
        pytest.approx(1 / 30, 0.02),
        True,
    )


@pytest.mark.parametrize("suffix", recorder.CONTAINERS)
def test_b_frames_at_5_hz_are_recorded_at_their_own_times(suffix, tmp_path):
    av = pytest.importorskip("av")
    source = draw(tmp_path / "in.ts", "-c:v", "libx264", "-pix_fmt", "yuv420p", "-bf", 3, "-b_strategy", 0, count=21)
    with av.open(str(source)) as container:
        packets = [each for each in container.demux() if each.size]
        frames = [Coded(None, "h264", bytes(p), float(6 * p.pts * p.time_base), p.is_keyframe) for p in packets]
    record(tmp_path / f"dive{suffix}", frames)
    times = [float(each["pts_time"]) for each in probe(tmp_path / f"dive{suffix}", "frames")]
    assert np.diff(times) == pytest.approx([0.2] * 20, abs=0.002)


def test_a_raw_still_is_the_cameras_own_and_a_second_start_overwrites_nothing(tmp_path):
    cleaned = Frame(flat(90, 32, 16), uncleaned=Frame(flat(200, 32, 16)))
    with contextlib.closing(Logbook(None, tmp_path)) as logbook:
        name = logbook.save_still(cleaned, IDENTITY, 1.7e9, 1)
        for on in (True, False, True):
            logbook.switch(on)
            for frame in coded()[:10]:
                logbook.put_raw(frame)
    assert [read_picture(tmp_path / f"{name}_{kind}.jpg").mean() for kind in ("raw", "enhanced")] == [200, 90]
    assert list(playable(tmp_path, "*.mkv").values()) == [10, 10]


def test_a_key_frame_that_lost_its_parameter_sets_can_still_begin_a_recording(free_port, tmp_path):
    with contextlib.closing(RtpSource(Address("127.0.0.1", free_port()))) as source:
        sent = [
            [unit for unit in units if not number or unit[0] & 0x1F not in (7, 8)]
            for number, units in enumerate(rtp.frames("h264"))
        ]
        frames = [source._coded("h264", nal.annex_b(units), number / 30) for number, units in enumerate(sent)]
    record(tmp_path / "dive.mkv", frames[5:])
    assert playable(tmp_path) == {"dive.mkv": 50}
