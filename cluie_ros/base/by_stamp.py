"""Values that are looked up by the stamp of a frame."""

import bisect
import math
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class ByStamp(Generic[T]):
    """With `room`, those that were added first are forgotten first, whichever way the clock has stepped."""

    def __init__(self, room: float = math.inf) -> None:
        self._room = room
        self._values: dict[float, T] = {}
        self._sorted: list[float] = []
        self._added: deque[float] = deque()
        self.latest: T | None = None  # to be added

    def add(self, stamp: float, value: T) -> None:
        if stamp not in self._values:
            bisect.insort(self._sorted, stamp)
            self._added.append(stamp)
        self._values[stamp] = self.latest = value
        if len(self._added) > self._room:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        oldest = self._added.popleft()
        del self._values[oldest]
        self._sorted.remove(oldest)

    def forget_up_to(self, stamp: float) -> None:
        """That one, and all that were added before it."""
        while stamp in self._values:
            self._forget_oldest()

    def at(self, stamp: float, tolerance: float = 0.0) -> T | None:
        """The nearest, if it is near enough."""
        place = bisect.bisect(self._sorted, stamp)
        neighbours = self._sorted[max(0, place - 1) : place + 1]
        nearest = min(neighbours, key=lambda each: abs(each - stamp), default=None)
        return self._values[nearest] if nearest is not None and abs(nearest - stamp) <= tolerance else None
