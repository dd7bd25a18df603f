"""Gathers packets into frames."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from cluie_ros.io.messages import nal
from cluie_ros.pilot.rtp.packet import FRAGMENT, HEADER, UNIT_HEADER, RtpPacket, beginnings, codec_of

MAX_FRAME_BYTES = 16 << 20
_PROOF = 2  # frames whose only marker is on their last packet, after which a marker ends a frame at once


class AccessUnit(NamedTuple):
    codec: str
    timestamp: int
    data: bytes  # with start codes
    whole: bool  # whether none of its packets is missing
    arrived_at: float  # when its first packet did


def _units(codec: str, packets: list[RtpPacket]) -> Iterator[bytes]:
    """A unit that lacks a fragment is cut there, and the decoder conceals the rest."""
    size, pieces, expected = UNIT_HEADER[codec], list[bytes](), -1
    for packet in packets:
        sequence_number, payload = packet.sequence_number, packet.payload
        if units := beginnings(codec, payload):
            if pieces:
                yield b"".join(pieces)
            yield from units[:-1]
            pieces, expected = units[-1:], sequence_number
        if nal.unit_type(codec, payload[0]) != FRAGMENT[codec] or sequence_number != expected:
            expected = -1
            continue
        if not units:
            pieces.append(payload[size + 1 :])
        expected = (sequence_number + 1) % 0x10000
    if pieces:
        yield b"".join(pieces)


def _is_whole(packets: list[RtpPacket], following: RtpPacket | None) -> bool:
    """Its end is known by the marker bit, or by the next frame's first packet."""
    run = packets if packets[-1].marker or not following else [*packets, following]
    has_no_gap = (run[-1].sequence_number - run[0].sequence_number) % 0x10000 == len(run) - 1
    return has_no_gap and (packets[-1].marker or following is not None)


class Depacketizer:
    """Gathers packets that are in order into frames. It gives none until parameter sets have named the codec.

    Some senders set the marker after every slice, or never, and some never move the timestamp. So a frame ends where
    the next begins, unless this sender's markers have proved true.
    """

    def __init__(self) -> None:
        self.codec: str | None = None
        self._packets: list[RtpPacket] = []
        self._bytes = 0
        self._sliced = 0  # how many of them there are, up to the end of their last slice
        self._ssrc: int | None = None
        self._before = b""  # parameter sets that came with no image
        self._padding = 0  # packets that held nothing else, and so leave no gap between fragments
        self._proof = 0.0
        self._marked: int | None = None  # the timestamp of a marker that has yet to prove true or false

    def add(self, packet: RtpPacket) -> Iterator[AccessUnit]:
        if not packet.payload:
            self._padding += 1
            return
        packet = packet._replace(sequence_number=(packet.sequence_number - self._padding) % 0x10000)
        if packet.ssrc != self._ssrc:
            yield from self.flush()
            self._meet(packet.ssrc)
        codec = codec_of(packet.payload) or self.codec
        if codec != self.codec and self._sliced:
            yield from self.flush()
        self.codec = codec

        units = beginnings(codec, packet.payload) if codec else []
        slices = [unit for unit in units if codec and nal.is_slice(codec, unit)]
        opens_frame = bool(codec and slices and nal.is_first_slice(codec, slices[0]))
        self._judge_marker(packet, bool(slices), opens_frame)
        if self._packets and packet.timestamp != self._packets[0].timestamp:
            yield from self.flush(packet)
        elif opens_frame and self._sliced:  # what came after the last slice is the new frame's
            following = self._packets[self._sliced :]
            del self._packets[self._sliced :]
            yield from self.flush(following[0] if following else packet)
            self._packets = following

        continues_slice = not units and 0 < self._sliced == len(self._packets)
        self._packets.append(packet)
        self._bytes += len(packet.payload) + HEADER.size
        if slices or continues_slice:
            self._sliced = len(self._packets)
        claims_end = packet.marker and self._sliced
        if claims_end:
            self._marked = packet.timestamp
        if (claims_end and self._proof >= _PROOF) or self._bytes > MAX_FRAME_BYTES:
            yield from self.flush()

    def _meet(self, ssrc: int) -> None:
        self._ssrc = ssrc
        self.codec = self._marked = None
        self._before = b""
        self._proof = 0

    def _judge_marker(self, packet: RtpPacket, has_slice: bool, opens_frame: bool) -> None:
        """One that is followed by more of its own frame is false, and then this sender's are never trusted."""
        if self._marked is None:
            return
        if opens_frame or packet.timestamp != self._marked:
            self._proof += 1
            self._marked = None
        elif has_slice:
            self._proof = -math.inf
            self._marked = None

    def flush(self, following: RtpPacket | None = None) -> Iterator[AccessUnit]:
        """The frame in hand, given the packet after it if one has come. Call it when the sender falls silent."""
        packets, sliced = self._packets, self._sliced
        self._packets = []
        self._bytes = self._sliced = 0
        if not (self.codec and packets):
            return
        data = self._before + nal.annex_b(_units(self.codec, packets))
        self._before = b""
        if sliced or any(nal.is_slice(self.codec, unit) for unit in nal.units(data)):
            yield AccessUnit(
                self.codec, packets[0].timestamp, data, _is_whole(packets, following), packets[0].arrived_at
            )
        elif len(data) < MAX_FRAME_BYTES:
            self._before = data
