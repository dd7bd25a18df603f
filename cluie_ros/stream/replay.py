"""Drives a stream by a recording's own stamps, so that a rerun gives the same bytes."""

import copy
import dataclasses
import math
from collections import Counter

import numpy as np

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.frame import AnyFrame, Frame
from cluie_ros.correction.grid import LEVELS_SIZE, Correction
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.messages import FrameMeta, Header
from cluie_ros.io.recordings import Sample
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.result import Estimate, Filtered, FrameResult, Origin
from cluie_ros.stream.stream import Stream
from cluie_ros.stream.temporal import TemporalFilter

CORRECTION_INTERVAL_S = 0.2
USUAL_INTERVAL_S = 1 / 30  # between frames, until the recording has shown its own
STAMP_ROUNDING_S = 1e-3


class Replay:
    """`strength` and `contrast` are the enhancer's, unless `controls` changes them from their defaults.

    With `local` false, each frame gets one colour matrix for all of it.
    """

    def __init__(
        self,
        enhancer: Enhancer,
        *,
        controls: Controls | None = None,
        interval: float = CORRECTION_INTERVAL_S,
        local: bool = True,
    ) -> None:
        controls = controls or Controls()
        self._enhancer = enhancer = copy.copy(enhancer)
        if controls.strength != Controls.strength:
            enhancer.strength = controls.strength
        if controls.contrast != Controls.contrast:
            enhancer.contrast = controls.contrast
        self.restarts: Counter[str] = Counter()
        self.native = enhancer.size is None
        self._controls = dataclasses.replace(
            controls, strength=enhancer.strength, contrast=enhancer.contrast, max_age=math.inf
        )
        self._interval = interval
        self._local = local
        self._filter = TemporalFilter(
            Origin.NETWORK if enhancer.backend else Origin.AUTO_LEVELS, fade_in=False, stereo=not local
        )
        self._filter.saved_map = enhancer.held
        self._stream = Stream(self._correct, enhancer.mask)
        self._stamp: float | None = None
        self._time = 0.0  # runs evenly, whatever the stamps do

    @property
    def _runs_on_whole_frames(self) -> bool:
        return self._enhancer.whole_images and self._local and self._controls.enabled and not self._controls.hold

    def _correct(self, frame: AnyFrame, meta: FrameMeta) -> Filtered:
        if self._runs_on_whole_frames:
            return Filtered()
        temporal, controls, stamp = self._filter, self._controls, meta.stamp
        cut = temporal.observe(frame, stamp, self._time, controls)
        self._move_clock(stamp)
        is_due = cut or temporal.age(self._time) >= self._interval - STAMP_ROUNDING_S
        if is_due and not temporal.held(controls):
            temporal.accept(Estimate(self._estimate(frame), temporal.origin, self._time), temporal.epoch, controls)
        temporal.review(frame, self._time, controls)
        return temporal.advance(self._time, controls, meta.range)

    def _move_clock(self, stamp: float) -> None:
        cuts = self._filter.cuts
        if self._stamp is not None:
            self._time += (self._filter.interval or USUAL_INTERVAL_S) if cuts.jumped else max(0, stamp - self._stamp)
            if cuts.reason:
                self.restarts[cuts.reason] += 1
        self._stamp = stamp

    def _estimate(self, frame: AnyFrame) -> Correction:
        if self._interval:  # images that have nothing to do with each other have no transients
            frame = Frame(self._filter.scene(frame, self._enhancer.size or LEVELS_SIZE, self._time))
        return self._enhancer.correction(frame) if self._local else self._enhancer.one_map([frame])

    @property
    def cleans(self) -> bool:
        return bool(self._controls.snow or self._controls.denoise)

    @property
    def notice(self) -> str:
        """Why less was cleaned than was asked for."""
        return self._stream.cleaner.notice

    def enhance(self, frame: Frame, stamp: float) -> Pixels:
        """In the frame's own channel order."""
        return self.shown(self._stream.run(frame, FrameMeta(Header.at(stamp)), self._controls), True).packed().pixels

    def result(self, sample: Sample) -> FrameResult:
        """To be called for each frame in turn. It makes no pixels yet."""
        meta = dataclasses.replace(sample.meta, header=Header.at(sample.stamp, sample.header.frame_id))
        return self._stream.run(sample.frame, meta, self._controls)

    def play(self, sample: Sample, packed: bool = False) -> AnyFrame:
        """The sample's frame, enhanced. Planes stay planes, unless they are wanted `packed` as the node packs them."""
        return self.shown(self.result(sample), packed)

    def shown(self, result: FrameResult, packed: bool) -> AnyFrame:
        if self._runs_on_whole_frames:
            return self._enhancer.still(result.frame.packed())
        return result.draw(np.empty((*result.frame.shape, 3), np.uint8)) if packed else result.enhanced()
