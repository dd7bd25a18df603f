"""Encodes on a thread of its own, so that the next frame is decoded, or published, meanwhile."""

import logging
import time
from collections.abc import Callable

from cluie_ros.base.mailbox import Mailbox
from cluie_ros.pilot.encoder import H264Encoder
from cluie_ros.stream.result import FrameResult, Sink

log = logging.getLogger(__name__)


class EncoderThread(Sink):
    """A newer frame replaces one that is still waiting."""

    def __init__(self, encoder: H264Encoder, wanted: Callable[[], bool]) -> None:
        self._encoder = encoder
        self._wanted = wanted
        self._fault = ""
        self._inbox = Mailbox("encoder", self._encode)

    def wanted(self) -> bool:
        return self._wanted()

    def publish(self, result: FrameResult) -> None:
        self._inbox.put(result, room=1)

    def _encode(self, results: list[FrameResult]) -> None:
        started = time.monotonic()
        try:
            self._encoder.send(results[-1])
        except Exception as error:  # whatever it was, the next frame gets its chance
            if repr(error) != self._fault:
                self._fault = repr(error)
                log.warning("a frame could not be sent: %s", self._fault)
        self.seconds += 0.1 * (time.monotonic() - started - self.seconds)

    def close(self) -> None:
        self._inbox.close()
