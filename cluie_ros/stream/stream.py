"""One camera's correction over time. It knows no clock: its driver says what time it is."""

import math
import statistics
from collections import deque
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cluie_ros.base.arrays import Picture
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.contrast import with_contrast
from cluie_ros.correction.grid import IDENTITY, LEVELS_SIZE, Correction, blend, flatten, levels_correction, shrink
from cluie_ros.stream.cuts import CutDetector, Look
from cluie_ros.stream.passers import Passers

FADE = 0.4  # seconds between the raw and the corrected picture
LONGEST_FADE_STEP = 0.1  # seconds, so that a fade takes several frames of any video
SLOW = 0.4  # seconds between frames, from which a camera takes stills and not video
AGE_FRAMES = 3  # a slow camera's correction may be so many frames old, whatever `max_age` says
LEVELS_INTERVAL = 0.2  # seconds between the stretches that stand in for a correction
RECALL, RECALLED_SCENES, KNOWN_EPOCHS = 2.0, 4, 64  # seconds for which a scene's correction serves when it returns


@dataclass(frozen=True)
class Controls:
    enabled: bool = True
    strength: float = 1.0
    smoothing: float = 0.3  # time constant, in seconds
    hold: bool = False
    max_age: float = 2.0  # seconds; an older correction gives way to the levels stretch
    contrast: float = 0.0
    snow: float = 0.0
    denoise: float = 0.0


class Treatment(NamedTuple):
    """What was done to a frame's colours."""

    kind: Literal["network", "stretch", "held", "fading", "raw"] = "raw"
    age: float = math.inf  # seconds since the frame that its correction was made from; infinite if there was none

    @property
    def whole(self) -> bool:
        """Whether it carries the network's correction in full."""
        return self.kind in ("network", "held")


class _Answer(NamedTuple):
    look: Look
    correction: Correction
    made_at: float


def _toward(value: float, up: bool, step: float) -> float:
    return min(1.0, value + step) if up else max(0.0, value - step)


class Stream:
    def __init__(self, fade_in: bool = True) -> None:
        self.epoch = 0  # counts the fresh starts, so that a late correction for an earlier scene is known
        self.presence = 0.0  # 0 is raw and 1 is corrected
        self.served = False  # whether the scene in view has a correction of its own
        self.cuts = CutDetector()
        self.cut: str | None = None  # why the latest frame didn't follow on from the one before, held or not
        self.fixed: Correction | None = None  # a map that was settled elsewhere, and is held whatever `hold` says
        self.treatment = Treatment()  # of the latest frame
        self._stretched = False  # whether the levels made `_current`, in whole or in part
        self._fade_in = fade_in
        self._passers = Passers()
        self._current: Correction | None = None
        self._target = self._levels = self._levels_target = IDENTITY
        self._stand_in = 0.0  # 1 where the levels have taken the correction's place
        self._settled = False  # whether a correction has been made since the last cut
        self._made_at = self._held_from = self._shown_at = self._levels_at = -math.inf
        self._expected_at = math.inf
        self._intervals: deque[float] = deque(maxlen=5)
        self._looks: dict[int, Look] = {}  # by epoch
        self._answers: list[_Answer] = []
        self._small: Picture | None = None

    @property
    def interval(self) -> float:
        """The usual seconds between frames."""
        return statistics.median_low(self._intervals) if self._intervals else 0.0

    def held(self, controls: Controls) -> bool:
        return self.fixed is not None or (controls.hold and self._settled)

    def age(self, time: float) -> float:
        """Of the frame that the correction in use was made from."""
        return time - self._made_at

    def stale(self, time: float, controls: Controls) -> bool:
        return not self.held(controls) and self.age(time) > max(controls.max_age, AGE_FRAMES * self.interval)

    def expect(self, time: float) -> None:
        """Corrections should come from now on. If none does, the levels stand in."""
        self._expected_at = min(self._expected_at, time)

    def observe(self, frame: AnyFrame, stamp: float, time: float, controls: Controls) -> str | None:
        """Says why, if this frame doesn't follow on from the last, and starts afresh if its picture is another."""
        reason = self.cut = self.cuts.check(frame, stamp)
        if self.held(controls):
            return None
        assert self.cuts.look
        if self.cuts.changed:
            self._start_afresh(frame, self.cuts.look, time)
        elif controls.enabled and self.stale(time, controls) and not 0 <= time - self._levels_at < LEVELS_INTERVAL:
            self._renew_levels(frame, time, whole=self._stand_in == 0)
        if self._current is None and time - self._expected_at > controls.max_age:
            self._stretch(frame, time)
        self._looks[self.epoch] = self.cuts.look
        return reason

    def _start_afresh(self, frame: AnyFrame, look: Look, time: float) -> None:
        self.epoch += 1
        self._looks.pop(self.epoch - KNOWN_EPOCHS, None)
        self._settled, self._stand_in = False, 0.0
        self._passers.forget()
        # A strobe's scenes come back, and the answer for one comes while the other is in view.
        known = [each for each in self._answers if time - each.made_at < RECALL and not look.change_from(each.look)]
        self.served = bool(known)
        if known:
            self._current = self._target = known[-1].correction
            self._made_at, self._stretched = known[-1].made_at, False
        elif self._current is not None or self._answers:  # a stretch is nearer the truth than the raw picture
            self._stretch(frame, time)

    def _stretch(self, frame: AnyFrame, time: float) -> None:
        self._current = self._target = self._renew_levels(frame, time, whole=True)
        self._stretched = True

    def _renew_levels(self, frame: AnyFrame, time: float, whole: bool) -> Correction:
        self._levels_target, self._levels_at = levels_correction(shrink(frame, LEVELS_SIZE)), time
        if whole:
            self._levels = self._levels_target
        return self._levels_target

    def scene(self, frame: AnyFrame, side: int, time: float) -> Picture:
        """The small copy to make a correction from."""
        self._small = self._passers.remove(shrink(frame, side), time)
        return self._small

    def accept(self, correction: Correction, epoch: int, time: float, controls: Controls) -> None:
        """Takes the correction made from the frame seen at `time`."""
        if self.held(controls):
            return
        if look := self._looks.get(epoch):
            others = [each for each in self._answers if look.change_from(each.look)]
            self._answers = [*others[1 - RECALLED_SCENES :], _Answer(look, correction, time)]
        if epoch != self.epoch and (not look or look.change_from(self.cuts.look)):
            return
        regridded = self._current is not None and len({1, len(correction), len(self._current)}) > 2
        if self.presence == 0:
            self._stand_in = 0.0
        if not self._settled or self.presence == 0 or self._stand_in == 1 or regridded or self._stretched:
            self._current, self._stretched = correction, False
        self._target, self._made_at, self._held_from = correction, time, time
        self._settled = self.served = True

    def advance(self, time: float, controls: Controls, frame: AnyFrame | None = None) -> Correction:
        """The correction to show at `time`. Local contrast needs the `frame`, and is left out of a held map."""
        elapsed = max(0.0, time - self._shown_at)
        self._shown_at = time
        if math.isfinite(elapsed):
            self._intervals.append(elapsed)
        if self.fixed is not None:
            self._current, self._stand_in = self.fixed, 0.0
        if self._current is None:
            return IDENTITY
        fades = self._fade_in and (self.fixed is None or math.isfinite(elapsed))
        step = min(elapsed, FADE if self.interval >= SLOW else LONGEST_FADE_STEP) / FADE if fades else 1.0
        self.presence = _toward(self.presence, controls.enabled, step)
        if self.held(controls):
            shown = self._hold(self._current, time)
        else:
            share = 1 - math.exp(-elapsed / controls.smoothing) if controls.smoothing else 1.0
            self._current = blend(self._current, self._target, share)
            self._levels = blend(self._levels, self._levels_target, share)
            self._stand_in = _toward(self._stand_in, controls.enabled and self.stale(time, controls), step)
            shown = blend(self._current, self._levels, self._stand_in)
            if frame and self.presence * controls.strength:
                shown = with_contrast(shown, frame, controls.contrast)
        self.treatment = self._treatment(time, controls)
        return blend(IDENTITY, shown, self.presence * controls.strength)

    def _treatment(self, time: float, controls: Controls) -> Treatment:
        if not self.presence * controls.strength:
            return Treatment()
        if self.presence < 1 or (0 < self._stand_in < 1 and not self._stretched):
            return Treatment("fading", self.age(time))
        if self._stretched or self._stand_in:
            return Treatment("stretch", time - self._levels_at)
        return (
            Treatment("held", time - self._held_from) if self.held(controls) else Treatment("network", self.age(time))
        )

    def one_map(self) -> Correction | None:
        """The correction in use as one map, at full strength. None while there is none, or a stretch stands in."""
        current = self._current if self.fixed is None else self.fixed
        return None if current is None or self._stretched or self._stand_in else self._flat(current)

    def _flat(self, correction: Correction) -> Correction:
        if len(correction) == 1:
            return correction
        return correction.mean((0, 1), keepdims=True) if self._small is None else flatten(correction, self._small)

    def _hold(self, current: Correction, time: float) -> Correction:
        """One map for the whole frame, since a grid would stay behind when the vehicle moves."""
        self._current = self._target = current = self._flat(blend(current, self._levels, self._stand_in))
        self._stretched |= self._stand_in > 0
        self._made_at, self._stand_in = time, 0.0  # so that letting go doesn't begin with a fade
        return current
