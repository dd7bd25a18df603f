"""Encodes on a thread of its own, so that the next frame is decoded, or published, meanwhile."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable

from cluie_ros.pilot.encoder import H264Encoder
from cluie_ros.stream.result import FrameResult, Sink

log = logging.getLogger(__name__)


class EncoderThread(Sink):
    """A newer frame replaces one that is still waiting."""

    def __init__(self, encoder: H264Encoder, wanted: Callable[[], bool]) -> None:
        self.seconds = 0.0  # that a frame usually takes
        self._encoder = encoder
        self._wanted = wanted
        self._changed = threading.Condition()
        self._waiting: FrameResult | None = None
        self._closed = False
        self._fault = ""
        self._thread = threading.Thread(target=self._run, name="encoder", daemon=True)
        self._thread.start()

    def wanted(self) -> bool:
        return self._wanted()

    def publish(self, result: FrameResult) -> None:
        with self._changed:
            self._waiting = result
            self._changed.notify()

    def _take(self) -> FrameResult | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting)
            taken = self._waiting
            self._waiting = None
            return taken

    def _run(self) -> None:
        while result := self._take():
            started = time.monotonic()
            try:
                frame = dataclasses.replace(result.frame, copies=None)  # the small copies are the camera thread's
                self._encoder.send(frame, result.correction, result.header.seconds, result.aspect)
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
