"""One camera's thread: decode, clean, correct, and hand the result to each sink."""

import logging
import re
import statistics
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame, prepared
from cluie_ros.base.mask import Mask
from cluie_ros.correction.grid import Correction
from cluie_ros.io.messages import Decoded, Decoder, EncodedFrame, header_of, is_packet
from cluie_ros.io.messages.packets import PacketStream
from cluie_ros.stream.cleaner import Cleaner
from cluie_ros.stream.result import Filtered, FrameResult, Sink
from cluie_ros.stream.scheduler import InferenceScheduler
from cluie_ros.stream.stats import FrameStats
from cluie_ros.stream.status import Activity, CameraStatus, InputStatus

log = logging.getLogger(__name__)

PACKET_QUEUE = 256
BACKLOG_S = 0.5
WARNING_INTERVAL_S = 10.0  # between warnings of one cause


class _Arrival(NamedTuple):
    message: Any  # an EncodedFrame, or a message that holds one whole image
    at: float


class CameraPipeline:
    """A newer image replaces one that is still waiting; video packets all wait their turn.

    With `always_decode`, a new viewer need not wait for a key frame.
    """

    def __init__(
        self,
        name: str,
        scheduler: InferenceScheduler,
        sinks: Sequence[Sink],
        decoder: Decoder,
        eye: int = 0,
        always_decode: bool = False,
    ) -> None:
        self.name = name
        self.active = True
        self._scheduler = scheduler
        self._sinks = tuple(sinks)
        self._decoder = decoder
        self._eye = eye
        self._always_decode = always_decode
        self._mask: Mask | None = None
        self._stats = FrameStats()
        self._cleaner = Cleaner()
        self._packets = PacketStream()
        self._frame_seconds = 0.0  # that one usually takes
        self._inbox: deque[_Arrival] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._warned_at: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    def set_mask(self, mask: Mask | None) -> None:
        self._mask = mask

    def put(self, message: Any) -> None:
        """An EncodedFrame, or a camera's message."""
        self._stats.arrive(header_of(message).seconds)
        if is_packet(message):
            message = self._packets.of_message(message)
        with self._changed:
            while len(self._inbox) >= (PACKET_QUEUE if isinstance(message, EncodedFrame) else 1):
                self._inbox.popleft()
                self._stats.dropped.add()
            self._inbox.append(_Arrival(message, time.monotonic()))
            self._changed.notify()

    def put_info(self, stamp: float) -> None:
        """A CameraInfo's, by which frames that are lost in transport are told."""
        self._stats.infos.add(stamp)

    def one_map(self) -> Correction | None:
        return self._scheduler.one_map()

    def listened_to(self) -> bool:
        return self.active and any(sink.listening() for sink in self._sinks)

    def silence(self) -> float:
        return self._stats.received.silence()

    def status(self) -> CameraStatus:
        received, correction = self._stats.status(), self._scheduler.status()
        return CameraStatus(
            activity=self._hindrance(received) or correction.activity,
            input=received,
            correction=correction,
            output_rate=self._stats.published.rate(),
            published=self._stats.published.total,
            latency=statistics.median(self._stats.published.values(received.silence_limit) or [0.0]),
            cleaning_notice=self._cleaner.notice,
            lost_colour=self._decoder.lost_colour,
            guessed_bit_depth=self._decoder.depth.guess,
        )

    def _hindrance(self, received: InputStatus) -> Activity | None:
        """Why no frame is coming out, if none is."""
        if not self.active:
            return Activity.INACTIVE
        if not self.listened_to():
            return Activity.UNHEARD
        if received.silent:
            return Activity.NO_FRAMES
        if self._decoder.awaits_key_frame:
            return Activity.NO_KEY_FRAME
        return (
            Activity.NO_FRAMES if received.fault and self._stats.published.silence() > received.silence_limit else None
        )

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
                arrivals = list(self._inbox)
                self._inbox.clear()
            started = time.monotonic()
            try:
                self._handle(arrivals)
                self._frame_seconds += 0.1 * (time.monotonic() - started - self._frame_seconds)
            except Exception as error:  # whatever it was, the next frame gets its chance
                self._complain("frame skipped", error)

    def _handle(self, arrivals: list[_Arrival]) -> None:
        if not (self._always_decode or self.listened_to()):
            self._decoder.flush()
            return
        newest = self._decode(self._caught_up(arrivals))
        sinks = [sink for sink in self._sinks if sink.wanted()]
        if not (newest and sinks and self.active):
            return
        frame, filtered = self._corrected(prepared(newest.frame(), self._mask), newest.header.seconds)
        result = FrameResult(frame, newest.header, *filtered, self._decoder.aspect, arrivals[-1].at)
        for sink in sinks:
            try:
                sink.publish(result)
            except Exception as error:  # the other sinks still get it
                self._complain("frame skipped", error)
        self._stats.published.add(time.monotonic() - result.arrived_at)
        self._scheduler.offer(frame, self._eye)

    def _caught_up(self, arrivals: list[_Arrival]) -> list[_Arrival]:
        """Where decoding alone is too slow, only skipping to a key frame catches up."""
        overflowed = len(arrivals) >= PACKET_QUEUE
        if time.monotonic() - arrivals[0].at <= BACKLOG_S and not overflowed:
            return arrivals
        keys = [n for n, (message, _) in enumerate(arrivals) if isinstance(message, EncodedFrame) and message.key]
        skipped = max(keys, default=0)
        for _ in range(skipped):
            self._stats.dropped.add()
        if skipped or overflowed:
            self._decoder.restart()
        return arrivals[skipped:]

    def _decode(self, arrivals: list[_Arrival]) -> Decoded | None:
        """All of them. Gives the newest frame."""
        newest = None
        for message, _ in arrivals:
            if isinstance(message, EncodedFrame) and message.after_outage:
                self._decoder.restart()
                newest = None
            try:
                for decoded in self._decoder.decode(message):
                    if newest:
                        self._stats.dropped.add()
                    newest = decoded
            except FrameError as error:
                self._complain("frame skipped", error)
        return newest

    def _corrected(self, frame: AnyFrame, stamp: float) -> tuple[AnyFrame, Filtered]:
        """The cleaned frame, and its correction."""
        controls = self._scheduler.controls
        try:
            if controls.snow or controls.denoise:
                self._cleaner.pace(self._frame_seconds * self._stats.received.rate(), time.monotonic())
            frame = self._cleaner.clean(frame, stamp, controls)
            return frame, self._scheduler.correct(frame, stamp, self._eye)
        except Exception as error:
            self._complain("frame passed through raw", error)
            return frame, Filtered()

    def _complain(self, outcome: str, error: Exception) -> None:
        reason = str(error) if isinstance(error, FrameError) else repr(error)
        self._stats.last_fault = f"{outcome}: {reason}"
        self._stats.bad.add()
        now = time.monotonic()
        cause = re.sub(r"'.*'|\d+", "", reason)[:60]
        self._warned_at = {known: when for known, when in self._warned_at.items() if now - when < WARNING_INTERVAL_S}
        if cause not in self._warned_at:
            self._warned_at[cause] = now
            log.warning("%s: %s", self.name, self._stats.last_fault)
