"""What a camera lost, over all of its frames: gaps, and stretches in which it froze or went black."""

import heapq
import math
from collections import Counter
from typing import Any

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.frame import AnyFrame, Frame

KEPT_GAPS, NAMED_PLACES = 400, 5
_SHORTEST_DROPOUT = 0.25  # seconds
_START_UP = 1.0  # seconds by which a recorder may subscribe to one topic later than to another
SHORTEST_FAULT = 1.0  # seconds for which a camera must freeze or be black
STEP = 16  # between the pixels that are looked at
BLACK = 4 / 255  # the brightest of a black frame
FROZEN = 0.01  # the share of those pixels that a codec may change in a frame that it is given again
NOTABLE_SHARE = 0.01  # of the frames, which are lost in short gaps

Place = tuple[float, float]


class Gaps:
    """The times between frames: the usual one, and the longest."""

    def __init__(self) -> None:
        self._first = self._last = math.nan
        self.count = 0
        self._usual: Counter[float] = Counter()
        self._longest: list[tuple[float, float]] = []  # each with its start

    def add(self, time: float) -> None:
        self.count += 1
        if (gap := time - self._last) > 0:
            self._usual[float(f"{gap:.3g}")] += 1
            (heapq.heappush if len(self._longest) < KEPT_GAPS else heapq.heappushpop)(self._longest, (gap, self._last))
        self._first, self._last = (time, time) if math.isnan(self._first) else (self._first, max(time, self._last))

    def _interval(self) -> float:
        """The median gap, unless so many skip a frame that they are twice the short ones."""
        gaps = np.repeat(list(self._usual), list(self._usual.values()))
        if not len(gaps):
            return 0.0
        short, usual, long = np.quantile(gaps, [0.25, 0.5, 0.75])
        return float(short if abs(long / short - 2) < 0.15 else usual)

    def seconds(self) -> float:
        """From the first frame to the end of the last."""
        return self._last - self._first + self._interval()

    def missing(self) -> int:
        """Frames, in gaps of any length. One that comes late and is made up for isn't missing."""
        if not (interval := self._interval()):
            return 0
        skipped = sum(count * (round(gap / interval) - 1) for gap, count in self._usual.items() if gap > 1.6 * interval)
        return max(0, min(skipped, round(self.seconds() / interval) - self.count))

    def missing_in_dropouts(self) -> int:
        return sum(round((end - start) / self._interval()) - 1 for start, end in self.dropouts(None))

    def dropouts(self, bounds: tuple[float, float] | None) -> list[tuple[float, float]]:
        """The times of the frames on each side, or of the recording's `bounds` if the camera came late or died."""
        least = max(_SHORTEST_DROPOUT, 2.5 * self._interval())
        between = [(start, start + gap) for gap, start in self._longest if gap > least]
        ends = [(bounds[0], self._first), (self._last, bounds[1])] if bounds else []
        return sorted(between + [(start, end) for start, end in ends if end - start > least + _START_UP])


class _Runs:
    """The stretches of time in which something held."""

    def __init__(self) -> None:
        self._ended: list[Place] = []
        self._current: Place | None = None

    def add(self, since: float, time: float, holds: bool) -> None:
        if not holds and self._current:
            self._ended = self.found()[:KEPT_GAPS]
        self._current = (self._current[0] if self._current else since, time) if holds else None

    def found(self) -> list[Place]:
        is_long = self._current and self._current[1] - self._current[0] >= SHORTEST_FAULT
        return [*self._ended, self._current] if self._current and is_long else self._ended


def _sparse_luma(frame: AnyFrame) -> Array:
    """From 0 to 1."""
    if isinstance(frame, Frame):
        return np.asarray(frame.pixels[::STEP, ::STEP].max(axis=2) / np.float32(255))
    black, span = frame.matrix[0, 3], frame.matrix[0, :3].sum()
    return np.asarray((frame.planes[0][::STEP, ::STEP] - np.float32(black)) / np.float32(span))


def _listed(places: list[Place]) -> str:
    """Times count from the recording's first image."""
    named = [
        f"for the first {end - start:.1f} s" if start < 0 else f"from {start:.1f} to {end:.1f} s"
        for start, end in places[:NAMED_PLACES]
    ]
    more = [f"and in {len(places) - NAMED_PLACES} more places"] if len(places) > NAMED_PLACES else []
    return ", ".join(named + more)


class Losses:
    def __init__(self) -> None:
        self._gaps, self._frozen, self._black = Gaps(), _Runs(), _Runs()
        self._before: tuple[float, Array] | None = None

    def add(self, time: float, frame: AnyFrame) -> None:
        self._gaps.add(time)
        luma = _sparse_luma(frame)
        is_black = np.mean(luma > BLACK) < 0.02  # a clock may be burnt into it
        self._black.add(time, time, bool(is_black))
        since, before = self._before or (time, np.empty(0))
        is_same = before.shape == luma.shape and np.mean(before != luma) < FROZEN
        self._frozen.add(since, time, bool(is_same and not is_black))
        self._before = time, luma

    def figures(self, bounds: Place | None) -> dict[str, Any]:
        dropouts, frozen, black = self._gaps.dropouts(bounds), self._frozen.found(), self._black.found()
        in_short_gaps, count = self._gaps.missing() - self._gaps.missing_in_dropouts(), self._gaps.count
        kinds = {"There is no image": dropouts, "The image is frozen": frozen, "The image is black": black}
        lines = [f"{what} {_listed(places)}." for what, places in kinds.items() if places]
        if in_short_gaps > NOTABLE_SHARE * count:
            lines.append(
                f"{in_short_gaps} frames, {in_short_gaps / (count + in_short_gaps):.0%} of all, are lost in short gaps."
            )
        found = {"dropouts": dropouts, "frozen": frozen, "black": black, "frames_missing": self._gaps.missing()}
        return found | {"seconds": self._gaps.seconds(), "outage": " ".join(lines)}
