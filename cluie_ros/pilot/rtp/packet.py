"""An RTP packet, and the video units that begin in its payload."""

import struct
from typing import NamedTuple

from cluie_ros.io.messages import nal

HEADER = struct.Struct(">BBHII")
CLOCK_RATE = 90_000
AGGREGATE = {"h264": 24, "hevc": 48}  # STAP-A and AP
FRAGMENT = {"h264": 28, "hevc": 49}  # FU-A and FU
UNIT_HEADER = {"h264": 1, "hevc": 2}  # bytes
PADDING, EXTENSION, CSRC_COUNT = 0x20, 0x10, 0x0F  # in an RTP header's first byte
FRAGMENT_START = 0x80
RTCP_TYPES = range(72, 80)


class RtpPacket(NamedTuple):
    ssrc: int
    sequence_number: int
    timestamp: int
    marker: bool
    payload: bytes  # empty in a packet that holds only padding
    payload_type: int
    arrived_at: float = 0.0  # by the steady clock


def parse(datagram: bytes) -> RtpPacket | None:
    """None for RTCP, and for most of what is not RTP at all."""
    if len(datagram) < HEADER.size:
        return None
    flags, marker_and_type, sequence_number, timestamp, ssrc = HEADER.unpack_from(datagram)
    version, payload_type = flags >> 6, marker_and_type & 0x7F
    if version != 2 or payload_type in RTCP_TYPES:
        return None
    start = HEADER.size + 4 * (flags & CSRC_COUNT)
    if flags & EXTENSION:
        start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4], "big")
    end = len(datagram) - (datagram[-1] if flags & PADDING else 0)
    if end < start:
        return None
    payload = datagram[start:end].removeprefix(nal.START)
    return RtpPacket(
        ssrc, sequence_number, timestamp, bool(marker_and_type >> 7), payload if payload[1:] else b"", payload_type
    )


def ahead(number: int, of: int, bits: int = 16) -> int:
    half = 1 << bits - 1
    return (number - of + half) % (2 * half) - half


def _unfragmented_header(codec: str, payload: bytes) -> bytes:
    """The unit's own header: the payload's, with the type that the fragment header holds."""
    if codec == "h264":
        return bytes([(payload[0] & 0xE0) | (payload[1] & 0x1F)])
    return bytes([(payload[0] & 0x81) | (payload[2] & 0x3F) << 1, payload[1]])


def beginnings(codec: str, payload: bytes) -> list[bytes]:
    """The units that begin in a payload, as far as it holds them."""
    if not payload:
        return []
    size, kind = UNIT_HEADER[codec], nal.unit_type(codec, payload[0])
    if kind == AGGREGATE[codec]:
        return nal.prefixed_units(payload[size:], 2) or []
    if kind == FRAGMENT[codec] and len(payload) > size and payload[size] & FRAGMENT_START:
        return [_unfragmented_header(codec, payload) + payload[size + 1 :]]
    return [payload] if kind < AGGREGATE[codec] else []


def codec_of(payload: bytes) -> str | None:
    """Only a sequence parameter set tells."""
    found = (codec for codec in AGGREGATE for unit in beginnings(codec, payload) if nal.is_sequence_set(codec, unit))
    return next(found, None)
