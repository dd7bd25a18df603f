"""Puts the record of what made an image into its encoded file. TIFF's is a tag, which is written with the others."""

import struct
import zlib

from cluie_ros.base.provenance import FIELD

TIFF_TAG = 316  # HostComputer, which cameras seldom set; libtiff warns of a tag that it doesn't know
PNG_HEADER = 33  # bytes: the signature and IHDR
_APPLICATION_SEGMENTS = range(0xE0, 0xF0)
_RIFF_HEADER = 8


def with_record(data: bytes, suffix: str, record: str) -> bytes:
    text = record.encode()
    if not text:
        return data
    if suffix in (".jpg", ".jpeg"):
        at = 2
        while data[at + 1] in _APPLICATION_SEGMENTS:
            at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
        return data[:at] + b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text + data[at:]
    if suffix == ".png":
        body = b"tEXt" + FIELD.encode() + b"\0" + text
        chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        return data[:PNG_HEADER] + chunk + data[PNG_HEADER:]
    if suffix == ".webp":
        body = data[_RIFF_HEADER:] + b"clue" + struct.pack("<I", len(text)) + text + bytes(len(text) % 2)
        return b"RIFF" + struct.pack("<I", len(body)) + body
    if suffix == ".ppm":
        magic, rest = data.split(b"\n", 1)
        return b"\n".join([magic, b"# " + text, rest])
    return data + text  # BMP has no field for text, and its readers stop at the last pixel
