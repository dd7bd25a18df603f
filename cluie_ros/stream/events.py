"""Rates and ages of things that happen."""

import time
from collections import deque

WINDOW = 3.0  # seconds that count as lately


class Events:
    """Things that happen, each with a value: how many in all, and which ones lately."""

    def __init__(self) -> None:
        self.total = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=1024)

    def add(self, value: float = 0.0) -> None:
        self.total += 1
        self._recent.append((time.monotonic(), value))

    def _lately(self) -> list[tuple[float, float]]:
        since = time.monotonic() - WINDOW
        return [event for event in self._recent.copy() if event[0] >= since]

    def values(self) -> list[float]:
        return [value for _, value in self._lately()]

    def rate(self) -> float:
        events = self._lately()
        return (len(events) - 1) / max(events[-1][0] - events[0][0], 1e-3) if len(events) > 1 else 0.0

    def silence(self) -> float | None:
        """Seconds since the last one, if there was one."""
        return time.monotonic() - self._recent[-1][0] if self._recent else None
