"""What the supervisor does about a worker's failure: whom to blame, how long to pause, and when to try again."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

FAILURES_TO_MOVE_ON = 3
STEADY = 30.0  # seconds of service, after which earlier failures are forgotten
LONGEST_PAUSE = 5.0
FIRST_RETRY, LAST_RETRY = 60.0, 960.0  # seconds before a benched back end gets a trial; each doubles the last
KILLED_WHILE_LOADING = 0.25  # of a failure: it may be the kernel's answer to a back end that takes too much memory


class Failure(NamedTuple):
    reason: str
    backend: str = ""  # the one that was loading or running, if any was
    served: float | None = None  # seconds for which it was ready, if it ever was
    outside: bool = False  # someone killed or stopped it
    exhausted: bool = False  # none of the back ends that it was given can run


class BackendFailover:
    """It knows no clock and no process."""

    def __init__(self, chain: Sequence[str]) -> None:
        self.chain = list(chain)  # the preferred one first
        self.benched: dict[str, str] = {}  # back end: its last failure
        self._strikes: dict[str, float] = defaultdict(float)
        self._run = 0  # failures since a worker last served steadily
        self._retry_delay, self._retry_at = FIRST_RETRY, math.inf

    def backends(self) -> list[str]:
        return [name for name in self.chain if name not in self.benched]

    def failed(self, failure: Failure, now: float) -> float:
        """Gives the seconds to pause before the next worker."""
        name = failure.backend
        if (failure.served or 0) >= STEADY:
            self._run = self._strikes[name] = 0
        self._run += 1
        if name and not failure.exhausted:
            self._strikes[name] += KILLED_WHILE_LOADING * (failure.served is None) if failure.outside else 1
            if self._strikes[name] >= FAILURES_TO_MOVE_ON:
                self.benched[name], self._run = failure.reason, 0
                self.postpone_trial(now)
        if failure.exhausted or not self.backends():  # a back end that fails is better than none
            self.benched.clear()
            self._strikes.clear()
            self._run = max(self._run, FAILURES_TO_MOVE_ON)
        return min(LONGEST_PAUSE, 0.1 * max(self._run - 1, 0) ** 2)

    def trial(self, running: str, now: float) -> list[str]:
        """The benched back ends that are better than the one in use, once it is time to try them again."""
        better = self.chain[: self.chain.index(running)]
        return [name for name in better if name in self.benched] if now >= self._retry_at else []

    def postpone_trial(self, now: float) -> None:
        self._retry_at, self._retry_delay = now + self._retry_delay, min(2 * self._retry_delay, LAST_RETRY)

    def reinstate(self, name: str, now: float) -> None:
        """It passed its trial. One more failure before it has served steadily benches it again."""
        del self.benched[name]
        self._strikes[name], self._retry_at = FAILURES_TO_MOVE_ON - 1, now + self._retry_delay

    def demotion(self, running: str) -> str:
        """Why no better back end is in use, if a failure is the reason."""
        better = self.chain[: self.chain.index(running)]
        return "; ".join(f"{name} kept failing: {self.benched[name]}" for name in better if name in self.benched)
