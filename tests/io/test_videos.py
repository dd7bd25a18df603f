"""Video files as people really have them: damaged, trimmed, tagged, and with other tracks."""

import contextlib
import os
import signal
import struct
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest

from cluie_ros.io.video_files.pyav import open_input
from cluie_ros.io.video_files.reader import VideoReader
from cluie_ros.io.video_files.tracks import later_timecode
from cluie_ros.loopback.waiting import wait_until

from support import tools
from support.commands import CLUIE, cluie
from support.images import gap, psnr, scene
from support.messages import BARS, COLOURS, bar_colours
from support.videos import draw, ffmpeg, first_image, frame_times, probe

H264 = "-c:v", "libx264", "-pix_fmt", "yuv420p", "-g", 10, "-preset", "veryfast"
SOUND = "-f", "lavfi", "-i", "sine=duration=4"


def enhance(source, *options, suffix=None, status=0):
    """The output, and what was printed."""
    target = source.with_name(f"out{suffix or source.suffix}")
    return target, cluie("enhance", source, "-o", target, "--overwrite", "--mode", "levels", *options, status=status)


def spoil_packet(path, number):
    packet = [each for each in probe(path, "packets") if each["codec_type"] == "video"][number]
    with path.open("r+b") as file:
        file.seek(int(packet["pos"]))
        file.write(b"\xff" * 8)


def test_a_damaged_packet_costs_one_frame_and_is_said(tmp_path):
    spoil_packet(source := draw(tmp_path / "in.mp4", *H264, "-bf", 0, count=60), 24)
    out, printed = enhance(source)
    assert len(frame_times(out)) == 59
    assert "1 frame of in.mp4 could not be decoded, at 0.80 s" in printed


@pytest.mark.parametrize("kind", ["edit list", "late start", "other packets", "longer sound", "avi", "m2ts"])
def test_a_whole_file_gives_every_frame_and_no_warning(kind, tmp_path):
    source, count = tmp_path / "in.mkv", 30
    if kind == "edit list":
        ffmpeg(
            "-ss", 0.5, "-i", draw(tmp_path / "whole.mp4", *H264, count=60), "-c", "copy", source := tmp_path / "in.mp4"
        )
        count = 45
    elif kind == "late start":
        draw(source, *H264, "-output_ts_offset", 68)
    elif kind == "other packets":  # thousands of them between two frames
        tiny = "-f", "lavfi", "-i", "sine=duration=6:sample_rate=8000:samples_per_frame=8"
        draw(source, *tiny, *H264, "-c:a", "pcm_u8", "-vf", "setpts='PTS+gte(N,14)*5/TB'", "-fps_mode", "passthrough")
    elif kind == "longer sound":
        draw(source, *SOUND, *H264)
    else:
        draw(source := tmp_path / f"in.{kind}", *H264)
    out, printed = enhance(source, suffix=".mkv")
    assert len(frame_times(out)) == count
    assert "warning" not in printed
    if kind == "other packets":
        assert np.diff(frame_times(out)).max() == pytest.approx(5.03, abs=0.02)
        assert "150 frames missing, at 0.47 s" in printed


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_file_that_is_cut_is_called_incomplete(suffix, tmp_path):
    source = draw(tmp_path / f"in{suffix}", *H264, *["-movflags", "faststart"] * (suffix == ".mp4"), count=60)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 4 // 5])
    assert "the input is incomplete" in enhance(source)[1]


def test_a_new_size_and_a_clock_that_steps_back(tmp_path):
    parts = [draw(tmp_path / f"{side}.ts", *H264, images=[scene(side, 64)] * 45) for side in (96, 128)]
    (source := tmp_path / "in.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    out, printed = enhance(source, suffix=".mp4")
    assert np.diff(frame_times(out)) == pytest.approx([1 / 30] * 89, abs=0.002)
    assert "the frames grow to 128x64" in printed
    assert probe(out)[0]["width"] == 128


@pytest.mark.parametrize(("matrix", "span"), [("bt709", "pc"), ("bt709", "tv"), ("smpte170m", "tv")])
def test_colours_and_their_tags_are_kept_at_strength_0(matrix, span, tmp_path):
    tags = "-colorspace", matrix, "-color_range", span, "-color_primaries", matrix, "-color_trc", matrix
    scale = "-vf", f"scale=out_color_matrix={matrix}:out_range={span},setsar=4/3"
    source = draw(tmp_path / "in.mkv", *scale, *H264, "-crf", 4, *tags, images=[BARS] * 3)
    out, _ = enhance(source, "--strength", 0)
    kept = ("color_space", "color_range", "color_primaries", "color_transfer", "sample_aspect_ratio")
    assert [probe(out)[0][name] for name in kept] == [probe(source)[0][name] for name in kept]
    assert gap(bar_colours(first_image(out)), bar_colours(first_image(source))) <= 1
    assert gap(bar_colours(next(VideoReader(source).frames())[1][..., ::-1]), COLOURS) <= 3


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlacing_is_kept(order, tmp_path):
    source = draw(tmp_path / "in.ts", "-vf", f"setfield={order}", "-flags", "+ildct+ilme", *H264, count=6)
    out, printed = enhance(source, suffix=".mp4")
    assert {(f["interlaced_frame"], f["top_field_first"]) for f in probe(out, "frames")} == {(1, order == "tff")}
    assert first_image(out).mean() > 50
    assert "warning" not in printed


def test_rotation_stays_a_tag_and_a_mask_is_for_the_upright_image(tmp_path):
    flat, source = draw(tmp_path / "flat.mp4", *H264, count=3), tmp_path / "in.mp4"
    content = bytearray(flat.read_bytes())
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, 0, -1 << 16, 0, 1 << 16, 0)  # the track's matrix
    source.write_bytes(content)
    out, printed = enhance(source, "--mask", "0,0,1,0.5")
    if hasattr(av.VideoStream, "set_display_matrix"):
        assert (probe(out)[0]["width"], probe(out)[0]["side_data_list"][0]["rotation"]) == (96, 90)
    else:
        assert probe(out)[0]["width"] == 64
        assert "turned upright" in printed
    before, after = first_image(source), first_image(out)
    assert psnr(after[:44], before[:44]) > 35 > 25 > psnr(after[52:], before[52:])


def test_ten_bit_hdr_keeps_its_depth_and_tags(tmp_path):
    tags = "-colorspace", "bt2020nc", "-color_primaries", "bt2020", "-color_trc", "arib-std-b67"
    source = draw(tmp_path / "in.mov", "-c:v", "libx265", "-pix_fmt", "yuv420p10le", *tags, count=4)
    kept = ("pix_fmt", "color_space", "color_primaries", "color_transfer")
    assert [probe(enhance(source)[0])[0][name] for name in kept] == [probe(source)[0][name] for name in kept]
    assert "10 bits become 8" in enhance(source, "--side-by-side")[1]


def test_timecode_and_metadata_are_kept_and_follow_a_trim(tmp_path):
    created = "2024-06-01T09:30:00.000000Z"
    tags = "-timecode", "09:30:00:00", "-metadata", f"creation_time={created}", "-metadata", "title=Épave"
    out, printed = enhance(draw(tmp_path / "in.mov", *H264, *tags), "--start", 0.5)
    assert probe(out)[0]["tags"]["timecode"] == "09:30:00:15"
    assert "warning" not in printed
    assert probe(out, "format")["tags"].items() >= {"creation_time": created, "title": "Épave"}.items()
    assert [later_timecode(code, 1, 29.97) for code in ("00:00:59;29", "00:09:59;29")] == ["00:01:00;02", "00:10:00;00"]


def test_every_track_is_kept_interleaved_and_trimmed(tmp_path):
    (words := tmp_path / "depth.srt").write_text("1\n00:00:02,000 --> 00:00:02,500\n42 m\n")
    tracks = *SOUND, "-i", words, "-map", 0, "-map", 1, "-map", 1, "-map", 2, "-c:a", "aac"
    source = draw(tmp_path / "in.mkv", *tracks, "-metadata:s:a:1", "language=fra", *H264, count=120)
    out, _ = enhance(source, "--start", 1, "--duration", 2)
    assert [each["codec_type"] for each in probe(out)] == ["video", "audio", "audio", "subtitle"]
    assert probe(out)[2]["tags"]["language"] == "fra"
    times = {
        kind: [float(p["pts_time"]) for p in probe(out, "packets") if p["codec_type"] == kind]
        for kind in ("audio", "subtitle")
    }
    assert (min(times["audio"]), max(times["audio"]), *times["subtitle"]) == pytest.approx((0, 2, 1), abs=0.06)
    assert np.abs(np.diff([float(packet["pts_time"]) for packet in probe(out, "packets")])).max() < 0.3
    out, printed = enhance(source, suffix=".webm")
    assert len(frame_times(out)) == 120
    assert "track 3 (subtitle)" in printed
    assert printed.count("aac to opus") == 2


def test_a_tag_that_is_not_utf_8(tmp_path):
    out, _ = enhance(draw(tmp_path / "in.mkv", *H264, "-metadata", os.fsdecode(b"title=plong\xe9e"), count=3))
    assert (len(frame_times(out)), probe(out, "format")["tags"]["title"][:5]) == (3, "plong")


def test_a_name_that_is_not_utf_8(tmp_path):
    source = draw(tmp_path / "in.mp4", *H264, count=3).rename(tmp_path / os.fsdecode(b"plong\xe9e.mp4"))
    tools.run(*CLUIE, "enhance", source, "-o", out := tmp_path / os.fsdecode(b"\xe9.mp4"), "--mode", "levels")
    assert len(frame_times(out)) == 3
    assert "3 frames" in tools.run(*CLUIE, "evaluate", source, "-o", tmp_path, "--mode", "levels", "--paced-seconds", 0)


def test_a_loop_of_links_is_one_line(tmp_path):
    (loop := tmp_path / "loop.mp4").symlink_to(loop)
    assert "in a loop" in enhance(loop, status=1)[1]
    assert "error: " in cluie("enhance", draw(tmp_path / "in.mp4", *H264, count=2), "-o", loop / "a.mp4", status=1)


def test_a_hang_up_leaves_no_partial_file_and_a_pipe_gets_no_bar(tmp_path):
    source = draw(tmp_path / "in.mp4", *H264, count=300)
    command = [*CLUIE, "enhance", source, "-o", tmp_path / "out.mp4", "--size", "512", "--threads", "1"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: list(tmp_path.glob(".cluie-partial-*")), "the draft", 60)
        process.send_signal(signal.SIGHUP)
        assert b"\r" not in process.communicate(timeout=60)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [source])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_damage_anywhere_gives_what_ffmpeg_reaches_or_one_clear_error(suffix, tmp_path):
    whole, rng = draw(tmp_path / f"whole{suffix}", *H264, count=40).read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(whole), size=15):
        (source := tmp_path / f"in{suffix}").write_bytes(whole[:place] + rng.bytes(60) + whole[place + 60 :])
        reached, (out, printed) = reachable(source), enhance(source, suffix=".mkv", status=None)
        if "error: " in printed:
            assert (reached, printed.count("error: ")) == (0, 1), place
            continue
        with av.open(str(out)) as written:
            count = sum(1 for _ in written.decode(video=0))
        assert count >= reached, place
        assert count >= 40 or "incomplete" in printed or "missing" in printed, place


def reachable(path):
    count = 0
    try:
        with open_input(str(path)) as container:
            for packet in container.demux(video=0):
                try:
                    count += len(packet.decode())
                except av.FFmpegError:
                    continue
    except (av.FFmpegError, IndexError):
        pass
    return count


def flashing(path, *options, seconds=3):
    """A flash and a beep in the middle of every second."""
    image = f"color=black:96x64:25:d={seconds},geq=lum='if(eq(mod(N,25),12),235,16)':cb=128:cr=128"
    sound = f"aevalsrc='sin(6000*t)*between(mod(t,1),0.48,0.56)':d={seconds}:s=48000"
    ffmpeg("-f", "lavfi", "-i", image, "-f", "lavfi", "-i", sound, *H264, *options, path)
    return path


def out_of_step(path):
    """The seconds from each flash to its beep. Outside Matroska, sound runs on whatever its packets' times say."""
    with av.open(str(path)) as container:
        flashes = [each.time for each in container.decode(video=0) if each.to_ndarray(format="gray").mean() > 128]
    beeps, place = [], None
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            place = frame.time if place is None or path.suffix in (".mkv", ".webm") else place
            level = np.abs(frame.to_ndarray()[0] / (32768 if "16" in frame.format.name else 1))
            for moment in place + np.flatnonzero(level > 0.3)[:1] / frame.sample_rate:
                beeps += [moment] * bool(not beeps or moment > beeps[-1] + 0.3)
            place += frame.samples / frame.sample_rate
    assert len(beeps) == len(flashes) > 1, (beeps, flashes)
    return np.subtract(beeps, flashes)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".webm"])
@pytest.mark.parametrize("kind", ["a step forward", "a step back", "a dropout", "a late start", "G.711"])
def test_sound_stays_in_step(kind, suffix, tmp_path):
    source, options = tmp_path / "in.mkv", ()
    if "step" in kind:
        offsets = (0, 7200) if "forward" in kind else (1, 0)
        parts = [flashing(tmp_path / f"{offset}.ts", "-output_ts_offset", offset + 9, seconds=2) for offset in offsets]
        (source := tmp_path / "in.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    elif kind == "a dropout":
        cut = "select='not(between(t,1,1.99))'"
        flashing(source, "-vf", cut, "-af", f"a{cut}", "-fps_mode", "passthrough", "-c:a", "pcm_s16le", seconds=4)
    elif kind == "a late start":
        flashing(source, "-af", "aselect='gte(t,0.3)'", "-c:a", "aac")
    else:
        source, options = flashing(source, "-c:a", "pcm_mulaw", "-ar", 8000), ("--start", 0.72)
    out, printed = enhance(source, "--strength", 0, *options, suffix=suffix)
    assert (np.abs(out_of_step(out)).max() < 0.05, "left out" in printed) == (True, False), (out_of_step(out), printed)


def test_a_bare_stream_takes_fps_or_says_its_guess_and_a_timed_one_says_that_it_does_not(tmp_path):
    encoder = av.CodecContext.create("libx265", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 96, 64, "yuv420p", Fraction(1, 30)
    encoder.options = {"x265-params": "vui-timing-info=0:log-level=0"}
    frames = [av.VideoFrame.from_ndarray(scene(96, 64), "rgb24") for _ in range(12)]
    for number, frame in enumerate(frames):
        frame.pts = number
    (source := tmp_path / "in.hevc").write_bytes(b"".join(bytes(p) for f in [*frames, None] for p in encoder.encode(f)))
    assert "25 a second is a guess" in enhance(source, suffix=".mp4")[1]
    out, printed = enhance(source, "--fps", 10, suffix=".mp4")
    assert frame_times(out) == pytest.approx(np.arange(12) / 10)
    assert "guess" not in printed
    assert "guess" not in enhance(draw(tmp_path / "in.h264", *H264, count=5), suffix=".mp4")[1]
    assert "--fps is not used" in enhance(draw(tmp_path / "in.mp4", *H264, count=2), "--fps", 10)[1]


def test_a_rate_that_is_not_the_stated_one_is_no_loss(tmp_path):
    source = draw(tmp_path / "in.mkv", "-vf", "setpts='(N+max(N-10,0))/30/TB'", "-fps_mode", "passthrough", *H264)
    assert "missing" not in enhance(source)[1]


def test_a_phones_keys_are_kept_and_the_rest_is_named_in_one_warning(tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:00,500\nx\n")
    keys = "-movflags", "use_metadata_tags", "-metadata", "com.apple.quicktime.make=Example"
    source = draw(tmp_path / "in.mov", "-i", tmp_path / "a.srt", "-c:s", "mov_text", *H264, *keys)
    content = source.read_bytes().replace(b"sbtl", b"meta").replace(b"tx3g", b"mebx").replace(b"text", b"meta")
    source.write_bytes(content + b"\0\0\0\x18uuid" + bytes(16) + b"\xee\xee\xee\xee\1\2\3\4 a maker's trailer")
    out, printed = enhance(source)
    assert (probe(out, "format")["tags"]["com.apple.quicktime.make"], len(probe(out))) == ("Example", 1)
    assert printed.count("warning") == 1
    assert "keep it: track 1 (data), the box 'uuid', data after the video\n" in printed
    assert "the tag 'com.apple.quicktime.make'" in enhance(source, suffix=".avi")[1]


def test_one_frame_that_comes_out_late_is_no_step_of_the_clock(tmp_path, monkeypatch):
    real = VideoReader._decoded

    def with_one_late(reader):
        images = list(real(reader))
        images.insert(20, images.pop(5))
        return iter(images)

    monkeypatch.setattr(VideoReader, "_decoded", with_one_late)
    with contextlib.closing(VideoReader(draw(tmp_path / "in.mp4"))) as reader:
        times = [time for time, _ in reader.images()]
        assert times == sorted(times)
        assert times[-1] == pytest.approx(29 / 30)
        assert "clock" not in " ".join(reader.notes)
