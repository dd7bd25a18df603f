"""Drives a stream by a recording's own stamps, so that a rerun gives the same bytes."""

import dataclasses
import math
from collections import Counter
from typing import Any

from cluie_ros.base.arrays import Picture
from cluie_ros.base.frame import AnyFrame, Frame, prepared
from cluie_ros.correction.grid import LEVELS_SIZE, Correction, corrected
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Sample
from cluie_ros.stream.cleaner import Cleaner
from cluie_ros.stream.stream import Controls, Stream

KEYFRAME_INTERVAL = 0.2  # seconds
USUAL_INTERVAL = 1 / 30  # until the recording has shown its own


class Replay:
    """With `local` false, each frame gets one map for all of it. `controls` has those that the enhancer lacks."""

    def __init__(
        self,
        enhancer: Enhancer,
        smoothing: float | None = None,
        interval: float = KEYFRAME_INTERVAL,
        local: bool = True,
        controls: Controls | None = None,
    ):
        self.restarts: Counter[str] = Counter()
        self.native = enhancer.size is None
        self._enhancer, self._interval, self._local = enhancer, interval, local
        ours: dict[str, Any] = {
            "strength": enhancer.strength,
            "contrast": enhancer.contrast,
            "smoothing": (controls or Controls).smoothing if smoothing is None else smoothing,
            "max_age": math.inf,
        }
        self._controls = dataclasses.replace(controls or Controls(), **ours)
        self._stream = Stream(fade_in=False)
        self._stream.fixed = enhancer.held
        self._cleaner = Cleaner()
        self._stamp: float | None = None
        self._time = 0.0  # runs evenly, whatever the stamps do

    def correction(self, frame: AnyFrame, stamp: float) -> Correction:
        """To be called for each frame in turn."""
        stream, controls, enhancer = self._stream, self._controls, self._enhancer
        reason = stream.observe(frame, stamp, self._time, controls)
        if self._stamp is not None:
            self._time += (stream.interval or USUAL_INTERVAL) if stream.cuts.jumped else max(0, stamp - self._stamp)
            self.restarts.update([stream.cut] if stream.cut else [])
        self._stamp, time = stamp, self._time
        due = reason or stream.age(time) >= self._interval - 1e-3  # stamps are often rounded to milliseconds
        if due and not stream.held(controls):
            # Pictures that have nothing to do with each other have no passers.
            scene = Frame(stream.scene(frame, enhancer.size or LEVELS_SIZE, time)) if self._interval else frame
            made = enhancer.correction(scene) if self._local else enhancer.one_map([scene])
            stream.accept(made, stream.epoch, time, controls)
        return stream.advance(time, controls, frame if self._local else None)

    @property
    def cleans(self) -> bool:
        return bool(self._controls.snow or self._controls.denoise)

    @property
    def notice(self) -> str:
        """Why less was cleaned than was asked for."""
        return self._cleaner.notice

    def enhance(self, frame: Frame, stamp: float) -> Picture:
        """In the frame's own channel order."""
        return self._enhanced(frame, stamp, packed=True).packed().pixels

    def play(self, sample: Sample, packed: bool = False) -> AnyFrame:
        """The sample's frame, enhanced. Planes stay planes, unless they are wanted `packed` as the node packs them."""
        return self._enhanced(sample.frame, sample.stamp, packed)

    def _enhanced(self, frame: AnyFrame, stamp: float, packed: bool) -> AnyFrame:
        frame = self._cleaner.clean(prepared(frame, self._enhancer.mask), stamp, self._controls)
        if self._enhancer.whole_pictures and self._stream.fixed is None:
            frame = frame.packed()
            return Frame(frame.from_rgb(self._enhancer.enhance(frame.rgb())), frame.order)
        correction = self.correction(frame, stamp)
        return corrected(frame.packed() if packed else frame, correction)
