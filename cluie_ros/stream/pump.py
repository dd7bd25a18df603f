"""One camera's thread: decode, correct, publish. No ROS is imported here."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame, prepared
from cluie_ros.base.mask import Mask
from cluie_ros.correction.grid import IDENTITY, Correction
from cluie_ros.io.messages import Decoded, Decoder, Header, header_of, is_packet
from cluie_ros.stream.cleaner import Cleaner
from cluie_ros.stream.live import Live
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.stream import Treatment
from cluie_ros.stream.traffic import Traffic

log = logging.getLogger(__name__)

PACKET_QUEUE = 256
BACKLOG = 0.5  # seconds
WARNING_PAUSE = 10.0  # seconds between warnings of one cause


class Sink(Protocol):
    def heard(self) -> bool: ...
    def wanted(self) -> bool: ...
    def publish(self, frame: AnyFrame, header: Header, correction: Correction, parameters: Parameters) -> None: ...


class Pump:
    """A newer picture replaces one that is still waiting; video packets all wait their turn."""

    def __init__(
        self, topic: str, live: Live, eye: int, sink: Sink, parameters: Callable[[], Parameters], planar: bool = False
    ) -> None:
        self.traffic = Traffic()
        self.decoder = Decoder(parameters().bit_depth, planar)
        self.live, self.cleaner = live, Cleaner()
        self.mask: Mask | None = None  # in the place of the stream's, which a stereo pair shares
        self.treatment = Treatment()  # of the frame that is being published
        self.on_published: Callable[[float], None] = self.traffic.published.add  # gets the seconds in the node
        self._topic, self._eye, self._sink, self._parameters = topic, eye, sink, parameters
        self._inbox: deque[tuple[Any, float]] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._warned_at: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="pump", daemon=True)
        self._thread.start()

    def put(self, message: Any) -> None:
        self.traffic.arrive(header_of(message).seconds)
        with self._changed:
            while len(self._inbox) >= (PACKET_QUEUE if is_packet(message) else 1):
                self._inbox.popleft()
                self.traffic.dropped.add()
            self._inbox.append((message, time.monotonic()))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(0.5)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._inbox)
                if self._closed:
                    return
                messages, self._inbox = self._inbox, deque()
            started = time.monotonic()
            try:
                self._handle(messages)
                self.live.frame_seconds += 0.1 * (time.monotonic() - started - self.live.frame_seconds)
            except Exception as error:  # whatever it was, the next frame gets its chance
                self._complain("frame skipped", error)

    def _handle(self, messages: deque[tuple[Any, float]]) -> None:
        if not self._sink.heard():
            self.decoder.flush()
            return
        if time.monotonic() - messages[0][1] > BACKLOG:  # decoding alone is too slow, so only a key frame catches up
            keys = [number for number, (message, _) in enumerate(messages) if getattr(message, "key", False)]
            for _ in range(max(keys, default=0)):
                messages.popleft()
                self.traffic.dropped.add()
        newest: Decoded | None = None
        for message, _ in messages:
            try:
                for decoded in self.decoder.decode(message):
                    if newest:
                        self.traffic.dropped.add()
                    newest = decoded
            except FrameError as error:
                self._complain("frame skipped", error)
        if newest and self._sink.wanted():
            frame = prepared(newest.frame(), self.mask or self.live.mask)
            try:
                frame = self._cleaned(frame, newest.header.seconds)
                correction = self.live.correction(frame, newest.header.seconds, self._eye)
                self.treatment = self.live.treatments[self._eye]
            except Exception as error:
                self._complain("frame passed through raw", error)
                correction, self.treatment = IDENTITY, Treatment()
            self._sink.publish(frame, newest.header, correction, self._parameters())
            self.on_published(time.monotonic() - messages[-1][1])
            self.live.offer(frame, self._eye)

    def _cleaned(self, frame: AnyFrame, stamp: float) -> AnyFrame:
        controls = self.live.controls
        if controls.snow or controls.denoise:
            self.cleaner.pace(self.live.frame_seconds * self.traffic.received.rate(), time.monotonic())
        return self.cleaner.clean(frame, stamp, controls)

    def _complain(self, outcome: str, error: Exception) -> None:
        reason = str(error) if isinstance(error, FrameError) else repr(error)
        self.traffic.bad.add()
        self.traffic.last_fault = f"{outcome}: {reason}"
        cause, now = re.sub(r"'.*'|\d+", "", reason)[:60], time.monotonic()
        self._warned_at = {known: when for known, when in self._warned_at.items() if now - when < WARNING_PAUSE}
        if cause not in self._warned_at:
            self._warned_at[cause] = now
            log.warning("%s: %s", self._topic, self.traffic.last_fault)
