"""Drives a stream by a recording's own stamps, so that a rerun gives the same bytes."""

import math
from collections import Counter

from cluie_ros.arrays import Picture
from cluie_ros.correction.grid import apply
from cluie_ros.enhancer import Enhancer
from cluie_ros.frame import Frame
from cluie_ros.stream.stream import Controls, Stream

KEYFRAME_INTERVAL = 0.2  # seconds


class Replay:
    def __init__(self, enhancer: Enhancer, smoothing: float = Controls.smoothing, interval: float = KEYFRAME_INTERVAL):
        self.restarts: Counter[str] = Counter()
        self._enhancer, self._interval = enhancer, interval
        self._controls = Controls(strength=enhancer.strength, smoothing=smoothing, max_age=math.inf)
        self._stream = Stream(fade_in=False)

    def enhance(self, frame: Frame, stamp: float) -> Picture:
        """In the frame's own channel order."""
        stream, controls = self._stream, self._controls
        if self._enhancer.size is None:
            return frame.from_rgb(self._enhancer.enhance(frame.rgb()))
        reason = stream.observe(frame, stamp, stamp, controls)
        if reason and stream.epoch > 1:
            self.restarts[reason] += 1
        if reason or stream.age(stamp) >= self._interval - 1e-3:  # stamps are often rounded to milliseconds
            stream.accept(self._enhancer.correction(frame), stream.epoch, stamp, controls)
        return apply(frame, stream.advance(stamp, controls))
