"""Counts what passes through one camera."""

import math
import statistics
import time
from collections import deque
from itertools import pairwise

from cluie_ros.stream.status import InputStatus

WINDOW_S = 3.0  # that counts as lately, but for a slow camera
SILENCE_TIMEOUT_S = 2.0  # likewise
MISSED_FRAMES = 2.5  # a slow camera's intervals that stand for either
LONGEST_INTERVAL_S = 12.0
OVERLOAD = 0.1  # share of the frames dropped
LONGEST_GAP = 1.0  # between stamps; a longer one is a pause and not a loss
MIN_FRAMES = 8
REGULAR, OFF_BEAT = 0.85, 0.2  # the share of the gaps that must lie so near a whole number of the camera's intervals
MOST_LOST = 0.8  # beyond it, gaps between stamps are taken for bursts
CLOCK_STEP = 0.5  # seconds by which a stamp goes back when its clock is set
CLOCK_DRIFT = 1e-3  # seconds a second, more than any two clocks drift apart


class RateWindow:
    """Things that happen, each with a value: how many in all, and which ones lately."""

    def __init__(self) -> None:
        self.total = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=1024)

    def add(self, value: float = 0.0) -> None:
        self.total += 1
        self._recent.append((time.monotonic(), value))

    def interval(self) -> float:
        """The usual seconds between them."""
        gaps = [later[0] - earlier[0] for earlier, later in pairwise(list(self._recent.copy())[-6:])]
        return min(statistics.median_low(gaps), LONGEST_INTERVAL_S) if gaps else 0.0

    def _since(self, seconds: float) -> list[tuple[float, float]]:
        start = time.monotonic() - seconds
        return [event for event in self._recent.copy() if event[0] >= start]

    def values(self, seconds: float = WINDOW_S) -> list[float]:
        return [value for _, value in self._since(seconds)]

    def rate(self) -> float:
        events = self._since(max(WINDOW_S, MISSED_FRAMES * self.interval()))
        return (len(events) - 1) / max(events[-1][0] - events[0][0], 1e-3) if len(events) > 1 else 0.0

    def silence(self) -> float:
        """Seconds since the last one; infinite before the first."""
        return time.monotonic() - self._recent[-1][0] if self._recent else math.inf


class FrameStats:
    def __init__(self) -> None:
        self.received = RateWindow()  # stamps
        self.infos = RateWindow()  # stamps
        self.published = RateWindow()  # seconds from arrival
        self.dropped = RateWindow()
        self.bad = RateWindow()
        self.last_fault = ""
        self._lags: deque[float] = deque([0.0], maxlen=15)
        self._stamp = self._arrived_at = self._quickest = math.inf

    def status(self) -> InputStatus:
        silence_limit = max(SILENCE_TIMEOUT_S, MISSED_FRAMES * self.received.interval())
        return InputStatus(
            rate=self.received.rate(),
            received=self.received.total,
            dropped=self.dropped.total,
            bad=self.bad.total,
            silence=self.received.silence(),
            silence_limit=silence_limit,
            lag=self.lag(),
            lost_share=self.lost_share(),
            overloaded=len(self.dropped.values()) > OVERLOAD * max(len(self.received.values()), 10),
            has_infos=bool(self.infos.values()),
            fault=self.last_fault if self.bad.values(max(WINDOW_S, silence_limit)) else "",
        )

    def arrive(self, stamp: float, now: float | None = None) -> None:
        """The camera's clock may be any other, so a frame's lag is measured against the quickest frame so far."""
        self.received.add(stamp)
        now = time.monotonic() if now is None else now
        if stamp == self._stamp or stamp < self._stamp - CLOCK_STEP:
            self._quickest = now - stamp
        else:
            self._quickest = min(self._quickest + CLOCK_DRIFT * (now - self._arrived_at), now - stamp)
        self._lags.append(now - stamp - self._quickest)
        self._stamp, self._arrived_at = stamp, now

    def lag(self) -> float:
        """The seconds by which frames have fallen behind on their way here."""
        return min(self._lags.copy())

    def lost_share(self) -> float:
        """Of the frames that the camera sent lately."""
        stamps, infos = self.received.values(), self.infos.values()
        if len(stamps) <= MIN_FRAMES:
            return 0.0
        first, last = min(stamps), max(stamps)
        sent = {stamp for stamp in infos if first <= stamp <= last}
        paired = len(sent.intersection(stamps)) > 0.9 * len(stamps)  # then each frame sent has its CameraInfo
        return max(1 - len(stamps) / len(sent) if paired else 0.0, _missing_beats(_gaps(stamps), _gaps(infos)))


def _missing_beats(gaps: list[float], info_gaps: list[float]) -> float:
    """A lost frame leaves a gap of a whole number of intervals. Jitter leaves gaps of any length, and says nothing."""
    if len(gaps) < MIN_FRAMES:
        return 0.0
    interval = min(_usual(each) for each in (gaps, info_gaps) if len(each) >= MIN_FRAMES)
    on_beat = sum(abs(gap / interval - round(gap / interval)) < OFF_BEAT for gap in gaps)
    lost = 1 - len(gaps) * interval / sum(gaps)
    return lost if on_beat >= REGULAR * len(gaps) and 0 < lost <= MOST_LOST else 0.0


def _gaps(stamps: list[float]) -> list[float]:
    return sorted(b - a for a, b in pairwise(sorted(stamps)) if 0 < b - a < LONGEST_GAP)


def _usual(gaps: list[float]) -> float:
    """The camera's interval, even when half of the gaps span lost frames."""
    return statistics.median(gap for gap in gaps if gap < 1.5 * gaps[len(gaps) // 4])
