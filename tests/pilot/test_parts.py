"""RTP under loss and noise, the sender's stream, and what the page's server refuses."""

import contextlib
import http.client
import itertools
import queue
import socket
import struct
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import Frame, Planes
from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.messages import nal
from cluie_ros.io.messages.video import VideoDecoder
from cluie_ros.io.video_files.pyav import views_of
from cluie_ros.pilot import rtp, sender, server
from cluie_ros.pilot.addresses import Address, public, view_address
from cluie_ros.pilot.outbox import Outbox
from cluie_ros.pilot.screen import Screen
from cluie_ros.stream.parameters import Parameters

from support import messages
from support.pictures import gap, noisy, psnr, scene

CLIP = [noisy(scene(128, 96, number / 10), 3, number) for number in range(60)]


def datagrams(codec, first=65_000, name=7):
    """Each with the number of its frame. Units are cut into fragments of 200 bytes."""
    numbers, size = itertools.count(first), rtp.UNIT_HEADER[codec]
    for frame, data in messages.packets(CLIP, codec):
        payloads = []
        for unit in (each.rstrip(b"\0") for each in data.split(b"\0\0\1")[1:]):
            head = bytes([unit[0] & 0xE0 | 28]) if codec == "h264" else bytes([49 << 1, unit[1]])
            cuts = range(size, len(unit), 200)
            marks = [(at == cuts[0]) << 7 | (at == cuts[-1]) << 6 | nal.unit_type(codec, unit[0]) for at in cuts]
            pieces = [head + bytes([mark]) + unit[at : at + 200] for at, mark in zip(cuts, marks, strict=True)]
            payloads += pieces if len(pieces) > 1 else [unit]
        for place, payload in enumerate(payloads, 1):
            kind = 96 | (place == len(payloads)) << 7
            yield frame, struct.pack(">BBHII", 0x80, kind, next(numbers) % 0x10000, 3000 * frame, name) + payload


def receive(timed):
    """The pictures, by their number."""
    sequencer, assembler, decoder, pictures = rtp.Sequencer(), rtp.Assembler(), None, {}
    for frame, datagram in [*timed, (1e6, b"")]:
        if packet := rtp.parse(datagram):
            sequencer.put(packet, frame / 30)
        for unit in (unit for each in sequencer.take(frame / 30) for unit in assembler.add(each)):
            decoder = decoder or VideoDecoder(unit.codec)
            with contextlib.suppress(FrameError):
                pictures |= {number: take().rgb() for number, take in decoder.decode(unit.data, unit.timestamp // 3000)}
    return pictures


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("fault", ["lost", "reordered", "doubled", "noise"])
def test_the_picture_mends_by_the_next_key_frame(codec, fault):
    clean, rng, sent = list(datagrams(codec)), np.random.default_rng(0), []
    for frame, datagram in clean:
        hit = 0 < frame < 40 and rng.random() < 0.02
        if fault == "noise":
            sent += [(frame, start + rng.bytes(rng.integers(300))) for start in (b"", b"\x80\x60")]
        sent += [(frame, datagram)] * ({"lost": 0, "doubled": 2}.get(fault, 1) if hit else 1)
        if hit and fault == "reordered":
            sent.insert(-3, sent.pop())
    whole, found = receive(clean), receive(sent)
    assert (sent != clean, list(whole), psnr(whole[59], CLIP[59]) > 30) == (True, list(range(60)), True)
    assert all(gap(found[number], whole[number]) == 0 for number in range(40 * (fault == "lost"), 60))


@pytest.mark.parametrize(("first", "name"), [(100, 8), (65_000, 7), (30_000, 7)])
def test_a_restarted_camera_is_followed_and_a_second_one_is_not(first, name):
    before, after = list(datagrams("h264")), list(datagrams("h264", first, name))
    assert list(receive([(frame - 90, each) for frame, each in before[:400]] + after))[-40:] == list(range(20, 60))
    rival = [(frame + 5.5, each) for frame, each in datagrams("hevc", 5, 9)]
    assert gap(receive(sorted(before + rival, key=lambda each: each[0]))[59], receive(before)[59]) == 0


def test_the_sender_repeats_its_parameter_sets_within_a_second_and_reorders_nothing(monkeypatch):
    clock, sent = SimpleNamespace(now=100.0), []
    monkeypatch.setattr(sender, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(sender.Events, "rate", lambda self: 30)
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
