"""Plays messages at the rate at which they were recorded."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

LONGEST_PAUSE = 2.0  # seconds; a longer gap in the recording is not sat out


def paced(timed: Iterable[tuple[float, T]]) -> Iterator[tuple[float, T]]:
    """Yields each item at its time, with the seconds by which reading it made it late."""
    due = previous = None
    for recorded, item in timed:
        now = time.monotonic()
        due = now if due is None or previous is None else due + min(max(recorded - previous, 0), LONGEST_PAUSE)
        previous = recorded
        time.sleep(max(0, due - now))
        yield max(0, now - due), item
        due = max(due, now)  # no burst to catch up, which would count as frames dropped
