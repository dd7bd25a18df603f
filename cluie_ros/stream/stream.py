"""One camera's correction over time. It knows no clock: its driver says what time it is."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

from cluie_ros.correction.grid import IDENTITY, LEVELS_SIZE, Correction, blend, levels_correction, shrink
from cluie_ros.frame import Frame
from cluie_ros.stream.cuts import CutDetector

FADE = 0.4  # seconds between the raw and the corrected picture
LONGEST_FADE_STEP = 0.1  # seconds, so that a fade takes several frames at any rate
AGE_FRAMES = 3  # a slow camera's correction may be so many frames old, whatever `max_age` says


@dataclass(frozen=True)
class Controls:
    enabled: bool = True
    strength: float = 1.0
    smoothing: float = 0.3  # time constant, in seconds
    hold: bool = False
    max_age: float = 2.0  # seconds; an older correction fades out


class Stream:
    def __init__(self, fade_in: bool = True) -> None:
        self.epoch = 0  # counts the fresh starts, so that a late correction for an earlier scene is known
        self.presence = 0.0  # 0 is raw and 1 is corrected
        self._fade_in = fade_in
        self._cuts = CutDetector()
        self._current: Correction | None = None
        self._target = IDENTITY
        self._settled = False  # whether a correction has been made for this epoch
        self._made_at = self._shown_at = -math.inf
        self._intervals: deque[float] = deque(maxlen=5)

    def held(self, controls: Controls) -> bool:
        return controls.hold and self._settled

    def age(self, time: float) -> float:
        """Of the frame that the newest correction was made from."""
        return time - self._made_at

    def stale(self, time: float, controls: Controls) -> bool:
        usual = statistics.median_low(self._intervals) if self._intervals else 0.0
        return not self.held(controls) and self.age(time) > max(controls.max_age, AGE_FRAMES * usual)

    def observe(self, frame: Frame, stamp: float, time: float, controls: Controls) -> str | None:
        """Starts afresh, and says why, if this frame has little to do with the last."""
        reason = self._cuts.check(frame, stamp)
        if not reason or self.held(controls):
            return None
        self.epoch += 1
        self._settled = False
        if self._current is None or self.stale(time, controls):
            self._current, self.presence = None, 0.0
        else:  # until the network has seen the new scene, a stretch is nearer the truth than the raw picture
            self._current = self._target = levels_correction(shrink(frame, LEVELS_SIZE))
        return reason

    def accept(self, correction: Correction, epoch: int, time: float, controls: Controls) -> None:
        """Takes the correction made from the frame seen at `time`."""
        self._made_at = time
        if epoch != self.epoch or self.held(controls):
            return
        self._target = correction
        regridded = self._current is not None and len({1, len(correction), len(self._current)}) > 2
        if not self._settled or self.presence == 0 or regridded:
            self._current = correction
        self._settled = True

    def advance(self, time: float, controls: Controls) -> Correction:
        """The correction to show at `time`."""
        elapsed = max(0.0, time - self._shown_at)
        self._shown_at = time
        if math.isfinite(elapsed):
            self._intervals.append(elapsed)
        if self._current is None:
            return IDENTITY
        if self.held(controls):
            self._made_at = time  # so that letting go doesn't begin with a fade
        else:
            share = 1 - math.exp(-elapsed / controls.smoothing) if controls.smoothing else 1.0
            self._current = blend(self._current, self._target, share)
        step = min(elapsed, LONGEST_FADE_STEP) / FADE if self._fade_in else 1.0
        wanted = controls.enabled and not self.stale(time, controls)
        self.presence = min(1.0, self.presence + step) if wanted else max(0.0, self.presence - step)
        return blend(IDENTITY, self._current, self.presence * controls.strength)
