"""`cluie stream` against real peers on loopback: GStreamer, its RTSP server, and Chromium."""

import resource
import signal
import socket
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import tools
from support.commands import cluie
from support.pictures import gap
from support.videos import draw, first_picture, probe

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

    running.wait(lambda: latest() is not None, "a picture at the viewer")
    assert gap(latest(), (0x20, 0x78, 0x60)) <= 4
    running.ask("/controls", {"strength": 1})
    running.wait(lambda: gap(latest(), (0x20, 0x78, 0x60)) > 6, "an enhanced picture")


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


def test_a_full_disk_ends_the_recording_and_not_the_picture(stream, camera, free_port, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--record", tmp_path / "a.mkv", preexec_fn=limit)
    camera(port)
    running.await_state("enhancing; the recording to")
    assert running.output().count("has ended: File too large") == 1
    assert (shown(running).shape, first_picture(tmp_path / "a.mkv").shape) == ((240, 320, 3),) * 2


@pytest.mark.parametrize("encoder", ["x264enc tune=zerolatency key-int-max=10 ! rtph264pay", "jpegenc ! rtpjpegpay"])
def test_rtsp_is_waited_for_and_its_password_never_shows(encoder, stream, spawn, free_port, tmp_path):
    if subprocess.run(["/usr/bin/python3", "-c", "import gi; gi.require_version('GstRtspServer', '1.0')"]).returncode:
        pytest.skip("needs python3-gi and gir1.2-gst-rtsp-server-1.0")
    port, secret = free_port(), "hunter2"
    running = stream(f"rtsp://pilot:{secret}@127.0.0.1:{port}/video", "--record", tmp_path / "a.mkv")
    running.await_state("Connection refused")
    said = [running.ask("/state")]
    for password, state in ((secret, "enhancing"), ("another", "401"), (secret, "enhancing")):
        server = spawn("/usr/bin/python3", Path(__file__).with_name("rtsp_server.py"), port, password, encoder)
        running.await_state(state)
        said.append(running.ask("/state"))
        assert state == "401" or shown(running).shape == (240, 320, 3)
        server.close()
    running.process.terminate()
    assert (running.process.wait(20), secret in running.output() + str(said)) == (0, False)
    assert first_picture(tmp_path / "a.mkv").shape == (240, 320, 3)


def test_a_recording_plays_to_its_end_and_is_recorded_unchanged(tmp_path):
    source = draw(tmp_path / "in.mp4", "-c:v", "libx264", "-pix_fmt", "yuv420p", "-bf", 2, count=20)
    cluie("stream", source, "--mode", "levels", "--record", tmp_path / "out.mkv")
    assert np.array_equal(first_picture(tmp_path / "out.mkv"), first_picture(source))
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
            (source, "--record", old): "never overwritten",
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


def test_an_unknown_codec_is_named(stream, spawn, free_port):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}")
    pipeline = (
        f"videotestsrc is-live=true ! jpegenc ! rtpjpegpay ! udpsink host=127.0.0.1 port={port} bind-address=127.0.0.1"
    )
    spawn(tools.program("gst-launch-1.0"), "-q", *pipeline.split())
    running.await_state("is not H.264 or H.265")


def test_the_page_in_a_browser(stream, camera, free_port):
    playwright, browser = pytest.importorskip("playwright.sync_api"), tools.program("chromium")
    running = stream(f"udp://127.0.0.1:{(port := free_port())}")
    sender, other = camera(port, pattern="bar"), stream(f"udp://127.0.0.1:{free_port()}")
    pixel = "[...document.querySelector('canvas').getContext('2d').getImageData(40, 120, 1, 1).data].slice(0, 3)"
    with playwright.sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=browser).new_page(), []
        page.on("pageerror", lambda error: events.append(error))
        page.on("request", lambda request: request.url.startswith(address) or events.append(request.url))
        page.goto(address := f"http://127.0.0.1:{running.page}/")
        running.wait(
            lambda: page.inner_text("#state") == "enhancing" and "fps" in page.inner_text("#figures"), "the state"
        )
        running.wait(
            lambda: gap(page.evaluate(pixel), (0x20, 0x78, 0x60)) > 6 and page.is_hidden("#frozen"), "enhanced"
        )
        page.click("text=Split")
        running.wait(lambda: gap(page.evaluate(pixel), (0x20, 0x78, 0x60)) <= 4, "the raw half")
        page.fill("#contrast", "0.5")
        page.keyboard.press("h")
        running.wait(lambda: running.ask("/state").items() >= {"contrast": 0.5, "hold": True}.items(), "the controls")
        sender.close()
        running.wait(lambda: page.is_visible("#frozen") and "waiting" in page.inner_text("#state"), "the warning")
        assert events == []

        stranger = page.context.browser.new_context(bypass_csp=True).new_page()
        stranger.goto(f"http://localhost:{other.page}/state")
        attempts = f"""Promise.all([
            fetch("{address}state").then(() => "read", () => "refused"),
            fetch("{address}controls", {{method: "POST", mode: "no-cors", body: '{{"hold": false}}'}}).catch(() => 0),
        ])"""
        assert stranger.evaluate(attempts)[0] == "refused"
        assert running.ask("/state")["hold"] is True
