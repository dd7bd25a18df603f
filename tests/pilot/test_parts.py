"""The sender's stream, and what the page's server refuses."""

import contextlib
import http.client
import itertools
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
from cluie_ros.pilot import encoder, preview, server, v4l2
from cluie_ros.pilot.addresses import Address, public, view_address
from cluie_ros.pilot.credentials import with_credentials, without_secrets
from cluie_ros.pilot.destinations import UdpViewer
from cluie_ros.pilot.encoder_thread import EncoderThread
from cluie_ros.pilot.preview import PreviewBuffer
from cluie_ros.stream.parameters import Parameters

from support import messages, tools
from support.images import flat, gap, noisy
from support.rtp import CLIP, receive
from support.streams import result_of
from support.videos import probe


def test_the_sender_repeats_its_parameter_sets_within_a_second_and_reorders_nothing(monkeypatch):
    clock, sent = SimpleNamespace(now=100.0), []
    monkeypatch.setattr(encoder, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with socket.socket(type=socket.SOCK_DGRAM) as viewer:
        viewer.bind(("127.0.0.1", 0))
        viewer.settimeout(20)
        with contextlib.closing(UdpViewer(Address(*viewer.getsockname()))) as link:
            out = encoder.H264Encoder([link.put], 2_000_000)
            for number, image in enumerate(CLIP):
                clock.now += 1 / 30
                out.send(result_of(Frame(image if number < 50 else image[:61, :99])))
                while (datagram := viewer.recv(2000)) and not sent.append((number, datagram)) and datagram[1] < 128:
                    assert datagram[1] == 96
                    assert len(datagram) <= 1200
    assert [image.shape[1] for image in receive(sent).values()] == [128] * 50 + [98] * 10
    for joined in range(0, 30, 4):
        assert len(receive(each for each in sent if each[0] >= joined)) > 60 - joined - 30


def rates(monkeypatch, outputs, bitrate, schedule, draw):
    """Sends at each (rate, seconds) in turn, by a clock that doesn't wait. Gives the frames that went out."""
    clock, sent = SimpleNamespace(now=time.monotonic()), []
    monkeypatch.setattr(encoder, "time", SimpleNamespace(monotonic=lambda: clock.now))
    out = encoder.H264Encoder([*outputs, sent.append], bitrate)
    for rate, seconds in schedule:
        for _ in range(round(rate * seconds)):
            clock.now += 1 / rate
            out.send(result_of(Frame(draw(len(sent)))))
    return sent


@pytest.mark.parametrize("rate", [5, 30, 60])
def test_the_bitrate_is_used_and_its_cap_holds_at_any_rate(rate, monkeypatch):
    sent = rates(monkeypatch, [], 400_000, [(30, 1), (rate, 8)], lambda n: noisy(CLIP[0], 40, n))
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
    with contextlib.closing(UdpViewer(Address("127.0.0.1", port))) as link:
        schedule = (30, 2), (0.5, 2), (30, 1), (15, 3), (5, 4), (30, 2)
        sent = rates(monkeypatch, [link.put], 2_000_000, schedule, lambda n: time.sleep(0.01) or CLIP[n % 60])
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

    def interval(rate):
        return (
            struct.pack("5I", 2, 1, rate[0], 1, rate[1]) if isinstance(rate, tuple) else struct.pack("3I", 1, 1, rate)
        )

    def answer(device, request, question):
        index, code, *size = struct.unpack_from("I4s2I", question)
        assert len(question) == request >> 16 & 0x3FFF
        listed = {
            formats: lambda: list(modes),
            sizes: lambda: [struct.pack("3I", 1, *each) for each in modes[code]],
            intervals: lambda: [interval(rate) for rate in modes[code][tuple(size)]],
        }[request]()
        place = places[[formats, sizes, intervals].index(request)]
        return (question[:place] + listed[index]).ljust(len(question), b"\0") if index < len(listed) else None

    monkeypatch.setattr(v4l2, "ask_device", answer)
    best = [v4l2.best_mode(tmp_path / "a.cpp", query) for query in ("", "size=640x480", "rate=60")]
    assert best == [("mjpeg", 1920, 1080, 30), ("yuyv422", 640, 480, 30), ("mjpeg", 1280, 720, 60)]
    with pytest.raises(CluieError, match="but has 640x480 at 30, "):
        v4l2.best_mode(tmp_path / "a.cpp", "size=640x480&rate=60")
    modes = {b"MJPG": {(1280, 720): [(90, 5)]}}
    best = [v4l2.best_mode(tmp_path / "a.cpp", query).rate for query in ("", "rate=25", "rate=5")]
    assert best == [60, 25, 5]
    with pytest.raises(CluieError, match="no such size and rate"):
        v4l2.best_mode(tmp_path / "a.cpp", "rate=91")


def test_a_stalled_or_failing_encoder_holds_up_no_frame_and_goes_on_with_the_newest(caplog):
    taken, go_on = queue.SimpleQueue(), threading.Event()

    def send(result):
        taken.put(result.frame.pixels[0, 0, 0])
        go_on.wait(20)
        raise ValueError("planted")

    with contextlib.closing(EncoderThread(SimpleNamespace(send=send), bool)) as thread:
        thread.publish(result_of(Frame(flat(0))))
        assert taken.get(timeout=20) == 0
        for level in (1, 2, 3):
            thread.publish(result_of(Frame(flat(level))))
        go_on.set()
        assert taken.get(timeout=20) == 3
    assert caplog.text.count("planted") == 1


def test_decoded_video_is_sent_on_as_yuv(monkeypatch):
    decoder, sent = VideoDecoder("h264", planar=True), []
    frames = [take() for _, data in messages.packets(CLIP[:3], "h264") for _, take in decoder.decode(data, 0)]
    monkeypatch.setattr(Planes, "packed", lambda _: pytest.fail("it went through RGB"))
    monkeypatch.setattr(encoder.H264Encoder, "encode", lambda _, image, *more: sent.append(views_of(image)))
    encoder.H264Encoder([], 10**6).send(result_of(frames[0], correction=IDENTITY.copy()))
    assert list(map(gap, sent[0], frames[0].planes)) == [0, 0, 0]


@pytest.mark.parametrize(
    "url", ["rtsp://a:secret@h/v", "rtsp://a:se@cr/et@h/v", "rtsp://h/v?password=secret", "a:secret@h"]
)
def test_no_password_is_public(url):
    assert "cr" not in public(url)
    assert "h" in public(url)


@pytest.fixture
def page(free_port):
    changes, address = [], view_address(str(free_port()))

    def steer(values):
        changes.append(Parameters().changed(values))

    def ask(method="GET", path="/state", body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection(*address, timeout=20)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            return connection.getresponse().status

    with contextlib.closing(server.ViewServer(address, PreviewBuffer(), dict, steer, [], {})) as serving:
        serving.start()
        yield SimpleNamespace(ask=ask, changes=changes, address=address, server=serving)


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


def test_an_old_frame_is_never_served_as_the_present_one():
    shown = PreviewBuffer()
    assert shown.jpeg("raw", 0, 0) is None
    shown.publish(result_of(Frame(CLIP[0]), live_until=time.monotonic() + 0.2))
    assert shown.jpeg("raw", 0, 0)[0] == 1
    time.sleep(0.25)
    assert shown.jpeg("split", 0, 0) is None


@pytest.mark.parametrize("ending", ["the camera stops", "the command ends"])
def test_an_mjpeg_ends_on_the_card_and_never_on_a_frozen_frame(ending, page):
    lifetime = 0.3 if ending == "the camera stops" else 99
    with contextlib.closing(http.client.HTTPConnection(*page.address, timeout=20)) as connection:
        connection.request("GET", "/stream.mjpg")
        reply = connection.getresponse()

        def parts():
            while (line := reply.readline()) != b"":
                if line.startswith(b"Content-Length"):
                    yield reply.read(int(line.split()[1]) + 2)[2:] == preview.no_picture()

        is_card = parts()
        next(is_card)
        page.server.preview.publish(result_of(Frame(CLIP[0]), live_until=time.monotonic() + lifetime))
        assert not all(itertools.islice(is_card, 5))
        if ending == "the camera stops":
            assert list(itertools.islice(is_card, 3))[-1]
        else:
            page.server.close()
            assert list(is_card)[-2:] == [True, True]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("rtsp://rov:8554/a", "rtsp://pilot:p%40ss%2F1@rov:8554/a"),
        ("rtsp://pilot@rov/a", "rtsp://pilot:p%40ss%2F1@rov/a"),
        ("rtsp://guest@rov/a", None),
        ("rtsp://pilot:typed@rov/a", None),
        ("rtsp://another/a", None),
    ],
)
def test_a_password_comes_from_netrc_for_its_own_host_alone(url, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert with_credentials(url) == url
    (tmp_path / ".netrc").write_text("machine rov login pilot password p@ss/1\ndefault login me password mine\n")
    (tmp_path / ".netrc").chmod(0o600)
    assert with_credentials(url) == (expected or url)


def test_every_typed_password_is_wiped():
    typed = b"--to\0rtsp://a:s@c/r@h/v,rtsp://h:1/v?key=secret\0source:=rtsps://b:xy@h/v\0me@home\0"
    assert (
        without_secrets(typed)
        == b"--to\0rtsp://a:*****@h/v,rtsp://h:1/v?**********\0source:=rtsps://b:**@h/v\0me@home\0"
    )
