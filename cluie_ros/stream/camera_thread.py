"""One live camera's thread: it decodes, runs the stream's stages, and hands the result to each sink."""

import dataclasses
import logging
import re
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.mailbox import Mailbox
from cluie_ros.base.mask import Mask
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.io.messages import Decoded, Decoder, EncodedFrame, FrameMeta, Message, VideoPacket
from cluie_ros.io.messages.packets import PacketStream
from cluie_ros.stream.altimeter import Altimeter
from cluie_ros.stream.result import FrameResult, Sink
from cluie_ros.stream.scheduler import InferenceScheduler
from cluie_ros.stream.stats import FrameStats
from cluie_ros.stream.status import Activity, CameraStatus, InputStatus
from cluie_ros.stream.stream import Stream

log = logging.getLogger(__name__)

PACKET_QUEUE = 256
BACKLOG_S = 0.5
LIVE_S, LIVE_INTERVALS = 1.0, 2  # for which a frame counts as the present one; and a slow camera's
REORDERED_FRAMES = 6  # intervals for which a demuxer and a decoder may hold a frame in the usual course
WARNING_INTERVAL_S = 10.0  # between warnings of one cause


class _Arrival(NamedTuple):
    message: Message
    at: float


class CameraThread:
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
        self.altimeter = Altimeter()
        self._scheduler = scheduler
        self._sinks = tuple(sinks)
        self._decoder = decoder
        self._eye = eye
        self._always_decode = always_decode
        self._stats = FrameStats()
        self._stream = Stream(lambda frame, meta: scheduler.correct(frame, meta.stamp, eye, meta.range))
        self._packets = PacketStream()
        self._frame_seconds = 0.0  # that one usually takes
        self._warned_at: dict[str, float] = {}
        self._inbox = Mailbox("camera", self._work)

    def set_mask(self, mask: Mask | None) -> None:
        self._stream.mask = mask

    def put(self, message: Message) -> None:
        self._stats.arrive(message.header.seconds)
        if isinstance(message, VideoPacket):
            message = self._packets.of_message(message)
        room = PACKET_QUEUE if isinstance(message, EncodedFrame) else 1
        for _ in range(self._inbox.put(_Arrival(message, time.monotonic()), room)):
            self._stats.dropped.add()

    def put_info(self, stamp: float) -> None:
        """A CameraInfo's, by which frames that are lost in transport are told."""
        self._stats.infos.add(stamp)

    def one_map(self) -> ColourMap | None:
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
            notice=self._scheduler.easing.notice or self._stream.cleaner.notice,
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
        self._inbox.close()

    def _work(self, arrivals: list[_Arrival]) -> None:
        started = time.monotonic()
        try:
            self._handle(arrivals)
            self._frame_seconds += 0.1 * (time.monotonic() - started - self._scheduler.waited - self._frame_seconds)
            busiest = max(self._frame_seconds, *(sink.seconds for sink in self._sinks), 0.0)
            self._scheduler.pace(busiest * self._stats.received.rate())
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
        # The one rule for every source: a frame is live only while its own bytes are recent.
        interval = self._stats.received.interval()
        if arrivals[-1].at - newest.meta.arrived_at > max(LIVE_S, REORDERED_FRAMES * interval):
            self._stats.dropped.add()
            return
        result = self._result(newest.frame(), newest.meta)
        result = dataclasses.replace(result, live_until=arrivals[-1].at + max(LIVE_S, LIVE_INTERVALS * interval))
        for sink in sinks:
            try:
                sink.publish(result)
            except Exception as error:  # the other sinks still get it
                self._complain("frame skipped", error)
        self._stats.published.add(time.monotonic() - arrivals[-1].at)
        self._scheduler.offer(result.frame, self._eye)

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
        for message, put_at in arrivals:
            arrived_at = put_at
            if isinstance(message, EncodedFrame):
                arrived_at = message.arrived_at or put_at
                newest = None if message.after_outage else newest
            try:
                for decoded in self._decoder.decode(message, FrameMeta(message.header, arrived_at)):
                    if newest:
                        self._stats.dropped.add()
                    newest = decoded
            except FrameError as error:
                self._complain("frame skipped", error)
        return newest

    def _result(self, frame: AnyFrame, meta: FrameMeta) -> FrameResult:
        if (distance := self.altimeter.metres) is not None:
            meta = dataclasses.replace(meta, range=distance)
        try:
            return self._stream.run(frame, meta, self._scheduler.controls)
        except Exception as error:
            self._complain("frame passed through raw", error)
            return FrameResult(frame, frame, meta)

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
