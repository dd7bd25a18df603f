"""RTP datagrams to whole frames of H.264 or H.265 (RFC 3550, 6184 and 7798).

FFmpeg's own reader needs to be told the codec, takes the next port too, and holds each frame until the next begins.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from cluie_ros.io.messages import nal

HEADER = struct.Struct(">BBHII")
CLOCK_RATE = 90_000
PATIENCE = 0.03  # seconds for which later packets wait for one that is missing
WINDOW = 1000  # sequence numbers, either way, within which a packet belongs to the stream
PROBATION, SILENCE = 3, 0.25  # packets in a row that make a new sender, once the old one has been so long silent
MAX_CANDIDATES, MAX_CANDIDATE_PACKETS = 16, 512
MAX_FRAME_BYTES = 16 << 20
AGGREGATE, FRAGMENT, UNIT_HEADER = {"h264": 24, "hevc": 48}, {"h264": 28, "hevc": 49}, {"h264": 1, "hevc": 2}


class Packet(NamedTuple):
    sender: int
    number: int
    timestamp: int
    last: bool  # of its frame
    payload: bytes


class AccessUnit(NamedTuple):
    codec: str
    timestamp: int
    data: bytes  # with start codes


def parse(datagram: bytes) -> Packet | None:
    """None for RTCP, and for most of what is not RTP at all."""
    if len(datagram) < HEADER.size + 2:
        return None
    flags, kind, number, timestamp, sender = HEADER.unpack_from(datagram)
    if flags >> 6 != 2 or 72 <= kind & 0x7F <= 79:
        return None
    first = HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:
        first += 4 + 4 * int.from_bytes(datagram[first + 2 : first + 4], "big")
    payload = datagram[first : max(0, len(datagram) - (datagram[-1] if flags & 0x20 else 0))]
    return Packet(sender, number, timestamp, bool(kind >> 7), payload) if len(payload) > 1 else None


def _ahead(number: int, of: int) -> int:
    return (number - of + 0x8000) % 0x10000 - 0x8000


class Sequencer:
    """Puts one sender's packets in order, drops doubles, and follows a camera that restarts."""

    def __init__(self) -> None:
        self.lost = 0
        self._sender: int | None = None
        self._next = 0
        self._heard_at = -SILENCE
        self._early: dict[int, tuple[Packet, float]] = {}
        self._candidates: dict[int, list[Packet]] = {}

    def put(self, packet: Packet, now: float) -> None:
        ahead = _ahead(packet.number, self._next)
        if packet.sender == self._sender and 0 <= ahead < WINDOW:
            self._early.setdefault(packet.number, (packet, now))
            self._heard_at = now
            self._candidates.pop(packet.sender, None)
        else:  # a double, noise, or a new beginning, which may use the old name and numbers
            self._consider(packet, now)

    def _consider(self, packet: Packet, now: float) -> None:
        run = self._candidates.pop(packet.sender, [])
        follows = run and 0 < abs(_ahead(packet.number, run[-1].number)) <= PROBATION
        run = [*run[-MAX_CANDIDATE_PACKETS:], packet] if follows else [packet]
        if len(run) >= PROBATION and now - self._heard_at >= SILENCE:
            self._sender, self._heard_at = packet.sender, now
            self._next = min((each.number for each in run), key=lambda number: _ahead(number, packet.number))
            self._early = {each.number: (each, now) for each in run}
            return
        self._candidates[packet.sender] = run
        if len(self._candidates) > MAX_CANDIDATES:
            del self._candidates[min(self._candidates, key=lambda sender: len(self._candidates[sender]))]

    def take(self, now: float) -> Iterator[Packet]:
        """Those whose turn has come."""
        while self._early:
            if self._next not in self._early:
                if now - next(iter(self._early.values()))[1] < PATIENCE:
                    return
                skipped = min(_ahead(number, self._next) for number in self._early)
                self.lost, self._next = self.lost + skipped, (self._next + skipped) % 0x10000
            yield self._early.pop(self._next)[0]
            self._next = (self._next + 1) % 0x10000


def _codec_of(payload: bytes) -> str | None:
    """Only parameter sets tell. The first bytes of either codec's are of no use in the other."""
    if payload[0] & 0x9F == 7 or (payload[0] & 0x9F == 24 and _holds(payload[1:], "h264", 7)):
        return "h264"
    if payload[:2] == b"\x42\x01" or (payload[:2] == b"\x60\x01" and _holds(payload[2:], "hevc", 33)):
        return "hevc"
    return None


def _holds(aggregate: bytes, codec: str, wanted: int) -> bool:
    return any(nal.unit_type(codec, unit[0]) == wanted for unit in nal.prefixed_units(aggregate, 2) or ())


def _units(codec: str, packets: list[Packet]) -> Iterator[bytes]:
    """A unit that lacks a fragment is cut there, and the decoder conceals the rest."""
    size, pieces, expected = UNIT_HEADER[codec], list[bytes](), -1
    for _, number, _, _, payload in packets:
        kind = nal.unit_type(codec, payload[0])
        fragment = kind == FRAGMENT[codec] and len(payload) > size
        if fragment and not payload[size] & 0x80:
            if number == expected:
                pieces.append(payload[size + 1 :])
                expected = (number + 1) % 0x10000
            continue
        if pieces:
            yield b"".join(pieces)
        pieces, expected = [], -1
        if fragment:
            first = (
                payload[0] & 0xE0 | payload[1] & 0x1F if codec == "h264" else payload[0] & 0x81 | payload[2] << 1 & 0x7E
            )
            pieces, expected = [bytes([first]), payload[1:size], payload[size + 1 :]], (number + 1) % 0x10000
        elif kind == AGGREGATE[codec]:
            yield from nal.prefixed_units(payload[size:], 2) or ()
        elif kind < AGGREGATE[codec]:
            yield payload
    if pieces:
        yield b"".join(pieces)


class Assembler:
    """Gathers packets that are in order into frames. It gives none until parameter sets have named the codec."""

    def __init__(self) -> None:
        self.codec: str | None = None
        self._packets: list[Packet] = []
        self._bytes = 0
        self._sender: int | None = None
        self._before = b""  # parameter sets that came with no picture

    def add(self, packet: Packet) -> Iterator[AccessUnit]:
        if self._packets and (packet.timestamp, packet.sender) != (self._packets[0].timestamp, self._sender):
            yield from self._finish()  # its last packet was lost
        if packet.sender != self._sender:
            self.codec, self._sender = None, packet.sender
        self._packets.append(packet)
        self._bytes += len(packet.payload) + HEADER.size
        if packet.last or self._bytes > MAX_FRAME_BYTES:
            yield from self._finish()

    def _finish(self) -> Iterator[AccessUnit]:
        packets, self._packets, self._bytes = self._packets, [], 0
        self.codec = next(filter(None, (_codec_of(each.payload) for each in packets[:8])), self.codec)
        if not self.codec:
            return
        units = list(_units(self.codec, packets))
        data, self._before = self._before + nal.annex_b(units), b""
        if any(nal.unit_type(self.codec, unit[0]) < (6 if self.codec == "h264" else 32) for unit in units):
            yield AccessUnit(self.codec, packets[0].timestamp, data)
        elif len(data) < MAX_FRAME_BYTES:
            self._before = data
