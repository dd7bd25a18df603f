"""Lists what a video file holds beside its images and tracks, so that an output can be compared with its input."""

import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from cluie_ros.base.provenance import FIELD, OPENING

_STALE_TAGS = re.compile(r"(?i)encoder|duration|bps|number_of_|_statistics_|(major|minor|compatible)_(brand|version)")

_PLUMBING = re.compile(r"(?i)handler_name|vendor_id|software|variant_bitrate")
_IN_TAGS = re.compile(rb"\xa9...|meta|loci|chpl|name|titl|auth|perf|gnre|dscp|albm|cprt|yrrc", re.DOTALL)
_LONGEST_SERVICE_NAME = 255  # bytes, which is all that MPEG-TS has room for
_BOXES = (
    b"ftyp",
    b"mdat",
    b"free",
    b"skip",
    b"wide",
    b"moof",
    b"mfra",
    b"sidx",
    b"styp",
    b"mvhd",
    b"trak",
    b"mvex",
    b"iods",
)
# What describes the old encoding, or is dealt with where it is read.
_SIDE_DATA = re.compile(
    r"SEI_UNREG|DISPLAYMATRIX|PANSCAN|AFD|QP_|ENC_PARAMS|FILM_GRAIN|TIMECODE|MASTERING|CONTENT_LIGHT|HDR|DOVI"
)


def is_stale(key: str, value: str) -> bool:
    """Whether a tag describes the old encoding."""
    return bool(_STALE_TAGS.match(key)) or value.startswith(OPENING)


def add_record(output: Any, record: str) -> None:
    """To a container that is about to be written. MP4, AVI and MPEG-TS have a fixed list of tags."""
    form = output.format.name
    for field in ("source", "settings") if form == "mpegts" else ():
        if len(record) > _LONGEST_SERVICE_NAME:
            record = json.dumps(json.loads(record) | {field: None})
    output.metadata[{"mp4": "encoding_tool", "avi": "encoded_by", "mpegts": "service_name"}.get(form, FIELD)] = record
    if form == "mov":
        output.container_options["movflags"] = output.container_options.get("movflags", "") + "+use_metadata_tags"


def _boxes(file: BinaryIO, start: int, end: int, inside: bytes = b"") -> Iterator[str]:
    """MP4's boxes that FFmpeg ignores."""
    while start + 8 <= end:
        file.seek(start)
        size, kind, large = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        head, size = (16, large) if size == 1 else (8, size or end - start)
        if size < head or not re.fullmatch(rb"[ -~\xa9]{4}", kind) or (start + size > end and kind not in _BOXES):
            if any(file.read(64) + kind):
                yield "data after the video"
            return
        if (inside, kind) in ((b"", b"moov"), (b"moov", b"udta")):
            yield from _boxes(file, start + head, start + size, kind)
        elif kind not in _BOXES and not _IN_TAGS.fullmatch(kind):
            yield f"the box {kind.decode('latin-1')!a}"
        start += size


def _tags(holder: Any) -> Iterator[str]:
    for key, value in holder.metadata.items():
        if not (is_stale(key, value) or _PLUMBING.match(key)) and value and (key, value) != ("language", "und"):
            yield f"the tag {re.sub(r'-[a-z]{3}$', '', key.lower())!a}"


def inventory(path: Path, container: Any, stream: Any, image: Any) -> list[str]:
    """`image` is the first of `stream`, the main one."""
    names = [*_tags(container), *_tags(stream)]
    kinds = (str(getattr(getattr(each, "type", each), "name", "")) for each in image.side_data)
    names += [f"its {kind.lower().replace('_', ' ')} data" for kind in kinds if kind and not _SIDE_DATA.search(kind)]
    if hasattr(container, "chapters") and container.chapters():
        names.append("the chapters")
    if "mp4" in container.format.name:
        with path.open("rb") as file:
            names += _boxes(file, 0, path.stat().st_size)
    return list(dict.fromkeys(filter(None, names)))
