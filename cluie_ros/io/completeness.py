"""Tells whether a file that we wrote has since been cut short, by what its own format promises."""

import contextlib
import os
from pathlib import Path

from cluie_ros.base.errors import CluieError
from cluie_ros.io.image_files import tiff
from cluie_ros.io.image_files.photographs import read_pages

_HEAD, _TAIL = 4200, 16
_ENDINGS = {b"\xff\xd8": b"\xff\xd9", b"\x89PNG": b"IEND\xaeB`\x82", b"\x89MCAP": b"\x89MCAP0\r\n"}
_SEGMENT = b"\x18\x53\x80\x67\x01"  # Matroska's, and the first byte of a length of eight


def _promised_size(head: bytes) -> int:
    if head.startswith(b"RIFF"):
        return 8 + int.from_bytes(head[4:8], "little")
    if head.startswith(b"SQLite"):
        return int.from_bytes(head[16:18], "big") * int.from_bytes(head[28:32], "big")
    if head.startswith(b"#ROSBAG") and (at := head.find(b"index_pos=")) > 0:
        return 1 + int.from_bytes(head[at + 10 : at + 18], "little")
    if head.startswith(b"\x1aE\xdf\xa3") and (at := head.find(_SEGMENT)) > 0:
        return at + 12 + int.from_bytes(head[at + 5 : at + 12], "big")
    return 0


def _ends_with_a_box(path: Path, size: int) -> bool:
    with path.open("rb") as file:
        at = 0
        while at < size:
            file.seek(at)
            head = file.read(16)
            length = int.from_bytes(head[:4], "big")
            at += max(int.from_bytes(head[8:], "big") if length == 1 else length, 8)
    return at == size


def is_whole(path: Path) -> bool:
    with contextlib.suppress(OSError, CluieError):
        if tiff.is_tiff(path):
            with tiff.opened(path) as opened:
                return tiff.is_whole(opened)
        with path.open("rb") as file:
            head, size = file.read(_HEAD), file.seek(0, os.SEEK_END)
            file.seek(max(0, size - _TAIL))
            tail = file.read()
        if head.startswith(b"P6"):
            return bool(read_pages(path))
        if head[4:8] == b"ftyp":
            return _ends_with_a_box(path, size)
        endings = (ending for start, ending in _ENDINGS.items() if head.startswith(start))
        return size >= _promised_size(head) and tail.endswith(next(endings, b""))
    return False
