"""Times several things in turn, so that a machine's drift falls on all alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Name = TypeVar("Name")


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    median: float
    low: float  # the quartiles
    high: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Timing":
        return cls(*np.percentile(samples, [50, 25, 75]).tolist())

    def scaled(self, factor: float) -> "Timing":
        return Timing(self.median * factor, self.low * factor, self.high * factor)

    def __str__(self) -> str:
        digits = 2 if self.median < 0.02 else 1 if self.median < 0.2 else 0
        return f"{self.median * 1e3:.{digits}f} ±{50 * (self.high - self.low) / self.median:.0f}%"


def interleave(
    jobs: Mapping[Name, Callable[[], object]],
    rounds: int,
    repeats: int = 1,
    pause: float = 0.0,
    progress: Callable[[], object] = lambda: None,
) -> dict[Name, Timing]:
    """After a round to warm up. `pause` lets the threads of the job before stop spinning."""
    samples: dict[Name, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            time.sleep(pause)
            for _ in range(repeats):
                started = time.perf_counter()
                job()
                samples[name].append(time.perf_counter() - started)
            progress()
    return {name: Timing.of(each[repeats:]) for name, each in samples.items()}
