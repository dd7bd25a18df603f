"""RTP datagrams to whole frames of H.264 or H.265 (RFC 3550, 6184 and 7798).

FFmpeg's own reader needs to be told the codec, takes the next port too, and holds each frame until the next begins.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cluie_ros.io.messages import nal

HEADER = struct.Struct(">BBHII")
CLOCK_RATE = 90_000
PATIENCE = 0.03  # seconds for which later packets wait for one that is missing
WINDOW = 1000  # sequence numbers, either way, within which a packet belongs to the stream
PROBATION, SILENCE = 3, 0.25  # packets that make a new sender, once the old one has been so long silent
RIVAL_SILENCE = 5.0  # the same, for a camera that was sending beside the old one
MAX_CANDIDATES, MAX_CANDIDATE_PACKETS = 16, 512
MAX_FRAME_BYTES = 16 << 20
AGGREGATE, FRAGMENT, UNIT_HEADER = {"h264": 24, "hevc": 48}, {"h264": 28, "hevc": 49}, {"h264": 1, "hevc": 2}

_STATIC_TYPES = 35  # payload types below this are assigned to other codecs, most of them sound
_PROOF = 2  # frames whose only marker is on their last packet, after which a marker ends a frame at once

_Sender = tuple[int, int]  # its SSRC and its payload type


class _Fields(NamedTuple):
    ssrc: int
    sequence_number: int
    timestamp: int
    marker: bool
    payload: bytes


class RtpPacket(_Fields):
    payload_type = 96

    # The fields' names in earlier releases.
    sender, number, last = (property(lambda self, place=place: self[place]) for place in (0, 1, 3))  # type: ignore[misc]


def _released_packet(sender: int, number: int, timestamp: int, last: bool, payload: bytes) -> RtpPacket:
    return RtpPacket(sender, number, timestamp, last, payload)


class AccessUnit(NamedTuple):
    codec: str
    timestamp: int
    data: bytes  # with start codes


def parse(datagram: bytes) -> RtpPacket | None:
    """None for RTCP, and for most of what is not RTP at all."""
    if len(datagram) < HEADER.size + 2:
        return None
    flags, kind, sequence_number, timestamp, ssrc = HEADER.unpack_from(datagram)
    if flags >> 6 != 2 or 72 <= kind & 0x7F <= 79:
        return None
    first = HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:
        first += 4 + 4 * int.from_bytes(datagram[first + 2 : first + 4], "big")
    payload = datagram[first : max(0, len(datagram) - (datagram[-1] if flags & 0x20 else 0))]
    packet = RtpPacket(ssrc, sequence_number, timestamp, bool(kind >> 7), payload.removeprefix(nal.START))
    packet.payload_type = kind & 0x7F
    return packet if len(packet.payload) > 1 else None


def _ahead(number: int, of: int, bits: int = 16) -> int:
    half = 1 << bits - 1
    return (number - of + half) % (2 * half) - half


def _beginnings(codec: str, payload: bytes) -> list[bytes]:
    """The units that begin in a payload, as far as it holds them."""
    size, kind = UNIT_HEADER[codec], nal.unit_type(codec, payload[0])
    if kind == AGGREGATE[codec]:
        return nal.prefixed_units(payload[size:], 2) or []
    if kind == FRAGMENT[codec] and len(payload) > size and payload[size] & 0x80:
        first = payload[0] & 0xE0 | payload[1] & 0x1F if codec == "h264" else payload[0] & 0x81 | payload[2] << 1 & 0x7E
        return [bytes([first]) + payload[1:size] + payload[size + 1 :]]
    return [payload] if kind < AGGREGATE[codec] else []


def _codec_of(payload: bytes) -> str | None:
    """Only a sequence parameter set tells."""
    found = (codec for codec in AGGREGATE for unit in _beginnings(codec, payload) if nal.is_sequence_set(codec, unit))
    return next(found, None)


@dataclass
class _Candidate:
    """A sender that isn't the one followed, or is that one with numbers that don't follow on."""

    since: float
    heard_at: float = -math.inf
    packets: dict[int, RtpPacket] = field(default_factory=dict)
    entry: RtpPacket | None = None  # its latest sequence parameter set
    camera: bool = False  # whether it has ever sent one

    def add(self, packet: RtpPacket, now: float) -> None:
        if now - self.heard_at > RIVAL_SILENCE:
            self.since, self.packets = now, {}
        self.heard_at, self.packets[packet.sequence_number] = now, packet
        if packet.payload_type >= _STATIC_TYPES and _codec_of(packet.payload):
            self.entry, self.camera = packet, True
        if len(self.packets) > MAX_CANDIDATE_PACKETS:
            del self.packets[next(iter(self.packets))]
        if self.entry and self.entry.sequence_number not in self.packets:
            self.entry = None


class JitterBuffer:
    """Puts one camera's packets in order, drops doubles, and follows a camera that restarts.

    Only a sender of H.264's or H.265's parameter sets counts as a camera, so sound or noise never takes over.
    """

    def __init__(self) -> None:
        self.lost = 0
        self.switches = 0  # to a camera that was sending beside the one followed, and back
        self._sender: _Sender | None = None
        self._displaced: _Sender | None = None  # a camera that is taken back as soon as it returns
        self._next = self._timestamp = 0
        self._heard_at = -math.inf
        self._early: dict[int, tuple[RtpPacket, float]] = {}
        self._candidates: dict[_Sender, _Candidate] = {}

    def rivalled(self, now: float) -> bool:
        """Whether a second camera is sending to the same port."""
        others = (each for sender, each in self._candidates.items() if sender != self._sender)
        return any(each.camera and self._is_rival(each) and now - each.heard_at < 1 for each in others)

    def _is_rival(self, candidate: _Candidate) -> bool:
        return self._heard_at - candidate.since > SILENCE

    def put(self, packet: RtpPacket, now: float) -> None:
        sender = packet.ssrc, packet.payload_type
        if sender == self._sender and 0 <= _ahead(packet.sequence_number, self._next) < WINDOW:
            self._early.setdefault(packet.sequence_number, (packet, now))
            self._heard_at, self._timestamp = now, packet.timestamp
            self._candidates.pop(sender, None)
            return
        # A double, noise, or a new beginning, which may use the old SSRC and numbers.
        candidates = self._candidates
        if sender not in candidates and len(candidates) >= MAX_CANDIDATES:
            del candidates[
                min(candidates, key=lambda s: (now - candidates[s].heard_at < 1) * len(candidates[s].packets))
            ]
        candidate = candidates.setdefault(sender, _Candidate(now))
        candidate.add(packet, now)
        rival = sender != self._sender and self._is_rival(candidate)
        silence = 0 if sender == self._displaced else RIVAL_SILENCE if rival else SILENCE
        if now - self._heard_at >= silence and (run := self._run_of(sender, candidate, packet)):
            self.switches += rival or sender == self._displaced
            self._displaced = self._sender if rival and sender != self._displaced else None
            self._follow(sender, run, now)

    def _run_of(self, sender: _Sender, candidate: _Candidate, latest: RtpPacket) -> list[RtpPacket]:
        """The packets to go on from, in order, if there are enough."""
        if sender != self._sender and not candidate.entry:
            return []
        places = {_ahead(number, latest.sequence_number): each for number, each in candidate.packets.items()}
        run = [places[place] for place in sorted(places) if abs(place) < WINDOW // 2]
        if sender != self._sender and candidate.entry:
            stamps = [each.timestamp for each in run]
            run = run[stamps.index(candidate.entry.timestamp) :] if candidate.entry in run else []
        return run if len(run) >= PROBATION else []

    def _follow(self, sender: _Sender, run: list[RtpPacket], now: float) -> None:
        passed = _ahead(run[-1].timestamp, self._timestamp, 32) / CLOCK_RATE
        if sender == self._sender and passed > 0 and abs(passed - (now - self._heard_at)) < 1:  # a long dropout
            self.lost += (run[0].sequence_number - self._next) % 0x10000
        self._sender, self._heard_at, self._next = sender, now, run[0].sequence_number
        self._early = {each.sequence_number: (each, now) for each in run}
        del self._candidates[sender]
        for other in self._candidates.values():  # those that were there first are no restart of this one
            other.since = min(other.since, now - 2 * SILENCE)

    def take(self, now: float) -> Iterator[RtpPacket]:
        """Those whose turn has come."""
        while self._early:
            if self._next not in self._early:
                if now - next(iter(self._early.values()))[1] < PATIENCE and len(self._early) < WINDOW // 2:
                    return
                skipped = min(_ahead(number, self._next) for number in self._early)
                self.lost, self._next = self.lost + skipped, (self._next + skipped) % 0x10000
            yield self._early.pop(self._next)[0]
            self._next = (self._next + 1) % 0x10000


def _units(codec: str, packets: list[RtpPacket]) -> Iterator[bytes]:
    """A unit that lacks a fragment is cut there, and the decoder conceals the rest."""
    size, pieces, expected = UNIT_HEADER[codec], list[bytes](), -1
    for _, sequence_number, _, _, payload in packets:
        if units := _beginnings(codec, payload):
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
        self._before = b""  # parameter sets that came with no picture
        self._proof = 0.0
        self._marked: int | None = None  # the timestamp of a marker that has yet to prove true or false

    def add(self, packet: RtpPacket) -> Iterator[AccessUnit]:
        if packet.ssrc != self._ssrc:
            yield from self.flush()
            self.codec, self._ssrc, self._before, self._proof, self._marked = None, packet.ssrc, b"", 0, None
        if (codec := _codec_of(packet.payload) or self.codec) != self.codec and self._sliced:
            yield from self.flush()
        self.codec = codec
        units = _beginnings(codec, packet.payload) if codec else []
        slices = [unit for unit in units if codec and nal.is_slice(codec, unit)]
        opens = bool(codec and slices and nal.is_first_slice(codec, slices[0]))
        if self._marked is not None and (slices or packet.timestamp != self._marked):
            self._proof += 1 if opens or packet.timestamp != self._marked else -math.inf
            self._marked = None
        if self._packets and packet.timestamp != self._packets[0].timestamp:
            yield from self.flush()
        elif opens and self._sliced:  # what came after the last slice is the new frame's
            self._packets, following = self._packets[: self._sliced], self._packets[self._sliced :]
            yield from self.flush()
            self._packets = following
        within = bool(slices or (self._sliced and self._sliced == len(self._packets) and not units))
        self._packets.append(packet)
        self._bytes += len(packet.payload) + HEADER.size
        self._sliced = len(self._packets) if within else self._sliced
        if ended := packet.marker and self._sliced:
            self._marked = packet.timestamp
        if (ended and self._proof >= _PROOF) or self._bytes > MAX_FRAME_BYTES:
            yield from self.flush()

    def flush(self) -> Iterator[AccessUnit]:
        """The frame in hand. Call it when the sender falls silent."""
        packets, sliced, self._packets, self._bytes, self._sliced = self._packets, self._sliced, [], 0, 0
        if not (self.codec and packets):
            return
        data, self._before = self._before + nal.annex_b(_units(self.codec, packets)), b""
        if sliced or any(nal.is_slice(self.codec, unit) for unit in nal.units(data)):
            yield AccessUnit(self.codec, packets[0].timestamp, data)
        elif len(data) < MAX_FRAME_BYTES:
            self._before = data
