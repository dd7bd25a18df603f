"""`cluie stream` against real peers on loopback: GStreamer, its RTSP server, and Chromium."""

import json
import re
import resource
import signal
import socket
import subprocess
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from support import tools
from support.commands import CLUIE, cluie
from support.images import gap
from support.videos import draw, first_image, probe

# QGroundControl's own pipeline, up to its screen.
VIEWER = """udpsrc address=127.0.0.1 port={port}
    caps=application/x-rtp,media=video,clock-rate=90000,encoding-name=H264,payload=96 !
    rtpjitterbuffer ! rtph264depay ! h264parse ! avdec_h264 !
    videoconvert ! pngenc ! multifilesink location={folder}/%04d.png"""


def shown(running, view="enhanced"):
    running.wait(lambda: running.ask(f"/frame.jpg?view={view}"), "a frame")
    return cv2.imdecode(np.frombuffer(running.ask(f"/frame.jpg?view={view}"), np.uint8), cv2.IMREAD_COLOR)


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_from_gstreamer_to_a_late_gstreamer_on_the_next_port(codec, stream, camera, spawn, free_port, tmp_path):
    port = free_port()
    running = stream(f"udp://127.0.0.1:{port}", "--to", f"udp://127.0.0.1:{port + 1}", "--strength", 0)
    running.await_state("waiting for")
    camera(port, codec, pattern="bar")
    running.await_state("enhancing")
    spawn("gst-launch-1.0", "-q", *VIEWER.format(port=port + 1, folder=tmp_path).split())

    def latest():
        files = sorted(tmp_path.glob("*.png"))
        return cv2.imread(str(files[-2]))[120, 40, ::-1] if len(files) > 1 else None

    running.wait(lambda: latest() is not None, "an image at the viewer")
    assert gap(latest(), (0x20, 0x78, 0x60)) <= 4
    running.ask("/controls", {"strength": 1})
    running.wait(lambda: gap(latest(), (0x20, 0x78, 0x60)) > 6, "an enhanced image")


@pytest.mark.parametrize(
    ("number", "suffix"), [(signal.SIGINT, ".mkv"), (signal.SIGTERM, ".mp4"), (signal.SIGKILL, ".ts")]
)
def test_it_follows_a_restarted_camera_and_leaves_a_recording_that_plays(
    number, suffix, stream, camera, free_port, tmp_path
):
    port, file = free_port(), tmp_path / f"dive{suffix}"
    running = stream(f"udp://127.0.0.1:{port}", "--record", file)
    first = camera(port)
    running.await_state("enhancing; recording")
    first.close()
    running.await_state("waiting for RTP video")
    camera(port, size=(160, 96))
    running.wait(lambda: shown(running).shape == (96, 160, 3), "the new size")
    running.wait(lambda: sum(frame["width"] == 160 for frame in probe(file, "frames")) > 10, "it to be recorded")
    cut = file.with_stem("cut")
    cut.write_bytes(file.read_bytes()[:-777])  # as a power cut would leave it
    running.process.send_signal(number)
    assert running.process.wait(20) == (-number if number == signal.SIGKILL else 0)
    assert "Traceback" not in running.output()
    for each in (file, cut):
        assert {frame["width"] for frame in probe(each, "frames")} == {320, 160}


def test_a_file_that_can_grow_no_more_ends_neither_the_recording_nor_the_image(stream, camera, free_port, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--record", tmp_path / "a.mkv", preexec_fn=limit)
    camera(port)
    running.await_state("enhancing; the recording to")
    running.wait((tmp_path / "a-3.mkv").exists, "later parts")
    assert running.output().count("has stopped: File too large") == 1
    assert {shown(running).shape, *(first_image(tmp_path / name).shape for name in ("a.mkv", "a-2.mkv"))} == {
        (240, 320, 3)
    }
    running.process.terminate()
    assert running.process.wait(20) == 1
    assert "frames could not be recorded" in running.output()
    assert "Traceback" not in running.output()


@pytest.mark.parametrize("encoder", ["x264enc tune=zerolatency key-int-max=10 ! rtph264pay", "jpegenc ! rtpjpegpay"])
def test_rtsp_is_waited_for_and_its_password_never_shows(encoder, stream, spawn, free_port, tmp_path):
    if subprocess.run(["/usr/bin/python3", "-c", "import gi; gi.require_version('GstRtspServer', '1.0')"]).returncode:
        pytest.skip("needs python3-gi and gir1.2-gst-rtsp-server-1.0")
    port, secret = free_port(), "hunter2"
    running = stream(f"rtsp://pilot:{secret}@127.0.0.1:{port}/video", "--record", tmp_path / "a.mkv")
    running.await_state("Connection refused")
    said = [running.ask("/state"), psutil.Process(running.process.pid).cmdline()]
    for password, state in ((secret, "enhancing"), ("another", "401"), (secret, "enhancing")):
        server = spawn("/usr/bin/python3", Path(__file__).with_name("rtsp_server.py"), port, password, encoder)
        running.await_state(state)
        said.append(running.ask("/state"))
        assert state == "401" or shown(running).shape == (240, 320, 3)
        server.close()
    running.process.terminate()
    assert running.process.wait(20) == 0
    assert secret not in running.output() + str(said)
    assert first_image(tmp_path / "a.mkv").shape == (240, 320, 3)


def test_a_recording_plays_to_its_end_and_is_recorded_unchanged(tmp_path):
    source = draw(tmp_path / "in.mp4", "-c:v", "libx264", "-pix_fmt", "yuv420p", "-bf", 2, count=20)
    cluie("stream", source, "--mode", "levels", "--record", tmp_path / "out.mkv")
    assert np.array_equal(first_image(tmp_path / "out.mkv"), first_image(source))
    assert np.diff([float(each["pts_time"]) for each in probe(tmp_path / "out.mkv", "frames")]) == pytest.approx(
        [1 / 30] * 19, abs=0.002
    )


def test_each_mistake_is_one_clear_line(free_port, tmp_path):
    port, old = free_port(), tmp_path / "old.mkv"
    old.write_bytes(b"a dive")
    source = f"udp://127.0.0.1:{port + 1}"
    with socket.socket(type=socket.SOCK_DGRAM) as taken, socket.create_server(("127.0.0.1", port)):
        taken.bind(("127.0.0.1", port))
        for arguments, words in {
            (f"udp://127.0.0.1:{port}", "--record", tmp_path / "new.mkv"): "Address already in use",
            (source, "--view", port): "choose another port",
            (source, "--record", tmp_path / "a.avi"): "end its name in one of",
            (source, "--save", old): "can't save in",
            (source, "--to", "rtsp://pilot:hunter2@127.0.0.1:1"): "'rtsp://***@127.0.0.1:1'; expected rtsp://",
            (source, "--view", 1, "--allow-origin", "*"): "no path or wildcard",
            (source, "--to", "udp://127.0.0.1:1", "--allow-origin", "http://a"): "no page is served",
            ("/dev/video0?size=big", "--view", 1): "expected size=1280x720",
            (source, "--to", source): "feed back",
            (source, "--to", "127.0.0.1:5601"): "expected udp://HOST:PORT",
            (source,): "would go nowhere",
            ("udp://127.0.0.1", "--view", 1): "with a port",
            ("rtps://pilot:hunter2@127.0.0.1/a", "--view", 1): "'rtps://***@127.0.0.1/a'; expected udp://",
            (tmp_path / "none.mp4", "--view", 1): "does not exist",
        }.items():
            printed = cluie("stream", *arguments, "--mode", "levels", status=1)
            assert (words in printed, printed.count("\n")) == (True, 1), printed
    assert (old.read_bytes(), list(tmp_path.iterdir())) == (b"a dive", [old])


@pytest.mark.parametrize(
    ("pipeline", "words"),
    [
        ("videotestsrc is-live=true ! jpegenc ! rtpjpegpay", "is not H.264 or H.265, but JPEG; send H.264"),
        ("audiotestsrc is-live=true ! mulawenc ! rtppcmupay", "but sound"),
        ("videotestsrc is-live=true ! jpegenc", "bare JPEGs"),
        ("videotestsrc is-live=true ! video/x-raw,format=I420 ! rtpvrawpay", "or never repeats its parameter sets"),
    ],
)
def test_what_cannot_be_played_is_named(pipeline, words, stream, spawn, free_port):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--mode", "levels")
    sink = f" ! udpsink host=127.0.0.1 port={port} bind-address=127.0.0.1"
    spawn(tools.program("gst-launch-1.0"), "-q", *(pipeline + sink).split())
    running.await_state(words)
    assert words in running.output()


@pytest.mark.parametrize(("form", "scheme"), [("mpegts", "udp"), ("rtp_mpegts", "udp265")])
def test_mpeg_ts_plays_from_the_same_address_with_its_pixel_aspect(form, scheme, stream, spawn, free_port, tmp_path):
    running = stream(f"{scheme}://127.0.0.1:{(port := free_port())}", "--mode", "levels", "--save", tmp_path / "dive")
    source = """-re -f lavfi -i testsrc=s=320x240:r=15,setsar=2 -re -f lavfi -i sine
        -c:v libx264 -pix_fmt yuv420p -g 10 -tune zerolatency"""
    spawn(tools.program("ffmpeg"), *source.split(), "-f", form, f"udp://127.0.0.1:{port}?localaddr=127.0.0.1")
    running.await_state("enhancing; recording")
    assert shown(running).shape == (240, 640, 3)
    running.process.terminate()
    assert running.process.wait(20) == 0
    assert [probe(file)[0]["sample_aspect_ratio"] for file in (tmp_path / "dive").iterdir()] == ["2:1"] * 2


def test_the_real_mediamtx_is_waited_for_and_may_restart(stream, camera, spawn, free_port, tmp_path):
    port, rtsp, viewers = free_port(), free_port(), [free_port(), free_port()]
    config = tmp_path / "mediamtx.yml"
    others = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    user = {"user": "pilot", "pass": "hunter2", "permissions": [{"action": "publish"}, {"action": "read"}]}
    settings = {"rtspAddress": f"127.0.0.1:{rtsp}", "rtspTransports": ["tcp"], "authInternalUsers": [user], **others}
    config.write_text(json.dumps(settings | {"paths": {"dive": {}}}))
    url, program = f"rtsp://pilot:hunter2@127.0.0.1:{rtsp}/dive", tools.program("mediamtx")
    with socket.create_server(("127.0.0.1", 0)) as deaf, socket.socket(type=socket.SOCK_DGRAM) as viewer:
        viewer.bind(("127.0.0.1", viewers[1]))
        viewer.settimeout(20)
        places = [f"rtsp://127.0.0.1:{deaf.getsockname()[1]}/a", url, *(f"udp://127.0.0.1:{each}" for each in viewers)]
        running = stream(f"udp://127.0.0.1:{port}", "--strength", 0, *(f"--to={place}" for place in places))
        camera(port, pattern="bar")
        running.wait(lambda: f"{rtsp}/dive: Connection refused" in str(running.ask("/state")["warnings"]), "a warning")
        assert viewer.recv(2000)[0] == 0x80
        for round in (1, 2):
            server = spawn(program, config, cwd=tmp_path)
            server.wait(lambda server=server: "is publishing" in server.output(), "our stream")
            tools.run(
                "ffmpeg", "-rtsp_transport", "tcp", "-i", url, "-frames:v", 1, tmp_path / f"{round}.png", timeout=60
            )
            assert gap(cv2.imread(str(tmp_path / f"{round}.png"))[120, 40, ::-1], (0x20, 0x78, 0x60)) <= 4
            server.close()
    said = str(running.ask("/state"))
    children = psutil.Process(running.process.pid).children()
    assert "hunter2" not in running.output() + said + str([child.cmdline() for child in children])
    running.process.terminate()
    assert (running.process.wait(20), len(children)) == (0, 3)


def test_the_manuals_lines_for_cockpit_and_obs_work_as_typed(spawn, camera, tmp_path):
    """The source alone is changed, to loopback."""
    manual = (tools.ROOT / "docs/ground-stations.md").read_text()
    server, ours = re.search(r"^(mediamtx .*)\n(cluie .*)$", manual, re.M).groups()
    (url,) = set(re.findall(r"`(rtsp://127[^`]*)`", manual))
    (tmp_path / "config").symlink_to(tools.ROOT / "config")
    with socket.create_server(("127.0.0.1", 8554)):  # as Cockpit does
        serving = spawn(tools.program("mediamtx"), *server.split()[1:], cwd=tmp_path)
        spawn(*CLUIE, *ours.replace("0.0.0.0", "127.0.0.1").split()[1:], cwd=tmp_path)
        camera(5600)
        serving.wait(lambda: "is publishing" in serving.output(), "our stream")
        tools.run("ffmpeg", "-i", url, "-frames:v", 1, tmp_path / "seen.png", timeout=60)
    assert cv2.imread(str(tmp_path / "seen.png")).shape == (240, 320, 3)
    sockets = [each for each in psutil.net_connections() if each.pid == serving.process.pid]
    assert {tuple(each.laddr) for each in sockets} == {("127.0.0.1", 8654)}
