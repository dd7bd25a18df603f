"""A bag's time, counted from its first image, with the steps of its clock and its long pauses closed up."""

import bisect
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

SECOND = 10**9
LONGEST_DROPOUT = 60 * SECOND  # a gap up to this keeps its length, as does one of so many of a slow camera's intervals
DROPOUT_FRAMES = 20
BACKWARD_STEP = 2 * SECOND


@dataclass
class _Stretch:
    first: int  # by the recorder's clock, in nanoseconds
    last: int
    start: int  # on the timeline


def usual_interval(times: list[int]) -> int:
    gaps = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    return statistics.median_low(gaps) if gaps else SECOND // 30


def heard_until(times: Sequence[int], start: int) -> int:
    """The last of the sorted `times` that follow `start` with no long silence."""
    for time in times[bisect.bisect(times, start) :]:
        if time - start > LONGEST_DROPOUT:
            break
        start = time
    return start


class Timeline:
    def __init__(self, first: int, last: int) -> None:
        """Of a recording with no jump."""
        self._stretches = [_Stretch(first, last, 0)]
        self.jumps: list[tuple[float, float]] = []  # where on the timeline, and how far, in seconds

    @classmethod
    def of(cls, times: Iterable[int], interval: int, others: Sequence[int]) -> "Timeline":
        """From the images' times, in the order in which they were written, and other messages' times, sorted.

        A gap through which other messages kept coming is the cameras' dropout, and no step of the clock.
        """
        remaining = iter(times)
        timeline = cls(first := next(remaining), first)
        for time in remaining:
            stretch = timeline._stretches[-1]
            longest = max(LONGEST_DROPOUT, DROPOUT_FRAMES * interval)
            is_bridged = time - stretch.last > longest and time - heard_until(others, stretch.last) <= longest
            if is_bridged or -BACKWARD_STEP <= time - stretch.last <= longest:
                stretch.last = max(stretch.last, time)
                continue
            start = stretch.start + stretch.last - stretch.first + interval
            timeline.jumps.append((start / SECOND, (time - stretch.last) / SECOND))
            timeline._stretches.append(_Stretch(time, time, start))
        return timeline

    @property
    def origin(self) -> int:
        return self._stretches[0].first

    @property
    def last(self) -> int:
        return self._stretches[-1].last

    @property
    def length(self) -> float:
        last = self._stretches[-1]
        return (last.start + last.last - last.first) / SECOND

    def seconds(self, time: int) -> float:
        """What was recorded before the first image is at 0, and what was recorded in a jump is at its nearer end."""
        stretch = min(self._stretches, key=lambda each: max(each.first - time, time - each.last, 0))
        inside = (
            max(time, stretch.first) if stretch is self._stretches[-1] else min(max(time, stretch.first), stretch.last)
        )
        return (stretch.start + inside - stretch.first) / SECOND

    def recorded(self, seconds: float) -> int:
        """The recorder's time at that place on the timeline."""
        place = round(seconds * SECOND)
        stretch = next((each for each in reversed(self._stretches) if each.start <= place), self._stretches[0])
        return stretch.first + place - stretch.start
