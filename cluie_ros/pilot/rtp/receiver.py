"""From packets as they arrive to frames, with the gaps between them."""

import math
from typing import NamedTuple

from cluie_ros.pilot.rtp.depacketizer import AccessUnit, Depacketizer
from cluie_ros.pilot.rtp.jitter_buffer import SENDER_TIMEOUT_S, JitterBuffer
from cluie_ros.pilot.rtp.packet import CLOCK_RATE, RtpPacket, ahead


class ReceivedFrame(NamedTuple):
    codec: str
    seconds: float  # by the camera's clock
    data: bytes
    whole: bool
    arrived_at: float
    lost_before: int  # packets, since the frame before
    restarts: bool  # whether it is the first of a new sender or a new numbering
    camera: int  # changes when another camera takes over


class Receiver:
    """A jitter buffer and a depacketizer, with what a decoder must know of the gaps between their frames."""

    def __init__(self) -> None:
        self._buffer = JitterBuffer()
        self._depacketizer = Depacketizer()
        self._taken_at = -math.inf
        self._ticks = 0  # the timestamp, which would wrap round in 13 hours
        self._counted_lost = 0
        self._restarted = False

    @property
    def lost(self) -> int:
        return self._buffer.lost

    @property
    def camera(self) -> int:
        return self._buffer.switches

    def rivalled(self, now: float) -> bool:
        return self._buffer.rivalled(now)

    def silence(self, now: float) -> float:
        return now - self._taken_at

    def receive(self, packet: RtpPacket | None, now: float) -> list[ReceivedFrame]:
        """Call it with None too, when nothing has come for a moment."""
        frames, restarts, camera = [], self._buffer.restarts, self.camera
        if packet:
            self._buffer.put(packet._replace(arrived_at=now), now)
        if self._buffer.restarts != restarts:
            frames += [self._frame(unit, camera) for unit in self._depacketizer.flush()]
            self._restarted = True
        for each in self._buffer.take(now):
            self._taken_at = now
            frames += [self._frame(unit, self.camera) for unit in self._depacketizer.add(each)]
        if self.silence(now) > SENDER_TIMEOUT_S:
            frames += [self._frame(unit, self.camera) for unit in self._depacketizer.flush()]
        return frames

    def _frame(self, unit: AccessUnit, camera: int) -> ReceivedFrame:
        self._ticks += ahead(unit.timestamp, self._ticks, 32)
        lost_before = self.lost - self._counted_lost
        content = unit.codec, self._ticks / CLOCK_RATE, unit.data, unit.whole, unit.arrived_at
        frame = ReceivedFrame(*content, lost_before, self._restarted, camera)
        if unit.whole:  # or what it lacks may have taken whole frames after it too
            self._counted_lost = self.lost
        self._restarted = False
        return frame
