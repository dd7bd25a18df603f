"""The units that H.264 and H.265 streams are made of."""

import re
from collections.abc import Iterable

START = b"\0\0\0\1"
PARAMETER_SETS = {"h264": (7, 8), "hevc": (32, 33, 34)}
KEY_SLICES = {"h264": (5,), "hevc": tuple(range(16, 22))}


def unit_type(codec: str, first_byte: int) -> int:
    return first_byte & 0x1F if codec == "h264" else first_byte >> 1 & 0x3F


def annex_b(units: Iterable[bytes]) -> bytes:
    return b"".join(START + unit for unit in units)


def unit_types(codec: str, packet: bytes) -> set[int]:
    return {unit_type(codec, first[0]) for first in re.findall(rb"\0\0\x01(.)", packet, re.DOTALL)}


def prefixed_units(data: bytes, size: int) -> list[bytes] | None:
    """The units of `data`, if it is wholly made of lengths of `size` bytes, each followed by its unit."""
    units, at = [], 0
    while at + size < len(data) and (length := int.from_bytes(data[at : at + size], "big")):
        units.append(data[at + size : at + size + length])
        at += size + length
    return units if at == len(data) else None


def with_start_codes(packet: bytes) -> bytes:
    """Some drivers keep MP4's lengths. A length of 256 to 511 looks like a start code, so only the whole tells."""
    units = None if packet.startswith(START) else prefixed_units(packet, 4)
    return annex_b(units) if units else packet
