"""The units that H.264 and H.265 streams are made of."""

import re
from collections.abc import Iterable

START = b"\0\0\0\1"
PARAMETER_SETS = {"h264": (7, 8), "hevc": (32, 33, 34)}
KEY_SLICES = {"h264": (5,), "hevc": tuple(range(16, 22))}
_PROFILES, _LONGEST_SET = (44, 66, 77, 88, 100, 110, 122, 244), 512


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


def units(packet: bytes) -> list[bytes]:
    """Those of a packet that has start codes."""
    return list(filter(None, (each.rstrip(b"\0") for each in packet.split(START[1:])[1:])))


def is_slice(codec: str, unit: bytes) -> bool:
    kind = unit_type(codec, unit[0])
    return 0 < kind < 6 if codec == "h264" else kind < 32


def is_delimiter(codec: str, unit: bytes) -> bool:
    return unit_type(codec, unit[0]) == (9 if codec == "h264" else 35)


def is_first_slice(codec: str, unit: bytes) -> bool:
    return unit[1 + (codec == "hevc") :] >= b"\x80"


def has_its_beginning(codec: str, packet: bytes) -> bool:
    """False where a frame's first slices are missing."""
    heads = (found[1] for found in re.finditer(rb"\0\0\x01(.{3})", packet, re.DOTALL))
    return next((is_first_slice(codec, head) for head in heads if is_slice(codec, head)), True)


def is_sequence_set(codec: str, unit: bytes) -> bool:
    """Strict enough that sound, noise and the other codec don't pass for one."""
    if codec == "hevc":
        return unit[:2] == b"\x42\x01" and len(unit) > 15 and 0 < unit[3] & 0xDF < 12
    if len(unit) < 6 or unit[0] & 0x9F != 7 or len(unit.partition(START[1:])[0]) > _LONGEST_SET:
        return False
    return unit[1] in _PROFILES and not unit[2] & 3 and 9 <= unit[3] <= 62
