"""Puts a camera's frames on this computer's steady clock."""

import itertools
import statistics
from collections import deque
from typing import NamedTuple

CLOCK_SLIP = 0.5  # seconds by which the camera's clock may leave ours before it is set again
_SHORTEST = 0.002  # seconds between frames
_FIRST_STEP = 2.0  # seconds by which the second frame may be ahead, as one is that B-frames follow
_WRONG_RATE, _SLEW = 0.03, 0.01
_SETTLED = 2.0  # seconds for which frames must stay late, before the time that they lack counts as a pause
_RECENT, _HISTORY = 15, 900  # frames


class _Mark(NamedTuple):
    camera: float
    arrived: float
    moment: float


class CameraClock:
    """The camera's own intervals are kept wherever they can be true, so a stall and a burst leave no trace.

    A clock that steps, stands still or runs at the wrong rate gives way to the frames' arrival. Only a B-frame gets
    an earlier moment than the frame before it. A file's clock is `trusted` in all but going back.
    """

    def __init__(self, trusted: bool = False) -> None:
        self._trusted = trusted
        self._marks: deque[_Mark] = deque(maxlen=_HISTORY)  # each later than the last, since the last break
        self._between: set[float] = set()  # the camera's times of the B-frames before the latest mark
        self._usual = _FIRST_STEP / 2

    def place(self, seconds: float | None, now: float) -> float:
        """`seconds` is the frame's time by the camera, if it has one."""
        marks = self._marks
        if not marks:
            return self._break(seconds or 0.0, now, now)
        last, before = marks[-1], marks[max(len(marks) - 2, 0)]
        seconds = last.camera if seconds is None else seconds
        if before.camera < seconds < last.camera and seconds not in self._between:
            self._between.add(seconds)
            share = (seconds - before.camera) / (last.camera - before.camera)
            return before.moment + share * (last.moment - before.moment)
        recent = list(itertools.islice(reversed(marks), _RECENT))[::-1]
        step, waited = (seconds - last.camera) * self._pace(recent), now - last.arrived
        leap = step > max(waited, now - last.moment) + max(CLOCK_SLIP, 2 * self._usual) and not self._trusted
        if step < _SHORTEST or leap:
            self._usual = step if leap and len(marks) == 1 else self._usual  # leap after leap is its way
            return self._break(seconds, now, last.moment + max(waited, _SHORTEST))
        self._usual = max(step if len(marks) == 1 else 0.9 * self._usual, min(step, 2 * self._usual))
        lateness = now - last.moment - step
        if abs(lateness) > CLOCK_SLIP and self._stays_late(lateness, now):
            if lateness > 0:
                return self._break(seconds, now, now)
            step *= 1 - _SLEW
        self._between.clear()
        marks.append(_Mark(seconds, now, last.moment + step))
        return marks[-1].moment

    def _break(self, seconds: float, now: float, moment: float) -> float:
        self._marks.clear()
        self._between.clear()
        self._marks.append(_Mark(seconds, now, moment))
        return moment

    def _pace(self, recent: list[_Mark]) -> float:
        """Our seconds for one of the camera's. Only a wrong rate shows both from frame to frame and in the long run."""
        first, last = self._marks[0], self._marks[-1]
        if self._trusted or len(recent) < 4 or last.arrived - first.arrived < CLOCK_SLIP / 2:
            return 1.0
        overall = (last.arrived - first.arrived) / (last.camera - first.camera)
        if abs(overall - 1) < _WRONG_RATE:
            return 1.0
        lately = statistics.median(
            (b.arrived - a.arrived) / (b.camera - a.camera) for a, b in itertools.pairwise(recent)
        )
        return overall if abs(lately - overall) < min(abs(overall - 1), overall) / 3 else 1.0

    def _stays_late(self, lateness: float, now: float) -> bool:
        """Whether frames have long been as late, or as early, and aren't catching up."""
        earlier = next((mark for mark in reversed(self._marks) if now - mark.arrived >= _SETTLED), None)
        if self._trusted or not earlier:
            return False
        then = earlier.arrived - earlier.moment
        return (
            then > CLOCK_SLIP and lateness > then - CLOCK_SLIP / 5 if lateness > 0 else then < -CLOCK_SLIP - self._usual
        )
