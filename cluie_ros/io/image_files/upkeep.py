"""Keeps an image's metadata true of its new pixels: no old thumbnail, and no pointer to what is gone."""

import io
import re
import struct
from collections.abc import Callable

from PIL import Image

from cluie_ros.base.arrays import Pixels

_EXIF_MARK, _LONGEST_EXIF = b"Exif\0\0", 64000  # a JPEG holds 65,533 bytes, and GPS tags may follow
_THUMBNAIL_AT, _THUMBNAIL_BYTES, _THUMBNAIL_SIDE = 513, 514, 160
_PHOTOSHOP_THUMBNAILS = (0x0409, 0x040C)
# XMP's copies of the old image, and its pointers to a phone's clip or gain map after the image.
_STALE_XMP = rb"xmp:Thumbnails|xap:Thumbnails|G?Container:Directory|G?Camera:(?:MotionPhoto|MicroVideo)\w*|hdrgm:\w+"


def with_thumbnail(exif: bytes, stored: Callable[[], Pixels]) -> bytes:
    """The block, with a thumbnail of `stored` in the place of any that it had. Nothing else in it moves."""
    tiff = bytearray(exif.removeprefix(_EXIF_MARK))
    order = "<" if tiff[:2] == b"II" else ">"

    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(order + kind, tiff, at)[0])

    try:
        link = number("I", 4) + 2 + 12 * number("H", number("I", 4))
        if not (second := number("I", link)):
            return exif
        values = {number("H", at): at + 8 for at in range(second + 2, second + 2 + 12 * number("H", second), 12)}
        places = [values[tag] for tag in (_THUMBNAIL_AT, _THUMBNAIL_BYTES) if tag in values]
        start, length = [number("I", place) for place in places] if len(places) == 2 else (0, 0)
    except struct.error:
        return exif
    if start > second and start + length >= len(tiff) - 1:
        del tiff[start:]
    elif start > link:
        tiff[start : start + length] = bytes(len(tiff[start : start + length]))
    small, file = Image.fromarray(stored()), io.BytesIO()
    small.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    small.save(file, "JPEG")
    if length and max(places) + 4 <= len(tiff) <= _LONGEST_EXIF - len(_EXIF_MARK) - file.tell():
        for place, value in zip(places, (len(tiff), file.tell()), strict=True):
            struct.pack_into(order + "I", tiff, place, value)
        return _EXIF_MARK + tiff + file.getvalue()
    struct.pack_into(order + "I", tiff, link, 0)
    return _EXIF_MARK + tiff


def fresh_xmp(xmp: bytes, extended: bool) -> bytes:
    """`extended` is whether the file will hold the XMP's second part."""
    names = _STALE_XMP if extended else _STALE_XMP + rb"|xmpNote:HasExtendedXMP"
    return re.sub(
        rb"""\s(?:%b)=(["']).*?\1|<(%b)\b[^>]*?(?:/>|>.*?</\2>)""" % (names, names), b"", xmp, flags=re.DOTALL
    )


def fresh_resources(block: bytes) -> bytes:
    """Photoshop's resources, which hold IPTC, without their thumbnail."""
    at = max(block.find(b"8BIM"), 0)
    kept = block[:at]
    while block.startswith(b"8BIM", at) and at + 12 <= len(block):
        size_at = at + 6 + (block[at + 6] + 2) // 2 * 2
        end = size_at + 4 + (int.from_bytes(block[size_at : size_at + 4], "big") + 1) // 2 * 2
        if int.from_bytes(block[at + 4 : at + 6], "big") not in _PHOTOSHOP_THUMBNAILS or end > len(block) + 1:
            kept += block[at:end]
        at = end
    return kept + block[at:]
