"""The latest range to the scene, for a survey map on live frames."""

import math
import time

from cluie_ros.io.telemetry.series import LONGEST_GAP_S


class Altimeter:
    """For any thread."""

    def __init__(self) -> None:
        self._latest = math.nan, -math.inf  # metres, and when they came

    def put(self, metres: float) -> None:
        self._latest = metres, time.monotonic()

    @property
    def age(self) -> float:
        return time.monotonic() - self._latest[1]

    @property
    def metres(self) -> float | None:
        """None once it is stale."""
        return self._latest[0] if self.age <= LONGEST_GAP_S else None
