"""One table of outages, over every kind of link, from FFmpeg through a relay to Chromium."""

import contextlib
import functools
import queue
import socket
import time

import cv2
import numpy as np
import pytest

from cluie_ros.base.frame import Frame
from cluie_ros.io.messages import Decoder, FrameMeta, Header, nal
from cluie_ros.io.messages.packets import Arrival, PacketStream
from cluie_ros.pilot.addresses import Address
from cluie_ros.pilot.preview import PreviewBuffer
from cluie_ros.pilot.rtp.packet import parse
from cluie_ros.pilot.rtp.receiver import Receiver
from cluie_ros.pilot.udp_source import SILENCE_TIMEOUT_S, RtpSource
from cluie_ros.stream.result import FrameResult

from support import messages, rtp, tools
from support.images import flat
from support.relays import Relay

RATE, SECONDS, LEVELS_A_SECOND = 20, 26, 8
# The grey of the top and of the bottom of what is drawn, unless that is dimmed. A mark may cover the last rows.
SHOWN = """() => {
    const canvas = document.querySelector("canvas"), grey = (top) => {
        const pixels = canvas.getContext("2d").getImageData(0, top, 320, 32).data;
        return pixels.filter((_, at) => at % 4 === 1).reduce((sum, each) => sum + each) / (320 * 32);
    };
    return document.getElementById("frozen").hidden ? [grey(0), grey(176)] : null;
}"""


@functools.cache
def clock_video(codec):
    """Its grey tells the time. A fixed texture makes its key frames many packets long."""
    texture = np.random.default_rng(0).integers(-20, 21, (240, 320, 1)).repeat(3, axis=2)
    frames = [(texture + 24 + n * LEVELS_A_SECOND // RATE).astype(np.uint8) for n in range(RATE * SECONDS)]
    return b"".join(data for _, data in messages.packets(frames, codec, extra=":slices=4"))


@pytest.fixture
def link(spawn, free_port, stream, tmp_path):
    with contextlib.ExitStack() as stack:

        def link(kind, codec):
            (clip := tmp_path / f"clock.{codec}").write_bytes(clock_video(codec))
            port = free_port()
            relay = Relay(socket.SOCK_STREAM if kind == "rtsp" else socket.SOCK_DGRAM, port)
            stack.callback(relay.close)
            source, target = f"udp://127.0.0.1:{port}", f"udp://127.0.0.1:{relay.port}?pkt_size=1316"
            if kind == "rtsp":
                settings = (tools.ROOT / "config/mediamtx.yml").read_text().replace("8654", str(port))
                (tmp_path / "mediamtx.yml").write_text(settings)
                server = spawn(tools.program("mediamtx"), tmp_path / "mediamtx.yml")
                server.wait(lambda: "RTSP" in server.output(), "the server")
                source, target = (f"rtsp://127.0.0.1:{each}/dive" for each in (relay.port, port))
            running = stream(source, "--mode", "levels")
            form = {"rtp": ["-rtpflags", "skip_rtcp"], "rtsp": ["-rtsp_transport", "tcp"], "mpegts": []}[kind]
            timed = "-re", "-fflags", "+genpts", "-r", RATE, "-i", clip, "-c", "copy", "-bsf", f"setts=ts=N/{RATE}/TB"
            return running, relay, lambda: spawn(tools.program("ffmpeg"), "-nostdin", *timed, *form, "-f", kind, target)

        yield link


@pytest.mark.parametrize(("kind", "codec"), [("rtp", "h264"), ("rtp", "hevc"), ("mpegts", "h264"), ("rtsp", "h264")])
def test_the_old_scene_never_passes_for_live(kind, codec, link, page):
    running, relay, send = link(kind, codec)
    page.goto(f"http://127.0.0.1:{running.page}/picture?view=raw")
    send()

    def moments():
        """The camera's time in the top and the bottom of the image that passes for live."""
        return [(grey - 24) / LEVELS_A_SECOND for grey in page.evaluate(SHOWN) or []]

    def watch(seconds):
        deadline, seen = time.monotonic() + seconds, []
        while time.monotonic() < deadline:
            seen.append(moments())
            time.sleep(0.05)
        return seen

    running.wait(moments, "the video")
    watch(1)
    running.wait(moments, "the video")
    relay.state = "cut"
    watch(1.7)
    assert not any(watch(2.5))  # which is past every reader's timeout
    if kind != "rtsp":
        relay.state = "open"
        time.sleep(0.06)
        relay.state = "cut"
        watch(1.7)
        assert not any(watch(0.5))
    cut_scene = max(page.evaluate(SHOWN.replace('document.getElementById("frozen").hidden', "true")))
    relay.state = "mid key frame"
    seen = watch(1.5)
    running.wait(lambda: seen.append(moments()) or seen[-1], "the video's return")
    assert min(moment for both in seen for moment in both) > (cut_scene - 24) / LEVELS_A_SECOND + 1


def test_a_burst_that_ffmpeg_held_until_its_timeout_keeps_its_time_of_arrival(free_port, tmp_path):
    encoding = ["-f", "lavfi", "-i", "color=s=64x64", "-frames:v", "1", "-c:v", "libx264"]
    tools.run(tools.program("ffmpeg"), *encoding, burst := tmp_path / "burst.ts")
    frames, address = queue.Queue(), Address("127.0.0.1", free_port())
    with contextlib.closing(RtpSource(address)) as source, socket.socket(type=socket.SOCK_DGRAM) as camera:
        source.start(frames.put)
        camera.sendto(burst.read_bytes(), address)
        frame = frames.get(timeout=30)
        assert time.monotonic() - frame.arrived_at >= SILENCE_TIMEOUT_S


def decoded(timed, codec):
    """Whether each frame that comes out is whole, by its number. `timed` is RTP datagrams with their frames'."""
    receiver, packets, decoder, shown = Receiver(), PacketStream(), Decoder(), {}
    for number, datagram in timed:
        for unit in receiver.receive(parse(datagram), number / 30):
            arrival = Arrival(None, unit.whole, unit.lost_before > 0)
            frame = packets.frame(codec, unit.data, unit.seconds, arrival=arrival)
            with contextlib.suppress(ValueError):
                for meta, _ in decoder.decode(frame, FrameMeta(Header(round(30 * unit.seconds)))):
                    shown[meta.header.nanoseconds] = meta.whole
    return shown


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_lost_packet_marks_each_frame_until_the_next_key_frame(codec):
    timed = list(rtp.datagrams(codec))
    del timed[[number for number, _ in timed].index(13) + 1]
    shown = decoded(timed, codec)
    assert {number for number, whole in shown.items() if not whole} >= set(range(15, 20))
    assert all(shown[number] for number in (*range(13), *range(20, 55)))


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_key_frame_that_lacks_its_first_slice_is_not_whole(codec):
    units = rtp.frames(codec, slices=2)[0]
    first = next(unit for unit in units if nal.is_slice(codec, unit))
    for kept, whole in ((units, True), ([unit for unit in units if unit is not first], False)):
        assert PacketStream().frame(codec, nal.annex_b(kept), 0).whole is whole


@pytest.mark.parametrize(("gap", "stalled", "is_outage"), [(0.5, False, True), (0.7, False, True), (0.7, True, False)])
def test_a_short_outage_counts_though_a_demuxer_held_the_frame_before_it(gap, stalled, is_outage, monkeypatch):
    clock, packets, outages, begun = {"now": 0.0}, PacketStream(), [], None
    monkeypatch.setattr("time.monotonic", lambda: clock["now"])
    for number in range(20):
        clock["now"] = (number + 1) / 30 + (gap if number >= 10 else 0)  # each comes out when the next begins
        seconds = number / 30 + (gap if number > 10 and not stalled else 0)
        outages.append(packets.frame("mjpeg", b"", seconds, arrival=Arrival(begun)).after_outage)
        begun = clock["now"]
    assert any(outages) is is_outage


def test_a_smeared_frame_is_marked_in_the_image_itself():
    def bottom(whole):
        preview, frame = PreviewBuffer(), Frame(flat(90, 640, 360))
        preview.jpeg("raw", 0, 0)
        preview.publish(FrameResult(frame, frame, FrameMeta(Header(0), whole=whole)))
        return cv2.imdecode(np.frombuffer(preview.jpeg("raw", 0, 0).data, np.uint8), cv2.IMREAD_COLOR)[
            -20:, :, 2
        ].mean()

    assert round(bottom(True)) == 90
    assert bottom(False) > 180
