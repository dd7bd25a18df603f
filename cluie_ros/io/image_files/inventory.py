"""Lists what an image's file holds beside its pixels, so that an output can be compared with its input."""

import re
import struct
from collections.abc import Container, Iterable, Iterator
from typing import Any

from cluie_ros.base.provenance import FIELD, OPENING

TRAILER = "data after the image"

_JPEG_NAMES = {  # by how a segment begins; an empty name is for what only says how the pixels are stored
    b"JFIF\0": "",
    b"Adobe": "",
    b"Exif": "EXIF",
    b"http://ns.adobe.com/xap/": "XMP",
    b"http://ns.adobe.com/xmp/extension/": "extended XMP",
    b"ICC_PROFILE": "the colour profile",
    b"Photoshop": "IPTC",
    b"MPF": "",  # it points at the data after the image
}
_CHUNK_NAMES = {
    **dict.fromkeys((b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"bKGD", b"hIST", b"sBIT", b"pHYs", b"tIME"), ""),
    **dict.fromkeys((b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"sRGB", b"acTL", b"fcTL", b"fdAT", b"ANIM", b"ANMF"), ""),
    b"clue": "",  # our record, which is written anew
    **dict.fromkeys((b"eXIf", b"EXIF"), "EXIF"),
    **dict.fromkeys((b"iCCP", b"ICCP"), "the colour profile"),
    **dict.fromkeys((b"gAMA", b"cHRM", b"cICP"), "its gamma and primaries"),
    b"XMP ": "XMP",
}
_TEXT_NAMES = {"XML:com.adobe.xmp": "XMP", "Raw profile type exif": "EXIF", FIELD: ""}
TIFF_NAMES = {
    700: "XMP",
    34675: "the colour profile",
    330: "images in sub-directories",
    **dict.fromkeys((33550, 33922, 34264, 34735), "georeferencing"),
    42113: "the no-data value",
}
_COMMENT = 0xFE


def jpeg_segments(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Those that describe the image, each whole and with its name, and then whatever follows the image."""
    at = 2
    while (found := re.compile(rb"\xff([^\0\xff\xd0-\xd8])").search(data, at)) and (kind := found[1][0]) != 0xD9:
        at = found.end() + int.from_bytes(data[found.end() : found.end() + 2], "big")
        body = data[found.end() + 2 : at]
        if kind == _COMMENT:
            yield "" if body.startswith(OPENING.encode()) else "a comment", data[found.start() : at]
        elif 0xE0 <= kind <= 0xEF:
            known = (name for start, name in _JPEG_NAMES.items() if body.startswith(start))
            yield next(known, f"a maker's APP{kind - 0xE0} segment"), data[found.start() : at]
    if found and data[found.end() :].strip(b"\0\xff\r\n"):
        yield TRAILER, data[found.end() :]


def png_chunks(data: bytes) -> Iterator[tuple[str, bytes]]:
    """As `jpeg_segments`."""
    at, kind = 8, b""
    while at + 12 <= len(data) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        chunk, at = data[at : at + 12 + length], at + 12 + length
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            keyword = chunk[8:88].partition(b"\0")[0].decode("latin-1")
            yield _TEXT_NAMES.get(keyword, f"the text {keyword!a}"), chunk
        else:
            yield _CHUNK_NAMES.get(kind, f"the chunk {kind.decode('latin-1')!a}"), chunk
    if data[at:].strip(b"\0\r\n"):
        yield TRAILER, data[at:]


def _webp_chunks(data: bytes) -> Iterator[str]:
    at, end = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while at + 8 <= end:
        kind, length = struct.unpack_from("<4sI", data, at)
        at += 8 + length + length % 2
        yield _CHUNK_NAMES.get(kind, f"the chunk {kind.decode('latin-1')!a}")
    if data[end:].strip(b"\0"):
        yield TRAILER


def inventory(data: bytes, image: Any, blocks: Iterable[tuple[str, bytes]] = ()) -> tuple[str, ...]:
    """`image` is Pillow's view of `data`, and `blocks` may save a walk. A thing has one name in every format."""
    names: list[str] = []
    if image.format in ("JPEG", "MPO", "PNG"):
        names = [name for name, _ in blocks or (png_chunks if image.format == "PNG" else jpeg_segments)(data)]
    elif image.format == "WEBP":
        names = list(_webp_chunks(data))
    return tuple(dict.fromkeys(filter(None, names)))


def tiff_inventory(tags: Container[int]) -> tuple[str, ...]:
    """Its other tags all go into any format's EXIF."""
    return tuple(dict.fromkeys(name for tag, name in TIFF_NAMES.items() if tag in tags))
