"""Makes one camera's video packets into EncodedFrames, whichever way they came."""

import dataclasses
import statistics
import time
from collections import deque
from typing import NamedTuple

from cluie_ros.io.messages import nal
from cluie_ros.io.messages.clock import CameraClock
from cluie_ros.io.messages.frames import EncodedFrame, Header, VideoPacket
from cluie_ros.io.messages.video import CODECS, codec_of

OUTAGE_S = 0.4  # of missing video, after which the last frame no longer shows where the vehicle is
OUTAGE_FRAMES = 3.5  # likewise, for a slow camera
CLOCK_STEP_S = 0.1  # by which the wall clock moves against the steady one when it is set


class Arrival(NamedTuple):
    """What a source knows of how a frame came."""

    at: float | None = None  # the earliest that its first byte may have, by the steady clock; None is now
    whole: bool = True
    after_loss: bool | None = None  # whether anything is missing before it; None where only its time can tell


JUST_NOW = Arrival()


class PacketStream:
    """It times them, marks key frames and outages, and gives every key frame its parameter sets."""

    def __init__(self, is_file: bool = False) -> None:
        self._is_file = is_file
        self._clock = CameraClock(trusted=is_file)
        self._wall_offset = time.time() - time.monotonic()
        self._parameter_sets: dict[int, list[bytes]] = {}  # the latest of each type
        self._latest_pts: float | None = None
        self._begun_at = self._ended_at = 0.0  # the arrival of the latest frame
        self._intervals: deque[float] = deque(maxlen=9)

    def of_message(self, packet: VideoPacket) -> EncodedFrame:
        """It keeps its header."""
        codec = codec_of(packet.format)
        data = nal.with_start_codes(bytes(packet.data)) if codec else bytes(packet.data)
        frame = self.frame(codec or packet.format, data, packet.header.seconds)
        return dataclasses.replace(frame, header=packet.header)

    def frame(
        self, codec: str, data: bytes, seconds: float | None, key: bool = False, arrival: Arrival = JUST_NOW
    ) -> EncodedFrame:
        """`seconds` is by the camera's clock."""
        now, whole = time.monotonic(), arrival.whole
        pts = self._clock.place(seconds, now)
        follows_a_gap = self._follows_a_gap(pts, now, now if arrival.at is None else arrival.at)
        after_outage = follows_a_gap and arrival.after_loss is not False and not self._is_file
        if codec in CODECS:
            kinds = nal.unit_types(codec, data)
            # Under intra refresh, parameter sets mark where to join.
            key = key or bool(kinds & {*nal.KEY_SLICES[codec], nal.PARAMETER_SETS[codec][0]})
            whole = whole and nal.has_its_beginning(codec, data)
            if key:
                data = self.with_parameter_sets(codec, data)
        how = whole, bool(arrival.after_loss), arrival.at
        return EncodedFrame(self._header(pts, now), codec, data, pts, key, after_outage, *how)

    def _header(self, pts: float, now: float) -> Header:
        """The offset is kept between steps of the clock, so that stamps have the camera's own intervals."""
        offset = time.time() - now
        if abs(offset - self._wall_offset) > CLOCK_STEP_S:
            self._wall_offset = time.time() - time.monotonic()
        return Header(round((pts + self._wall_offset) * 1e9), "camera")

    def _follows_a_gap(self, pts: float, now: float, begun_at: float) -> bool:
        """Both in its arrival and in its time: after a stall, the frames that were held up follow on."""
        latest = self._latest_pts
        waited, since_the_last_began = now - self._ended_at, now - self._begun_at
        self._latest_pts = pts if latest is None else max(pts, latest)
        self._begun_at = begun_at
        self._ended_at = now
        if latest is None:
            return False
        usual = statistics.median_low(self._intervals) if self._intervals else waited
        self._intervals.append(waited)
        return min(since_the_last_began, pts - latest) > max(OUTAGE_S, OUTAGE_FRAMES * usual)

    def with_parameter_sets(self, codec: str, data: bytes) -> bytes:
        """A recording may begin at any key frame, even one that lost its own, or whose camera sent them only once."""
        units, wanted = nal.units(data), nal.PARAMETER_SETS[codec]
        found = {kind: [unit for unit in units if nal.unit_type(codec, unit[0]) == kind] for kind in wanted}
        self._parameter_sets |= {kind: sets for kind, sets in found.items() if sets}
        if all(found.values()):
            return data
        sets = [unit for kind in wanted for unit in self._parameter_sets.get(kind, [])]
        return nal.annex_b([*sets, *(unit for unit in units if unit not in sets and not nal.is_delimiter(codec, unit))])
