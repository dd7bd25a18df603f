"""Keeps a worker process alive, and shares it fairly between cameras."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cluie_ros.backends import BACKENDS
from cluie_ros.base.arrays import Pixels
from cluie_ros.correction.grid import Correction
from cluie_ros.stream.failover import BackendFailover, Failure
from cluie_ros.stream.process import EXIT_GRACE, FAULTS, WorkerProcess

log = logging.getLogger(__name__)

TRIAL_RUNS = 5


@dataclass(frozen=True)
class WorkerOptions:
    backend: str = "auto"
    weights: str = ""
    size: int = 0  # 0 suits the back end
    threads: int = 0
    timeout: float = 2.0


@dataclass(frozen=True)
class WorkerStatus:
    ready: bool = False
    backend: str = ""
    summary: str = ""
    size: int = 0
    on_gpu: bool = False
    seconds: float = 0.0  # a correction, lately
    failures: int = 0
    fault: str = ""  # the latest, until a correction has come through again
    demoted: str = ""  # why the back end that was asked for, or that ran first, isn't the one in use


@dataclass(frozen=True)
class Request:
    small: Pixels
    local: bool
    deliver: Callable[[Correction], None]


class _Trial:
    """A second worker loads a benched back end and shows that it runs, while the first goes on serving."""

    def __init__(self, order: dict[str, Any]) -> None:
        self.worker, self.passed = WorkerProcess(), False
        self.thread = threading.Thread(target=self._run, args=[order], name="trial", daemon=True)
        self.thread.start()

    def _run(self, order: dict[str, Any]) -> None:
        try:
            self.worker.load(order)
            side = self.worker.loaded["size"]
            for small in np.random.default_rng(0).integers(0, 256, (TRIAL_RUNS, side, side, 3), np.uint8):
                self.worker.correct(small, True)
            self.passed = True
        except FAULTS:
            self.worker.end()


class Supervisor:
    def __init__(self, options: WorkerOptions) -> None:
        self.status = WorkerStatus()
        self._options = options
        names = list(BACKENDS)
        self._failover = BackendFailover(names if options.backend == "auto" else names[names.index(options.backend) :])
        self._waiting: dict[Hashable, Request] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._worker: WorkerProcess | None = None
        self._trial: _Trial | None = None
        self._thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
        self._thread.start()

    def submit(self, camera: Hashable, request: Request) -> None:
        """A camera's newer request replaces its older one and keeps its place, so cameras take turns."""
        with self._changed:
            self._waiting[camera] = request
            self._changed.notify()

    def waiting(self, camera: Hashable) -> bool:
        return camera in self._waiting

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
            if self._worker:
                self._worker.interrupt()
        self._thread.join(3 * EXIT_GRACE)

    def _update(self, **changes: Any) -> None:
        self.status = dataclasses.replace(self.status, **changes)

    def _order(self, backends: list[str]) -> dict[str, Any]:
        return dataclasses.asdict(self._options) | {"backends": backends}

    def _supervise(self) -> None:
        while (failure := self._run_worker()) and not self._closed:
            pause = self._failover.failed(failure, time.monotonic())
            self._update(ready=False, fault=failure.reason, failures=self.status.failures + 1)
            log.warning("%s; restarting it, and auto-levels stand in if that takes long", failure.reason)
            with self._changed:
                self._changed.wait_for(lambda: self._closed, pause)

    def _run_worker(self) -> Failure | None:
        """Returns, with what went wrong, once the worker is gone."""
        self._worker = None
        try:
            with self._changed:
                if self._closed:
                    return None
                self._worker = worker = WorkerProcess()
            worker.load(self._order(self._failover.backends()))
            with self._changed:
                self._waiting.clear()
            self._announce(worker)
            while request := self._next_request():
                worker = self._best_worker(worker)
                self._serve(worker, request)
            worker.end()
            return None
        except FAULTS as error:
            return self._worker.failure(error) if self._worker else Failure(f"the worker can't be started: {error}")
        finally:
            if self._trial:
                self._trial.worker.end()
                self._trial = None

    def _announce(self, worker: WorkerProcess) -> None:
        asked, demoted = self._options.backend, self._failover.demotion(worker.backend)
        if not demoted and asked not in ("auto", worker.backend):
            demoted = f"{asked} can't run"
        self._update(ready=True, demoted=demoted, **worker.loaded)
        log.log(logging.WARNING if demoted else logging.INFO, "%s", self.status.summary)

    def _next_request(self) -> Request | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting)
            return None if self._closed else self._waiting.pop(next(iter(self._waiting)))

    def _best_worker(self, worker: WorkerProcess) -> WorkerProcess:
        """This one, or a better one that has just passed its trial."""
        now, trial = time.monotonic(), self._trial
        if not trial and (backends := self._failover.trial(worker.backend, now)):
            self._trial = _Trial(self._order(backends))
        if not trial or trial.thread.is_alive():
            return worker
        self._trial = None
        if not trial.passed:
            self._failover.postpone_trial(now)
            return worker
        self._failover.reinstate(trial.worker.backend, now)
        self._worker = trial.worker
        self._announce(trial.worker)
        worker.end()
        return trial.worker

    def _serve(self, worker: WorkerProcess, request: Request) -> None:
        if len(request.small) != self.status.size:  # shrunk for the back end before this one
            return
        started = time.monotonic()
        correction = worker.correct(request.small, request.local)
        self._update(fault="", seconds=0.8 * self.status.seconds + 0.2 * (time.monotonic() - started))
        request.deliver(correction)
