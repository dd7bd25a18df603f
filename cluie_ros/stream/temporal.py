"""One camera's correction over time. Its driver says what time it is."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.detail import Detail, contrast_in_effect
from cluie_ros.correction.grid import IDENTITY, LEVELS_SIZE, Correction, blend, flatten, levels_correction, shrink
from cluie_ros.correction.light_field import Range
from cluie_ros.stream.controls import STILLS_INTERVAL_S, Controls
from cluie_ros.stream.cuts import CutDetector, SceneSignature
from cluie_ros.stream.noise import NoiseTracker
from cluie_ros.stream.result import CorrectionState, Estimate, Filtered, Origin
from cluie_ros.stream.transients import TransientSuppressor

FADE_S = 0.4  # between raw and corrected, and between the network and auto-levels
LONGEST_FADE_STEP_S = 0.1  # so that a fade takes several frames of any video
AGE_FRAMES = 3  # a slow camera's correction may be so many frames old, whatever `max_age` says
LEVELS_INTERVAL_S = 0.2  # between renewals of the auto-levels that stand in
RECALL_S = 2.0  # for which a scene's correction serves when that scene returns
RECALLED_SCENES = 4
KNOWN_EPOCHS = 64


class _Smoothed:
    """A correction that follows the latest estimate of one origin."""

    def __init__(self, target: Estimate) -> None:
        self.target = target
        self.correction = target.correction

    def follow(self, share: float) -> None:
        self.correction = blend(self.correction, self.target.correction, share)

    def can_follow(self, estimate: Estimate) -> bool:
        """Grids of two sizes can't be blended, but one matrix blends with any grid."""
        cells = len(self.correction), len(estimate.correction)
        return cells[0] == cells[1] or 1 in cells


class _Remembered(NamedTuple):
    scene: SceneSignature
    estimate: Estimate


def _toward(value: float, up: bool, step: float) -> float:
    return min(1.0, value + step) if up else max(0.0, value - step)


class TemporalFilter:
    """Smooths the network's corrections and auto-levels apart, and fades between those two and the raw frame.

    For each frame: `observe`, then `accept` whatever has been estimated meanwhile, then `advance`. Call `review`
    once the frame is on its way. With `stereo` it is given one matrix at a time, for two cameras.
    """

    def __init__(self, origin: Origin = Origin.NETWORK, fade_in: bool = True, stereo: bool = False) -> None:
        self.origin = origin  # of the corrections that it is given
        self.saved_map: ColourMap | None = None  # which is held whatever `hold` says
        self.state = CorrectionState.RAW  # of the latest frame
        self.epoch = 0  # counts the cuts, so that a late correction for an earlier scene is known
        self.served = False  # whether the scene in view has a correction of its own
        self.cuts = CutDetector()
        self._fade_in = fade_in
        self._stereo = stereo
        self._noise = NoiseTracker()
        self._presence = 0.0  # 0 is raw and 1 is corrected
        self._levels_share = 0.0  # 0 is the network's correction and 1 is auto-levels
        self._smoothed: dict[Origin, _Smoothed] = {}
        self._settled = False  # whether a correction has been accepted since the last cut
        self._renewed_at = -math.inf
        self._shown_at = -math.inf
        self._expected_at = math.inf
        self._intervals: deque[float] = deque(maxlen=5)
        self._scenes: dict[int, SceneSignature] = {}  # by epoch
        self._remembered: list[_Remembered] = []
        self._transients = TransientSuppressor()
        self._small: Pixels | None = None

    @property
    def interval(self) -> float:
        """The usual seconds between frames."""
        return statistics.median_low(self._intervals) if self._intervals else 0.0

    def age(self, time: float) -> float:
        """Of the frame that the latest correction was made from."""
        return time - self._renewed_at

    def age_limit(self, controls: Controls) -> float:
        return max(controls.max_age, AGE_FRAMES * self.interval)

    def stale(self, time: float, controls: Controls) -> bool:
        return not self.held(controls) and self.age(time) > self.age_limit(controls)

    def held(self, controls: Controls) -> bool:
        """`hold` waits for a real correction, and so never freezes one that only stands in."""
        return self.saved_map is not None or (controls.hold and self._settled and self._shows_own_origin())

    def _shows_own_origin(self) -> bool:
        own_share = 1.0 if self.origin is Origin.AUTO_LEVELS else 0.0
        return self.origin in self._smoothed and self._levels_share == own_share

    def switch_origin(self, origin: Origin) -> None:
        if origin is not self.origin:
            self.origin = origin
            self._renewed_at = -math.inf
            self._remembered = []

    def expect(self, time: float) -> None:
        """Corrections should come from now on. If none does, auto-levels stand in."""
        self._expected_at = min(self._expected_at, time)

    def observe(self, frame: AnyFrame, stamp: float, time: float, controls: Controls) -> str | None:
        """Says why, if this frame doesn't follow on from the last, and starts afresh if it shows another scene."""
        reason = self.cuts.check(frame, stamp)
        if self.cuts.changed or not self.contrast(controls):
            self._noise.forget()
        if not self._noise.known or self.interval >= STILLS_INTERVAL_S:
            self.review(frame, time, controls)
        if self.held(controls):
            return None
        assert self.cuts.signature
        if self.cuts.changed:
            self._start_afresh(frame, self.cuts.signature, time)
        elif self._smoothed and controls.enabled and self.stale(time, controls):
            self._renew_stand_in(frame, time)
        if not self._smoothed and time - self._expected_at > controls.max_age:
            self._show_levels(frame, time)
        self._scenes[self.epoch] = self.cuts.signature
        return reason

    def contrast(self, controls: Controls) -> float:
        return contrast_in_effect(controls.contrast, controls.hold or self._stereo or self.saved_map is not None)

    def review(self, frame: AnyFrame, time: float, controls: Controls) -> None:
        """Judges the camera's noise again, if that is due."""
        if self.contrast(controls):
            self._noise.review(frame, time)

    def _start_afresh(self, frame: AnyFrame, scene: SceneSignature, time: float) -> None:
        self.epoch += 1
        self._scenes.pop(self.epoch - KNOWN_EPOCHS, None)
        self._settled = False
        self._transients.forget()
        # A strobe's scenes come back, and the correction for one comes while the other is in view.
        recent = (each for each in reversed(self._remembered) if time - each.estimate.made_at < RECALL_S)
        known = next((each.estimate for each in recent if not scene.change_from(each.scene)), None)
        self.served = known is not None
        if known:
            self._show_only(known)
            self._renewed_at = known.made_at
        elif self._smoothed or self._remembered:  # auto-levels are nearer the truth than the raw frame
            self._show_levels(frame, time)

    def _show_only(self, estimate: Estimate) -> None:
        self._smoothed = {estimate.origin: _Smoothed(estimate)}
        self._levels_share = 1.0 if estimate.origin is Origin.AUTO_LEVELS else 0.0

    def _show_levels(self, frame: AnyFrame, time: float) -> None:
        self._show_only(auto_levels(shrink(frame, LEVELS_SIZE), time))

    def _renew_stand_in(self, frame: AnyFrame, time: float) -> None:
        levels = self._smoothed.get(Origin.AUTO_LEVELS)
        if not levels or not 0 <= time - levels.target.made_at < LEVELS_INTERVAL_S:
            self._follow(auto_levels(shrink(frame, LEVELS_SIZE), time))

    def _follow(self, estimate: Estimate) -> None:
        """Smoothly if its origin is on show, and else at once."""
        smoothed = self._smoothed.get(estimate.origin)
        unseen_share = 0.0 if estimate.origin is Origin.AUTO_LEVELS else 1.0
        if smoothed and self._levels_share != unseen_share and smoothed.can_follow(estimate):
            smoothed.target = estimate
        else:
            self._smoothed[estimate.origin] = _Smoothed(estimate)

    def scene(self, frame: AnyFrame, side: int, time: float) -> Pixels:
        """The small copy to make a correction from."""
        self._small = self._transients.remove(shrink(frame, side), time)
        return self._small

    def accept(self, estimate: Estimate, epoch: int, controls: Controls) -> None:
        """`epoch` is that of the frame that it was made from."""
        if self.held(controls) or estimate.origin is not self.origin:
            return
        scene = self._scenes.get(epoch)
        if scene:
            others = [each for each in self._remembered if scene.change_from(each.scene)]
            self._remembered = [*others[1 - RECALLED_SCENES :], _Remembered(scene, estimate)]
        is_for_another_scene = epoch != self.epoch and (not scene or scene.change_from(self.cuts.signature))
        if is_for_another_scene:
            return
        if self._settled and self._presence:
            self._follow(estimate)
        else:
            self._show_only(estimate)
        self._renewed_at = estimate.made_at
        self._settled = self.served = True

    def advance(self, time: float, controls: Controls, distance: Range = None) -> Filtered:
        """What to show at `time`. `distance` is for a survey map."""
        elapsed = max(0.0, time - self._shown_at)
        self._shown_at = time
        if math.isfinite(elapsed):
            self._intervals.append(elapsed)
        if self.saved_map is None and not self._smoothed:
            self._presence = 0.0
            self.state = CorrectionState.RAW
            return Filtered()
        step = self._fade_step(elapsed)
        self._presence = _toward(self._presence, controls.enabled, step)
        if self.saved_map is not None:
            shown = Estimate(self.saved_map.correction(distance), Origin.SAVED_MAP, -math.inf)
        elif self.held(controls):
            shown = self._hold(time)
        else:
            shown = self._mix(time, elapsed, step, controls)
        amount = self._presence * controls.strength
        self.state = self._next_state(shown.origin, controls)
        if not amount:
            return Filtered()
        noise = self._noise.advance(elapsed if controls.smoothing else math.inf)
        detail = None if noise is None else Detail(self.contrast(controls), amount, noise)
        curves = self.saved_map.curves_at(amount) if self.saved_map else None
        return Filtered(blend(IDENTITY, shown.correction, amount), self.state, time - shown.made_at, detail, curves)

    def _next_state(self, origin: Origin, controls: Controls) -> CorrectionState:
        if not (self._presence and controls.strength):
            return CorrectionState.RAW
        if self._presence < 1 or (origin is not Origin.SAVED_MAP and 0 < self._levels_share < 1):
            return CorrectionState.FADING
        if origin is Origin.AUTO_LEVELS:
            return CorrectionState.AUTO_LEVELS
        return CorrectionState.HELD if self.held(controls) else CorrectionState.NETWORK

    def _fade_step(self, elapsed: float) -> float:
        opens_on_a_saved_map = self.saved_map is not None and math.isinf(elapsed)
        if opens_on_a_saved_map or not self._fade_in:
            return 1.0
        return min(elapsed, FADE_S if self.interval >= STILLS_INTERVAL_S else LONGEST_FADE_STEP_S) / FADE_S

    def _mix(self, time: float, elapsed: float, step: float, controls: Controls) -> Estimate:
        share = 1 - math.exp(-elapsed / controls.smoothing) if controls.smoothing else 1.0
        for smoothed in self._smoothed.values():
            smoothed.follow(share)
        network, levels = self._smoothed.get(Origin.NETWORK), self._smoothed.get(Origin.AUTO_LEVELS)
        if network and levels:
            wants_levels = self.origin is Origin.AUTO_LEVELS or (controls.enabled and self.stale(time, controls))
            self._levels_share = _toward(self._levels_share, wants_levels, step)
            leading = levels if self._levels_share == 1 else network
            return leading.target._replace(correction=blend(network.correction, levels.correction, self._levels_share))
        (only,) = self._smoothed.values()
        return only.target._replace(correction=only.correction)

    def _hold(self, time: float) -> Estimate:
        """One matrix for the whole frame, since a grid would stay behind when the vehicle moves."""
        smoothed = self._smoothed[self.origin]
        held = smoothed.target._replace(correction=self._flat(smoothed.correction))
        self._show_only(held)
        self._renewed_at = time  # so that letting go doesn't begin with a fade
        return held

    def one_map(self) -> ColourMap | None:
        """The correction in use as one matrix, at full strength. None while there is none, or one stands in."""
        if self.saved_map is not None:
            return self.saved_map
        return ColourMap(self._flat(self._smoothed[self.origin].correction)) if self._shows_own_origin() else None

    def _flat(self, correction: Correction) -> Correction:
        if len(correction) == 1:
            return correction
        return correction.mean((0, 1), keepdims=True) if self._small is None else flatten(correction, self._small)


def auto_levels(small: Pixels, time: float) -> Estimate:
    return Estimate(levels_correction(small), Origin.AUTO_LEVELS, time)
