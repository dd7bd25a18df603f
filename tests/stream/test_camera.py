"""A camera's thread when it falls behind, and a stereo pair's maps when one camera is recorded late."""

import contextlib
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from cluie_ros import Enhancer
from cluie_ros.base.by_stamp import ByStamp
from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.messages import Decoder, FrameMeta, Header, VideoPacket, nal, packets
from cluie_ros.io.recordings import Sample
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.stream import camera_thread as camera
from cluie_ros.stream.result import Filtered
from cluie_ros.stream.scheduler import InferenceScheduler
from cluie_ros.stream.status import Activity
from cluie_ros.stream.survey import SettledReplay

from support import messages, rtp
from support.images import flat
from support.streams import Calling, encoded, levels_camera


def clip(codec="h264"):
    return [encoded(codec, nal.annex_b(units), n, n % 10 == 0) for n, units in enumerate(rtp.frames(codec))]


def test_a_camera_that_has_fallen_behind_skips_to_the_last_key_frame(monkeypatch):
    monkeypatch.setattr(camera, "BACKLOG_S", 0.05)
    shown, decoded, go_on, frames, decoder = [], [], threading.Event(), clip(), Decoder()
    decode = decoder.decode
    decoder.decode = lambda message, meta: decoded.append(message.pts) or decode(message, meta)
    behind = levels_camera(lambda result: shown.append(round(result.meta.stamp)) or go_on.wait(20), decoder)
    with contextlib.closing(behind):
        behind.put(frames[0])
        wait_until(lambda: shown, "the first frame")
        for frame in frames[1:34]:
            behind.put(frame)
        time.sleep(0.1)
        go_on.set()
        wait_until(lambda: len(shown) > 1, "the newest frame")
    assert (shown, decoded) == ([0, 33], [0, 30, 31, 32, 33])


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize(("missing", "resumes_at"), [(range(12, 33), 40), (range(12, 13), 13)])
def test_after_an_outage_on_a_topic_nothing_is_shown_until_a_key_frame(codec, missing, resumes_at, monkeypatch):
    clock, shown, handled, decoder = SimpleNamespace(now=0.0), [], [], Decoder()
    monkeypatch.setattr(packets, "time", SimpleNamespace(monotonic=lambda: clock.now, time=lambda: clock.now))
    live = levels_camera(lambda result: shown.append(round(30 * result.meta.stamp)), decoder)
    handle = live._handle
    live._handle = lambda arrivals: handled.append(handle(arrivals))
    with contextlib.closing(live):
        for count, number in enumerate((n for n in range(45) if n not in missing), 1):
            clock.now = number / 30
            data = nal.annex_b(rtp.frames(codec)[number])
            live.put(VideoPacket(messages.header(clock.now), codec, data))
            wait_until(lambda count=count: len(handled) == count, "the packet")
            if number == 35:
                assert (live.status().activity is Activity.NO_KEY_FRAME) == (resumes_at == 40)
    assert shown == [*range(12), *range(resumes_at, 45)]


def test_a_sink_that_fails_costs_the_others_nothing():
    shown, sinks = [], [Calling(lambda result: 1 / 0)]
    sinks.append(Calling(shown.append))
    with contextlib.closing(camera.CameraThread("camera", InferenceScheduler(), sinks, Decoder())) as live:
        live.put(messages.image(flat(100)))
        wait_until(lambda: shown, "the frame")
        assert "ZeroDivisionError" in live.status().input.fault


def test_stamps_follow_a_step_of_the_computers_clock(monkeypatch):
    clock = SimpleNamespace(now=5.0, offset=1e9)
    fake = SimpleNamespace(monotonic=lambda: clock.now, time=lambda: clock.now + clock.offset)
    monkeypatch.setattr(packets, "time", fake)
    stream, stamps = packets.PacketStream(), []
    for number in range(6):
        clock.now, clock.offset = 5 + number / 10, 1e9 + (3600 if number > 2 else 0)
        stamps.append(stream.frame("mjpeg", b"", number / 10).header.seconds - clock.now - clock.offset)
    assert stamps == pytest.approx([0] * 6, abs=1e-5)


def test_an_eye_that_is_recorded_late_still_gets_the_map_of_its_own_stamp():
    settled = ByStamp()
    for number in range(5):
        settled.add(1000 + number / 10, Filtered(IDENTITY * np.float32(1 + number / 10)))
    replay, grey = SettledReplay(Enhancer(mode="levels"), settled), Frame(flat(100, 8, 8))
    late = [Sample(n / 10 + 0.18, FrameMeta(Header.at(1000 + n / 10)), grey, n) for n in range(5)]
    assert [replay.play(sample).pixels[0, 0, 0] for sample in late] == [100, 110, 120, 130, 140]
