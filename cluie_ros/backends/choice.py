"""Opens the first back end that works, and says why not the ones before it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from cluie_ros.backends.base import Backend
from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.backends.cuda import CudaBackend
from cluie_ros.backends.reference import ReferenceBackend
from cluie_ros.backends.tensorrt import TensorRtBackend
from cluie_ros.base.errors import CluieError, UnavailableError
from cluie_ros.base.schema import suggestion
from cluie_ros.base.system import available_cores
from cluie_ros.weights import Weights

log = logging.getLogger(__name__)

BACKENDS: dict[str, type[Backend]] = {
    kind.name: kind for kind in (TensorRtBackend, CudaBackend, CpuBackend, ReferenceBackend)
}
CHOICES = ("auto", *BACKENDS)

Size = int | Literal["auto"] | None  # a side, the back end's own default, or the frame itself


class NoBackendError(UnavailableError):
    """None of those that were tried can run."""


@dataclass(frozen=True)
class Opened:
    backend: Backend
    size: int | None
    passed_over: dict[str, str]  # back end: why not

    def summary(self) -> str:
        size = f"{self.size}x{self.size}" if self.size else "native size"
        reasons = "".join(f". Not {names}: {reason}" for names, reason in _by_reason(self.passed_over).items())
        return f"back end {self.backend.name} ({self.backend.detail}) at {size}{reasons}"


def _by_reason(reasons: dict[str, str]) -> dict[str, str]:
    return {" or ".join(name for name in reasons if reasons[name] == reason): reason for reason in reasons.values()}


def open_first(
    names: Sequence[str],
    weights: Weights,
    size: Size,
    threads: int | None = None,
    trying: Callable[[str], None] = lambda name: None,
) -> Opened:
    passed_over: dict[str, str] = {}
    for name in names:
        trying(name)
        kind = BACKENDS[name]
        side = kind.default_size if size == "auto" else size
        try:
            return Opened(kind(weights, side, threads or available_cores()), side, passed_over)
        except UnavailableError as error:
            passed_over[name] = str(error)
    raise NoBackendError(". ".join(f"can't run {who}: {reason}" for who, reason in _by_reason(passed_over).items()))


def open_backend(name: str, weights: Weights, size: Size = None, threads: int | None = None) -> Opened:
    if name not in CHOICES:
        raise CluieError(f"there is no back end {name!r}; {suggestion(str(name), CHOICES)}")
    opened = open_first(list(BACKENDS) if name == "auto" else [name], weights, size, threads)
    log.info("%s", opened.summary())
    return opened
