"""A camera's thread when it falls behind, and a stereo pair's maps when one eye is recorded late."""

import contextlib
import threading
import time
from types import SimpleNamespace

import numpy as np

from cluie_ros import Enhancer
from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.messages import Header, nal
from cluie_ros.io.recordings import Sample
from cluie_ros.pilot.source import Coded
from cluie_ros.stream import pump
from cluie_ros.stream.live import Live
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.survey import SettledReplay
from cluie_ros.tools.loopback.waiting import wait_until

from support import messages, rtp
from support.pictures import flat


def test_a_pump_that_has_fallen_behind_skips_to_the_last_key_frame(monkeypatch):
    monkeypatch.setattr(pump, "BACKLOG", 0.05)
    shown, decoded, go_on = [], [], threading.Event()
    sink = SimpleNamespace(heard=lambda: True, wanted=lambda: True)
    sink.publish = lambda frame, header, *_: shown.append(round(header.seconds)) or go_on.wait(20)
    frames = [
        Coded(messages.header(n), "h264", nal.annex_b(units), n, n % 10 == 0)
        for n, units in enumerate(rtp.frames("h264"))
    ]
    with contextlib.closing(pump.Pump("camera", Live(None), 0, sink, Parameters)) as behind:
        decode = behind.decoder.decode
        behind.decoder.decode = lambda message: decoded.append(message.pts) or decode(message)
        behind.put(frames[0])
        wait_until(lambda: shown, "the first frame")
        for frame in frames[1:34]:
            behind.put(frame)
        time.sleep(0.1)
        go_on.set()
        wait_until(lambda: len(shown) > 1, "the newest frame")
    assert (shown, decoded) == ([0, 33], [0, 30, 31, 32, 33])


def test_an_eye_that_is_recorded_late_still_gets_the_map_of_its_own_stamp():
    maps = [(number / 10, 1000 + number, IDENTITY * np.float32(1 + number / 10)) for number in range(5)]
    replay, grey = SettledReplay(Enhancer(mode="levels"), maps), Frame(flat(100, 8, 8))
    late = [Sample(number / 10 + 0.18, Header(1000 + number, ""), grey, number) for number in range(5)]
    assert [replay.play(sample).pixels[0, 0, 0] for sample in late] == [100, 110, 120, 130, 140]
