"""Follows one camera among the senders to a port, and puts its packets in order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from cluie_ros.pilot.rtp.packet import CLOCK_RATE, RtpPacket, ahead, codec_of

REORDER_TIMEOUT_S = 0.03  # for which later packets wait for one that is missing
WINDOW = 1000  # sequence numbers, either way, within which a packet belongs to the stream
PROBATION = 3  # packets that make a new sender
SENDER_TIMEOUT_S = 0.25  # for which the old one must have been silent
RIVAL_TIMEOUT_S = 5.0  # the same, for a camera that was sending beside the old one
MAX_CANDIDATES, MAX_CANDIDATE_PACKETS = 16, 512
_STATIC_TYPES = 35  # payload types below this are assigned to other codecs, most of them sound
_Sender = tuple[int, int]  # its SSRC and its payload type


@dataclass
class _Candidate:
    """A sender that isn't the one followed, or is that one with numbers that don't follow on."""

    since: float
    heard_at: float = -math.inf
    packets: dict[int, RtpPacket] = field(default_factory=dict)
    entry: RtpPacket | None = None  # its latest sequence parameter set
    camera: bool = False  # whether it has ever sent one

    def add(self, packet: RtpPacket, now: float) -> None:
        if now - self.heard_at > RIVAL_TIMEOUT_S:
            self.since = now
            self.packets = {}
        self.heard_at = now
        self.packets[packet.sequence_number] = packet
        if packet.payload_type >= _STATIC_TYPES and codec_of(packet.payload):
            self.entry = packet
            self.camera = True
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
        self.restarts = 0  # of the numbering, by any sender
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
        return self._heard_at - candidate.since > SENDER_TIMEOUT_S

    def put(self, packet: RtpPacket, now: float) -> None:
        sender = packet.ssrc, packet.payload_type
        if sender == self._sender and 0 <= ahead(packet.sequence_number, self._next) < WINDOW:
            self._early.setdefault(packet.sequence_number, (packet, now))
            self._heard_at = now
            self._timestamp = packet.timestamp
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
        returns = sender == self._displaced
        may_take_over = returns or now - self._heard_at >= (RIVAL_TIMEOUT_S if rival else SENDER_TIMEOUT_S)
        if may_take_over and (run := self._run_of(sender, candidate, packet)):
            if rival or returns:
                self.switches += 1
            self._displaced = self._sender if rival and not returns else None
            self._follow(sender, run, now)

    def _run_of(self, sender: _Sender, candidate: _Candidate, latest: RtpPacket) -> list[RtpPacket]:
        """The packets to go on from, in order, if there are enough."""
        if sender != self._sender and not candidate.entry:
            return []
        places = {ahead(number, latest.sequence_number): each for number, each in candidate.packets.items()}
        run = [places[place] for place in sorted(places) if abs(place) < WINDOW // 2]
        if sender != self._sender and candidate.entry:
            stamps = [each.timestamp for each in run]
            run = run[stamps.index(candidate.entry.timestamp) :] if candidate.entry in run else []
        return run if len(run) >= PROBATION else []

    def _follow(self, sender: _Sender, run: list[RtpPacket], now: float) -> None:
        passed = ahead(run[-1].timestamp, self._timestamp, 32) / CLOCK_RATE
        if sender == self._sender and passed > 0 and abs(passed - (now - self._heard_at)) < 1:  # a long dropout
            self.lost += (run[0].sequence_number - self._next) % 0x10000
        self.restarts += 1
        self._sender = sender
        self._heard_at = now
        self._next = run[0].sequence_number
        self._early = {each.sequence_number: (each, now) for each in run}
        del self._candidates[sender]
        for other in self._candidates.values():  # those that were there first are no restart of this one
            other.since = min(other.since, now - 2 * SENDER_TIMEOUT_S)

    def take(self, now: float) -> Iterator[RtpPacket]:
        """Those whose turn has come."""
        while self._early:
            if self._next not in self._early:
                if now - next(iter(self._early.values()))[1] < REORDER_TIMEOUT_S and len(self._early) < WINDOW // 2:
                    return
                skipped = min(ahead(number, self._next) for number in self._early)
                self.lost += skipped
                self._next = (self._next + skipped) % 0x10000
            yield self._early.pop(self._next)[0]
            self._next = (self._next + 1) % 0x10000
