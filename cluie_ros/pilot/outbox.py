"""Encodes on a thread of its own, so that the next frame is decoded, or published, meanwhile."""

import logging
import threading
import time
from collections.abc import Callable

from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.grid import Correction

log = logging.getLogger(__name__)


class Outbox:
    """A newer frame replaces one that is still waiting."""

    def __init__(self, send: Callable[..., None]) -> None:
        self.seconds = 0.0  # that a frame usually takes
        self._send, self._changed = send, threading.Condition()
        self._waiting: tuple[object, ...] | None = None
        self._closed, self._fault = False, ""
        self._thread = threading.Thread(target=self._run, name="outbox", daemon=True)
        self._thread.start()

    def put(self, frame: AnyFrame, correction: Correction, *more: object) -> None:
        with self._changed:
            self._waiting = frame, correction, *more
            self._changed.notify()

    def _take(self) -> tuple[object, ...] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting)
            taken, self._waiting = self._waiting, None
            return taken

    def _run(self) -> None:
        while taken := self._take():
            started = time.monotonic()
            try:
                self._send(*taken)
            except Exception as error:  # whatever it was, the next frame gets its chance
                if repr(error) != self._fault:
                    self._fault = repr(error)
                    log.warning("a frame could not be sent: %s", self._fault)
            self.seconds += 0.1 * (time.monotonic() - started - self.seconds)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(0.5)
