"""Outputs that appear whole or not at all, and that replace nothing unasked."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from cluie_ros.base.errors import CluieError
from cluie_ros.base.file_set import FileSet
from cluie_ros.base.system import sync_file, try_lock

DRAFT_PREFIX = ".cluie-partial-"
LOCK = ".lock"  # in a draft's folder, held for as long as its writer lives


@contextlib.contextmanager
def staged(target: Path, replace: bool = True) -> Iterator[Path]:
    """Yield a path of the same name to write a file or folder at; it becomes `target` if the block ends well.

    Unless it may `replace` one, it fails if the name has been taken meanwhile.
    """
    folder = target.parent / f"{DRAFT_PREFIX}{secrets.token_hex(6)}"  # named first, so that Ctrl-C can't orphan it
    try:
        try:
            folder.mkdir(0o700, parents=True)
        except OSError as error:
            raise CluieError(f"can't write in {target.parent}: {error.strerror}; choose another folder") from error
        with (folder / LOCK).open("ab") as lock:
            try_lock(lock)
            draft = folder / target.name
            yield draft
            for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
                sync_file(file)  # or a power cut could leave the new name on empty blocks
            if not replace:
                _take_name(target, draft.is_dir())
            if draft.is_dir() and target.is_dir():
                target.replace(folder / f"{target.name}.replaced")
            draft.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _take_name(target: Path, is_folder: bool) -> None:
    """Of two runs that try at once, the file system lets one."""
    try:
        if is_folder:
            with contextlib.suppress(OSError):
                target.rmdir()  # an empty one is nobody's
            target.mkdir()
        else:
            target.touch(exist_ok=False)
    except FileExistsError as error:
        raise CluieError(f"{target} was written by something else meanwhile, and is left as it is") from error


def write_bytes(target: Path, data: bytes, replace: bool = True) -> None:
    with staged(target, replace) as draft:
        draft.write_bytes(data)


def check_writable(folder: Path) -> None:
    """Fails now if a long job's output couldn't go in `folder`, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise CluieError(f"can't write in {folder}: {nearest} is not a writable folder; choose another")


def clear_drafts(folder: Path) -> None:
    """Those that a killed run left. Another run's, which is still being written, stays."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        with contextlib.suppress(OSError):
            with (draft / LOCK).open("ab") as lock:
                abandoned = try_lock(lock)
            if abandoned:
                shutil.rmtree(draft)


def prepare_folders(targets: Iterable[Path]) -> None:
    for folder in {target.parent for target in targets}:
        check_writable(folder)
        clear_drafts(folder)


def prepare_outputs(targets: Iterable[Path | None], overwrite: bool) -> None:
    """Call it before the work starts. None stands for an output that was not asked for."""
    files = [target for target in targets if target]
    taken = FileSet()
    for file in files:
        if taken.add(file):
            raise CluieError(f"{file} is named for two outputs; give each its own name")
        if file.is_dir():
            raise CluieError(f"{file} is a folder; give a file's name")
        if os.path.lexists(file) and not overwrite:
            raise CluieError(f"{file} exists; choose another name, or add --overwrite to replace it")
    prepare_folders(files)
