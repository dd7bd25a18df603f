"""One worker process, as the supervisor sees it."""

import contextlib
import socket
import subprocess
import time
from typing import Any

import numpy as np
import psutil

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.system import OUTSIDE_SIGNALS, spawn
from cluie_ros.correction.grid import Correction
from cluie_ros.stream.channel import receive, send
from cluie_ros.stream.failover import Failure

LOAD_TIMEOUT = 300.0  # seconds; the cuda back end may have to compile its kernels
FIRST_RUN_TIMEOUT = 60.0
SLOW_RUNS = 10  # the timeout is never less than so many times the first run
EXIT_GRACE = 0.3


class WorkerError(Exception):
    def __init__(self, reason: str, exhausted: bool = False) -> None:
        super().__init__(reason)
        self.exhausted = exhausted


FAULTS = (WorkerError, EOFError, OSError)


class WorkerProcess:
    """It dies with the thread that made it. Its methods raise one of FAULTS, which `failure` explains."""

    def __init__(self) -> None:
        self.backend = ""  # the one that is loading or running
        self.loaded: dict[str, Any] = {}
        self._ready_at: float | None = None
        self._process, self._channel = spawn("cluie_ros.stream.worker", {"OPENBLAS_NUM_THREADS": "1"})

    def _answer(self) -> tuple[dict[str, Any], bytearray]:
        header, payload = receive(self._channel)
        if "error" in header:
            raise WorkerError(header["error"], header["exhausted"])
        return header, payload

    def load(self, order: dict[str, Any]) -> None:
        self._channel.settimeout(LOAD_TIMEOUT)
        send(self._channel, order)
        while "loading" in (said := self._answer()[0]):
            self.backend = said["loading"]
        self._channel.settimeout(FIRST_RUN_TIMEOUT)
        self.loaded = said | self._answer()[0]
        self._channel.settimeout(max(order["timeout"], SLOW_RUNS * self.loaded["seconds"]))
        self._ready_at = time.monotonic()

    def correct(self, small: Pixels, local: bool) -> Correction:
        send(self._channel, {"local": local}, small.tobytes())
        header, payload = self._answer()
        correction = np.frombuffer(payload, np.float32).reshape(header["cells"], header["cells"], 3, 4)
        if not np.isfinite(correction).all():
            raise WorkerError("its correction holds NaN")
        return correction

    def interrupt(self) -> None:
        """From any thread."""
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)

    def failure(self, error: Exception) -> Failure:
        """Ends it."""
        served = None if self._ready_at is None else time.monotonic() - self._ready_at
        stopped = False
        with contextlib.suppress(psutil.Error):
            stopped = psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED
        status = self.end()
        if isinstance(error, WorkerError):
            return Failure(f"the worker failed: {error}", self.backend, served, exhausted=error.exhausted)
        if isinstance(error, TimeoutError) or status is None:
            return Failure("the worker hung", self.backend, served, outside=stopped)
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        return Failure(f"the worker died ({how})", self.backend, served, outside=-status in OUTSIDE_SIGNALS)

    def end(self) -> int | None:
        """Gives its exit status, unless it had to be killed. A closed channel tells a healthy worker to leave."""
        self.interrupt()
        self._channel.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(EXIT_GRACE)
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_GRACE)
        return None
