"""Keeps a worker process alive, and shares it fairly between cameras."""

import contextlib
import dataclasses
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cluie_ros.arrays import Picture
from cluie_ros.backends import BACKENDS
from cluie_ros.correction.grid import Correction
from cluie_ros.stream.channel import receive, send

log = logging.getLogger(__name__)

LOAD_TIMEOUT = 300.0  # seconds; the cuda back end may have to compile its kernels
FIRST_RUN_TIMEOUT = 60.0
SLOW_RUNS = 10  # the timeout is never less than so many times the first run
FAILURES_TO_MOVE_ON = 3  # in a row, with no good correction between them
LONGEST_PAUSE = 5.0
EXIT_GRACE = 0.3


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
    small: Picture
    local: bool
    deliver: Callable[[Correction], None]


class _WorkerError(Exception):
    pass


class Supervisor:
    def __init__(self, options: WorkerOptions) -> None:
        self.status = WorkerStatus()
        self._options = options
        names = list(BACKENDS)
        self._chain = names if options.backend == "auto" else names[names.index(options.backend) :]
        self._failures_in_a_row = 0
        self._waiting: dict[Hashable, Request] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._channel: socket.socket | None = None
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
            if self._channel:
                with contextlib.suppress(OSError):
                    self._channel.shutdown(socket.SHUT_RDWR)
        self._thread.join(3 * EXIT_GRACE)

    def _update(self, **changes: Any) -> None:
        self.status = dataclasses.replace(self.status, **changes)

    def _supervise(self) -> None:
        # The worker inherits this, so a Ctrl-C to the whole process group reaches only the node.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        backends = self._chain
        while not self._closed:
            fault = self._run_worker(backends)
            if self._closed:
                return
            self._failures_in_a_row += 1
            self._update(ready=False, fault=fault, failures=self.status.failures + 1)
            log.warning("%s; restarting it, and raw frames pass through if that takes long", fault)
            if self._failures_in_a_row % FAILURES_TO_MOVE_ON == 0:
                failed = self.status.backend if self.status.backend in backends else backends[0]
                backends = backends[backends.index(failed) + 1 :] or self._chain
                self._update(demoted="" if backends is self._chain else f"{failed} kept failing: {fault}")
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed, min(LONGEST_PAUSE, 0.1 * (self._failures_in_a_row - 1) ** 2)
                )

    def _run_worker(self, backends: list[str]) -> str:
        """Returns, with what went wrong, once the worker is gone."""
        process = None
        try:
            ours, theirs = socket.socketpair()
            with ours:
                with theirs, self._changed:
                    if self._closed:
                        return ""
                    self._channel, process = ours, _spawn(theirs)
                self._serve(ours, self._load(ours, backends))
            return ""
        except _WorkerError as error:
            return f"the worker failed: {error}"
        except TimeoutError:
            return "the worker hung"
        except (EOFError, OSError) as error:
            return f"the worker died ({_end(process)})" if process else f"the worker can't be started: {error}"
        finally:
            if process:
                _end(process)

    def _load(self, channel: socket.socket, backends: list[str]) -> int:
        options = self._options
        channel.settimeout(LOAD_TIMEOUT)
        send(channel, dataclasses.asdict(options) | {"backends": backends})
        loaded = _answer(channel)[0]
        self._update(**loaded)
        if options.backend not in ("auto", loaded["backend"]) and not self.status.demoted:
            self._update(demoted=f"{options.backend} can't run")
        channel.settimeout(FIRST_RUN_TIMEOUT)
        seconds = _answer(channel)[0]["seconds"]
        channel.settimeout(max(options.timeout, SLOW_RUNS * seconds))
        with self._changed:
            self._waiting.clear()
        self._update(ready=True, seconds=seconds)
        log.log(logging.WARNING if self.status.demoted else logging.INFO, "%s", loaded["summary"])
        return int(loaded["size"])

    def _serve(self, channel: socket.socket, size: int) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._waiting)
                if self._closed:
                    return
                request = self._waiting.pop(next(iter(self._waiting)))
            if len(request.small) != size:  # shrunk for the back end before this one
                continue
            started = time.monotonic()
            send(channel, {"local": request.local}, request.small.tobytes())
            header, payload = _answer(channel)
            correction = np.frombuffer(payload, np.float32).reshape(header["cells"], header["cells"], 3, 4)
            if not np.isfinite(correction).all():
                raise _WorkerError("its correction holds NaN")
            self._failures_in_a_row = 0
            self._update(fault="", seconds=0.8 * self.status.seconds + 0.2 * (time.monotonic() - started))
            request.deliver(correction)


def _answer(channel: socket.socket) -> tuple[dict[str, Any], bytearray]:
    header, payload = receive(channel)
    if "error" in header:
        raise _WorkerError(header["error"])
    return header, payload


def _spawn(channel: socket.socket) -> "subprocess.Popen[bytes]":
    # It gets this process's module path, so that it imports the same code however the node was started.
    launcher = "import sys; sys.path[:] = sys.argv[2:]; from cluie_ros.stream.worker import main; sys.exit(main())"
    command = [sys.executable, "-c", launcher, str(channel.fileno()), *sys.path]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(command, pass_fds=[channel.fileno()], stdin=subprocess.DEVNULL, env=environment)


def _end(process: "subprocess.Popen[bytes]") -> str:
    """Its channel is closed by now, which tells a healthy worker to leave."""
    for _ in range(2):
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = process.wait(EXIT_GRACE)
            return f"signal {-status}" if status < 0 else f"exit status {status}"
        process.kill()
    return "stuck in the kernel"
