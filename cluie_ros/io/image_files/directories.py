"""Adds tags to a TIFF structure, which EXIF is too, without moving a byte that is there."""

import io
import struct
from collections.abc import Mapping
from typing import Any, BinaryIO

from PIL import TiffImagePlugin

FIRST_LINK = 4  # where the file says at which byte its first directory is


def _entries(block: bytes, order: str) -> dict[int, bytes]:
    (count,) = struct.unpack_from(order + "H", block)
    return {struct.unpack_from(order + "H", block, at)[0]: block[at : at + 12] for at in range(2, 2 + 12 * count, 12)}


def add_tags(file: BinaryIO, link: int, tags: Mapping[int, Any]) -> int:
    """To the directory that `link` points at, by appending a longer one. Gives the place of its link to the next."""
    file.seek(0)
    prefix = file.read(2)
    order = "<" if prefix == b"II" else ">"
    file.seek(link)
    file.seek(struct.unpack(order + "I", file.read(4))[0])
    head = file.read(2)
    old = head + file.read(12 * struct.unpack(order + "H", head)[0])
    following = file.read(4).ljust(4, b"\0")

    directory: Any = TiffImagePlugin.ImageFileDirectory_v2(prefix + struct.pack(order + "HI", 42, 0))
    directory.update(tags)
    file.write(bytes(file.seek(0, io.SEEK_END) % 2))
    file.write(added := directory.tobytes(file.tell()))  # of which only the values are used
    merged = _entries(old, order) | _entries(added, order)
    file.write(bytes(file.tell() % 2))
    start = file.tell()
    file.write(struct.pack(order + "H", len(merged)) + b"".join(merged[tag] for tag in sorted(merged)) + following)
    file.seek(link)
    file.write(struct.pack(order + "I", start))
    return start + 2 + 12 * len(merged)
