"""Puts a camera's frames on this computer's steady clock."""

import itertools
import statistics
from collections import deque
from typing import NamedTuple

CLOCK_SLIP = 0.5  # seconds by which the camera's clock may leave ours before it is set again
_SHORTEST = 0.002  # seconds between frames
_FIRST_STEP = 2.0  # seconds by which the second frame may be ahead, as one is that B-frames follow
_REORDERED = 5  # frames by which a later one may be ahead, where B-frames are sent only at times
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
        self._usual = 0.0  # seconds from one mark to the next

    def place(self, seconds: float | None, now: float) -> float:
        """`seconds` is the frame's time by the camera, if it has one."""
        if not self._marks:
            return self._break(seconds or 0.0, now, now)
        last = self._marks[-1]
        if seconds is None:
            seconds = last.camera
        if self._is_b_frame(seconds):
            return self._place_b_frame(seconds, now)
        recent = list(itertools.islice(reversed(self._marks), _RECENT))[::-1]
        step = (seconds - last.camera) * self._pace(recent)
        waited = now - last.arrived
        is_first_step = len(self._marks) == 1
        slack = _FIRST_STEP if is_first_step and not self._usual else max(CLOCK_SLIP, _REORDERED * self._usual)
        leaps = step > max(waited, now - last.moment) + slack and not self._trusted
        if step < _SHORTEST or leaps:
            if leaps and is_first_step:  # leap after leap is its way
                self._usual = step / 2
            return self._break(seconds, now, last.moment + max(waited, _SHORTEST))
        self._usual = step if is_first_step else max(0.9 * self._usual, min(step, 2 * self._usual))
        lateness = now - last.moment - step
        if abs(lateness) > CLOCK_SLIP and self._stays_late(lateness, now):
            if lateness > 0:
                return self._break(seconds, now, now)
            step *= 1 - _SLEW
        self._between.clear()
        self._marks.append(_Mark(seconds, now, last.moment + step))
        return last.moment + step

    def _is_b_frame(self, seconds: float) -> bool:
        marks = self._marks
        return len(marks) > 1 and marks[-2].camera < seconds < marks[-1].camera and seconds not in self._between

    def _place_b_frame(self, seconds: float, now: float) -> float:
        before, last = self._marks[-2], self._marks[-1]
        self._between.add(seconds)
        self._marks[-1] = last._replace(arrived=now)  # only now has all the video up to that mark come
        share = (seconds - before.camera) / (last.camera - before.camera)
        return before.moment + share * (last.moment - before.moment)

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
