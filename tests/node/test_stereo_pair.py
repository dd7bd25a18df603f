"""Both cameras' frames of one stamp are published, or neither."""

import random

import pytest

from cluie_ros.base.frame import Frame
from cluie_ros.io.messages import FrameMeta, Header
from cluie_ros.node.pairing import StereoPair
from cluie_ros.stream.result import FrameResult, Sink

from support.images import flat

INTERVAL_NS = 33_000_000


class Numbers(Sink):
    def __init__(self):
        self.published = []

    def publish(self, result):
        self.published.append(result.meta.header.nanoseconds // INTERVAL_NS)


@pytest.mark.parametrize("late_frames", [0, 3])
@pytest.mark.parametrize("clock_gap_ns", [0, INTERVAL_NS // 3])
def test_a_frame_is_published_only_with_its_twin(late_frames, clock_gap_ns):
    rng, frame, pair, sinks = random.Random(0), Frame(flat(90, 8, 8)), StereoPair(), (Numbers(), Numbers())
    sides = [pair.side(sink) for sink in sinks]
    kept = [{number for number in range(200) if number < 2 or rng.random() < 0.85} for _ in sides]
    for now in range(200 + late_frames):
        for side, number in enumerate((now, now - late_frames)):
            if number in kept[side]:
                header = Header(number * INTERVAL_NS + side * clock_gap_ns)
                sides[side].publish(FrameResult(frame, frame, FrameMeta(header)))
    assert sinks[0].published == sinks[1].published
    assert {*sinks[0].published, 0} == kept[0] & kept[1]  # the first may come before an interval is known
