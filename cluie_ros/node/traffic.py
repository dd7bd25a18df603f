"""Counts what passes through one camera. No ROS is imported here."""

import statistics
from itertools import pairwise

from cluie_ros.stream.events import Events

LONGEST_GAP = 1.0  # between stamps; a longer one is a pause and not a loss
MIN_FRAMES = 8


class Traffic:
    def __init__(self) -> None:
        self.received = Events()  # stamps
        self.infos = Events()  # stamps
        self.published = Events()  # seconds spent in the node
        self.dropped = Events()
        self.bad = Events()
        self.last_fault = ""

    def lost_share(self) -> float:
        """Of the frames that the camera sent lately, judged by the gaps between stamps."""
        gaps, info_gaps = (_gaps(events.values()) for events in (self.received, self.infos))
        if len(gaps) < MIN_FRAMES:
            return 0.0
        interval = min(_usual(each) for each in (gaps, info_gaps) if len(each) >= MIN_FRAMES)
        return max(0.0, 1 - len(gaps) * interval / sum(gaps))


def _gaps(stamps: list[float]) -> list[float]:
    return sorted(b - a for a, b in pairwise(sorted(stamps)) if 0 < b - a < LONGEST_GAP)


def _usual(gaps: list[float]) -> float:
    """The camera's interval, even when half of the gaps span lost frames."""
    return statistics.median(gap for gap in gaps if gap < 1.5 * gaps[len(gaps) // 4])
