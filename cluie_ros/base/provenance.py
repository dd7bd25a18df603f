"""The record of what made an output: one line of JSON, with no local path and no time, in a field of its own."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cluie_ros.base.version import VERSION

FIELD = "cluie_ros"  # its name, in a format whose fields have names
OPENING = '{"made_by": "cluie_ros '
RAW = {"correction": "none"}  # the method of an output that holds the camera's own pixels
BLOCK_BYTES = 1 << 20
_JPEG, _PNG = b"\xff\xd8", b"\x89P"
DIGEST_LENGTH = 16


def make_record(method: Mapping[str, str], settings: Mapping[str, object], source: str) -> str:
    """`method` names the weights and their terms, or the map."""
    return json.dumps({"made_by": f"cluie_ros {VERSION}", **method, "settings": settings, "source": source})


def read_record(path: Path) -> dict[str, Any] | None:
    """No container is parsed. It is near the start or the end of a file, or after any amount of a JPEG's XMP."""
    try:
        with path.open("rb") as file:
            searched = file.read(BLOCK_BYTES)
            if not searched.startswith((_JPEG, _PNG)):
                file.seek(max(len(searched), file.seek(0, os.SEEK_END) - BLOCK_BYTES))
            while (start := searched.find(OPENING.encode())) < 0 and (block := file.read(BLOCK_BYTES)):
                searched = searched[-len(OPENING) :] + block
            if start < 0:
                return None
            text = (searched[start:] + file.read(BLOCK_BYTES)).replace(b"\n# ", b"")  # as a LUT's comment is wrapped
        return dict(json.JSONDecoder().raw_decode(text.decode("latin-1"))[0])
    except (OSError, ValueError, RecursionError):
        return None


def is_enhanced(path: Path) -> bool:
    record = read_record(path)
    return record is not None and not RAW.items() <= record.items()


def differences(found: Mapping[str, Any], wanted: str) -> list[str]:
    """The fields in which a record differs from the one that this run would write. The version may differ."""
    expected = json.loads(wanted)
    names = (found.keys() | expected.keys()) - {"made_by"}
    return sorted(name for name in names if found.get(name) != expected.get(name))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    try:
        summed = hashlib.sha256(str(path.stat().st_size).encode())
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                summed.update(block)
    except OSError:  # whoever reads it to enhance it will say why
        return "unreadable"
    return summed.hexdigest()[:DIGEST_LENGTH]


def name_source(path: Path, files: Iterable[Path] = ()) -> str:
    """Its name and a digest. `files` are those that make up a folder or a bag."""
    digests = [file_digest(file) for file in files] or [file_digest(path)]
    combined = digests[0] if len(digests) == 1 else digest("".join(digests).encode())
    return f"{Path(os.path.abspath(path)).name} {combined}"
