"""The sender's stream, and what the page's server refuses."""

import contextlib
import http.client
import queue
import signal
import socket
import struct
import threading
import time
from types import SimpleNamespace

import pytest

from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import Frame, Planes
from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.messages import nal
from cluie_ros.io.messages.video import VideoDecoder
from cluie_ros.io.video_files.pyav import views_of
from cluie_ros.pilot import screen, sender, server, v4l2
from cluie_ros.pilot.addresses import Address, public, view_address
from cluie_ros.pilot.outbox import Outbox
from cluie_ros.pilot.screen import Screen
from cluie_ros.stream.parameters import Parameters

from support import messages, tools
from support.pictures import gap, noisy
from support.rtp import CLIP, receive
from support.videos import probe


def test_the_sender_repeats_its_parameter_sets_within_a_second_and_reorders_nothing(monkeypatch):
    clock, sent = SimpleNamespace(now=100.0), []
    monkeypatch.setattr(sender, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with socket.socket(type=socket.SOCK_DGRAM) as viewer:
        viewer.bind(("127.0.0.1", 0))
        viewer.settimeout(20)
        with contextlib.closing(sender.Sender(Address(*viewer.getsockname()), 2_000_000)) as out:
            for number, picture in enumerate(CLIP):
                clock.now += 1 / 30
                out.send(Frame(picture if number < 50 else picture[:61, :99]), IDENTITY)
                while (datagram := viewer.recv(2000)) and not sent.append((number, datagram)) and datagram[1] < 128:
                    assert (datagram[1], len(datagram) <= 1200) == (96, True)
    assert [picture.shape[1] for picture in receive(sent).values()] == [128] * 50 + [98] * 10
    for joined in range(0, 30, 4):
        assert len(receive(each for each in sent if each[0] >= joined)) > 60 - joined - 30


def rates(monkeypatch, out, schedule, draw):
    """Sends at each (rate, seconds) in turn, by a clock that doesn't wait. Gives the frames that went out."""
    clock, sent = SimpleNamespace(now=time.monotonic()), []
    monkeypatch.setattr(sender, "time", SimpleNamespace(monotonic=lambda: clock.now))
    out.outputs.append(sent.append)
    for rate, seconds in schedule:
        for _ in range(round(rate * seconds)):
            clock.now += 1 / rate
            out.send(Frame(draw(len(sent))), IDENTITY)
    return sent


@pytest.mark.parametrize("rate", [5, 30, 60])
def test_the_bitrate_is_used_and_its_cap_holds_at_any_rate(rate, monkeypatch):
    sent = rates(monkeypatch, sender.Sender(None, 400_000), [(30, 1), (rate, 8)], lambda n: noisy(CLIP[0], 40, n))
    assert len(sent) > 0.97 * (30 + 8 * rate)
    assert 0.6 < sum(8 * len(frame.data) for frame in sent) / 9 / 400_000 < 1.04


def test_qgroundcontrols_recorder_keeps_every_frame_through_a_dropout_and_three_rates(
    monkeypatch, spawn, free_port, tmp_path
):
    port, file = free_port(), tmp_path / "qgc.mkv"
    pipeline = f"""udpsrc address=127.0.0.1 port={port} buffer-size=4000000
        caps=application/x-rtp,media=video,clock-rate=90000,encoding-name=H264,payload=96 !
        rtph264depay ! h264parse ! matroskamux ! filesink location={file}"""
    recorder = spawn(tools.program("gst-launch-1.0"), "-e", *pipeline.split())
    recorder.wait(lambda: "New clock" in recorder.output(), "GStreamer")
    with contextlib.closing(sender.Sender(Address("127.0.0.1", port), 2_000_000)) as out:
        schedule = (30, 2), (0.5, 2), (30, 1), (15, 3), (5, 4), (30, 2)
        sent = rates(monkeypatch, out, schedule, lambda n: time.sleep(0.01) or CLIP[n % 60])
    time.sleep(0.5)
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.process.wait(20) == 0, recorder.output()
    assert len({nal.units(frame.data)[0] for frame in sent if frame.key}) == 1
    assert len(probe(file, "frames")) == len(sent) == 216


def test_a_usb_camera_gets_its_best_mode_or_the_one_named(monkeypatch, tmp_path):
    """A stand-in answers for the device, in the layout that the kernel's own header gives."""
    (tmp_path / "a.cpp").write_text("""#include <linux/videodev2.h>
        #include <cstddef>
        #include <cstdio>
        int main() {
            printf("%lu %lu %lu ", VIDIOC_ENUM_FMT, VIDIOC_ENUM_FRAMESIZES, VIDIOC_ENUM_FRAMEINTERVALS);
            printf("%zu %zu ", offsetof(v4l2_fmtdesc, pixelformat), offsetof(v4l2_frmsizeenum, type));
            printf("%zu", offsetof(v4l2_frmivalenum, type));
        }""")
    tools.run(tools.program("g++"), "a.cpp", cwd=tmp_path)
    formats, sizes, intervals, *places = map(int, tools.run(tmp_path / "a.out").split())
    modes = {b"YUYV": {(640, 480): [30], (2592, 1944): [5]}, b"MJPG": {(1280, 720): [60, 30], (1920, 1080): [15, 30]}}

    def answer(device, request, question):
        index, code, *size = struct.unpack_from("I4s2I", question)
        assert len(question) == request >> 16 & 0x3FFF
        listed = {
            formats: lambda: list(modes),
            sizes: lambda: [struct.pack("3I", 1, *each) for each in modes[code]],
            intervals: lambda: [struct.pack("3I", 1, 1, rate) for rate in modes[code][tuple(size)]],
        }[request]()
        place = places[[formats, sizes, intervals].index(request)]
        return (question[:place] + listed[index]).ljust(len(question), b"\0") if index < len(listed) else None

    monkeypatch.setattr(v4l2, "ask_device", answer)
    best = [v4l2.best_mode(tmp_path / "a.cpp", query) for query in ("", "size=640x480", "rate=60")]
    assert best == [("mjpeg", 1920, 1080, 30), ("yuyv422", 640, 480, 30), ("mjpeg", 1280, 720, 60)]
    with pytest.raises(CluieError, match="but has 640x480 at 30, "):
        v4l2.best_mode(tmp_path / "a.cpp", "size=640x480&rate=60")


def test_a_stalled_or_failing_encoder_holds_up_no_frame_and_goes_on_with_the_newest(caplog):
    taken, go_on = queue.SimpleQueue(), threading.Event()

    def send(frame, _):
        taken.put(frame)
        go_on.wait(20)
        raise ValueError("planted")

    with contextlib.closing(Outbox(send)) as outbox:
        outbox.put(0, IDENTITY)
        assert taken.get(timeout=20) == 0
        for frame in (1, 2, 3):
            outbox.put(frame, IDENTITY)
        go_on.set()
        assert taken.get(timeout=20) == 3
    assert caplog.text.count("planted") == 1


def test_decoded_video_is_sent_on_as_yuv(monkeypatch):
    decoder, sent = VideoDecoder("h264", planar=True), []
    frames = [take() for _, data in messages.packets(CLIP[:3], "h264") for _, take in decoder.decode(data, 0)]
    monkeypatch.setattr(Planes, "packed", lambda _: pytest.fail("it went through RGB"))
    monkeypatch.setattr(sender.Sender, "encode", lambda _, picture, tags: sent.append(views_of(picture)))
    sender.Sender(Address("127.0.0.1", 9), 10**6).send(frames[0], IDENTITY.copy())
    assert list(map(gap, sent[0], frames[0].planes)) == [0, 0, 0]


@pytest.mark.parametrize(
    "url", ["rtsp://a:secret@h/v", "rtsp://a:se@cr/et@h/v", "rtsp://h/v?password=secret", "a:secret@h"]
)
def test_no_password_is_public(url):
    assert ("cr" in public(url), "h" in public(url)) == (False, True)


@pytest.fixture
def page(free_port):
    changes, address = [], view_address(str(free_port()))

    def steer(values):
        changes.append(Parameters().changed(values))

    def ask(method="GET", path="/state", body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection(*address, timeout=20)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            return connection.getresponse().status

    with contextlib.closing(server.ViewServer(address, Screen(), dict, steer)):
        yield SimpleNamespace(ask=ask, changes=changes, address=address)


def test_the_server_answers_only_its_own_page(page):
    json = {"Content_Type": "application/json"}
    assert (page.address.host, page.ask(), page.ask("POST", "/controls", '{"hold": true}', **json)) == (
        "127.0.0.1",
        200,
        200,
    )
    for foreign in ({"Host": "rebound.example"}, {"Origin": "http://other.example"}, {"Sec_Fetch_Site": "cross-site"}):
        assert (page.ask(**foreign), page.ask("POST", "/controls", "{}", **json, **foreign)) == (403, 403)
    for body in ('{"weights": "x"}', '{"strength": 9}', '{"strength": NaN}', "[", "[" * 1000):
        assert page.ask("POST", "/controls", body, **json) == 400
    assert page.ask("POST", "/controls", '{"hold": true}', Content_Type="text/plain") == 400
    assert page.ask("POST", "/controls", " " * 2000, **json) == 413
    assert {page.ask(path=path) for path in ("/page.html", "/../server.py", "/frame.jpg?view=x")} == {404}
    with pytest.raises(ConnectionError):
        page.ask(Padding="x" * 20_000)
    assert len(page.changes) == 1


def test_viewers_are_limited_and_one_that_stalls_holds_up_no_other(page):
    with contextlib.ExitStack() as stalled:
        for count in range(server.MAX_CONNECTIONS):
            assert count != 5 or page.ask() == 200
            stalled.enter_context(socket.create_connection(page.address)).sendall(b"GET /sta")
        with socket.create_connection(page.address, 20) as late:
            assert b"503" in late.recv(99)


def test_an_old_frame_is_never_served_as_the_present_one(monkeypatch):
    monkeypatch.setattr(screen, "_LIVE", 0.2)
    shown = Screen()
    assert shown.jpeg("raw", 0, 0) is None
    shown.show(Frame(CLIP[0]), IDENTITY)
    assert shown.jpeg("raw", 0, 0)[0] == 1
    time.sleep(0.25)
    assert shown.jpeg("split", 0, 0) is None
