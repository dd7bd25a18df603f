"""The record of what made an output: one line of JSON, with no local path and no time, in a field of its own."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cluie_ros.base.version import VERSION

FIELD = "cluie_ros"  # its name, in a format whose fields have names
OPENING = '{"made_by": "cluie_ros '
RAW = {"correction": "none"}  # the method of an output that holds the camera's own pixels
BLOCK_BYTES, MOST_BLOCKS = 1 << 20, 256
DIGEST_LENGTH = 16


def make_record(method: Mapping[str, str], settings: Mapping[str, object], source: str) -> str:
    """`method` names the weights and their terms, or the map."""
    return json.dumps({"made_by": f"cluie_ros {VERSION}", **method, "settings": settings, "source": source})


def read_record(path: Path) -> dict[str, Any] | None:
    """Every format that we write has it near the start or the end of the file, so no container is parsed."""
    try:
        with path.open("rb") as file:
            ends = file.read(BLOCK_BYTES)
            file.seek(max(len(ends), file.seek(0, os.SEEK_END) - BLOCK_BYTES))
            ends += file.read()
        found = re.search(re.escape(OPENING.encode()) + rb"[ -~]*", ends)
        return dict(json.JSONDecoder().raw_decode(found[0].decode())[0]) if found else None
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
    """Of all of a file up to 256 MiB, and of evenly spread blocks of a larger one."""
    try:
        size = path.stat().st_size
        summed = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for start in range(0, size, max(BLOCK_BYTES, size // MOST_BLOCKS)):
                file.seek(start)
                summed.update(file.read(BLOCK_BYTES))
    except OSError:  # whoever reads it to enhance it will say why
        return "unreadable"
    return summed.hexdigest()[:DIGEST_LENGTH]


def name_source(path: Path, files: Iterable[Path] = ()) -> str:
    """Its name and a digest. `files` are those that make up a folder or a bag."""
    digests = [file_digest(file) for file in files] or [file_digest(path)]
    combined = digests[0] if len(digests) == 1 else digest("".join(digests).encode())
    return f"{Path(os.path.abspath(path)).name} {combined}"
