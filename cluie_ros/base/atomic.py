"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import sync_file


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path of the same name to write a file or folder at; it becomes `target` if the block ends well."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=".cluie-partial-", dir=target.parent))
    except OSError as error:
        raise CluieError(f"can't write in {target.parent}: {error.strerror}; choose another folder") from error
    try:
        draft = folder / target.name
        yield draft
        for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
            sync_file(file)  # or a power cut could leave the new name on empty blocks
        if draft.is_dir() and target.is_dir():
            target.rmdir()  # only an empty one goes
        draft.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def check_writable(folder: Path) -> None:
    """Fails now if a long job's output couldn't go in `folder`, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise CluieError(f"can't write in {folder}: {nearest} is not a writable folder; choose another")


def write_bytes(target: Path, data: bytes) -> None:
    with staged(target) as draft:
        draft.write_bytes(data)
