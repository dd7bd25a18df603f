"""Follows a camera's noise over time. It belongs to the camera, so a few frames a second tell it."""

import math

from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.detail import Noise, judge_noise

REVIEW_INTERVAL_S = 0.24
SETTLING_S = 0.7  # longer than a codec's pulse from one key frame to the next is strong


class NoiseTracker:
    def __init__(self) -> None:
        self.forget()

    @property
    def known(self) -> bool:
        return self._latest is not None

    def forget(self) -> None:
        self._latest: Noise | None = None
        self._smoothed: Noise | None = None
        self._judged_at = -math.inf

    def review(self, frame: AnyFrame, time: float) -> None:
        if time - self._judged_at >= REVIEW_INTERVAL_S:
            self._judged_at = time
            self._latest = judge_noise(frame)

    def advance(self, elapsed: float) -> Noise | None:
        if self._latest is None or self._smoothed is None:
            self._smoothed = self._latest
        else:
            self._smoothed = self._latest + math.exp(-elapsed / SETTLING_S) * (self._smoothed - self._latest)
        return self._smoothed
