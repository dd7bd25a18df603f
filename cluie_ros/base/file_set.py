"""Tells whether two paths are one file, by asking the file system."""

import contextlib
import os
import tempfile
import unicodedata
from collections.abc import Hashable, Iterable
from pathlib import Path


def ignores_case(folder: Path) -> bool:
    """As a camera's card does, and macOS and Windows. Where nothing can be written, nothing can be lost either."""
    with contextlib.suppress(OSError), tempfile.NamedTemporaryFile(dir=folder, prefix=".cluie-case-") as probe:
        return Path(probe.name).with_name(Path(probe.name).name.upper()).exists()
    return False


class FileSet:
    """Files that need not exist yet. Only the file systems of those that are `add`ed or looked up are written to."""

    def __init__(self, inputs: Iterable[Path] = ()) -> None:
        self._folders: dict[Path, str] = {}
        self._folds: dict[Path, bool] = {}
        self._by_key: dict[Hashable, Path] = {}
        for path in inputs:
            self._remember(path)

    def _keys(self, path: Path) -> tuple[Hashable, str, tuple[str]]:
        """Its inode; its real name; and that with no case, since not every driver gives a file one inode."""
        if path.parent not in self._folders:
            self._folders[path.parent] = os.path.realpath(path.parent)
        is_plain = path.name != ".." and not path.is_symlink()
        real = os.path.join(self._folders[path.parent], path.name) if is_plain else os.path.realpath(path)
        inode: Hashable = real
        with contextlib.suppress(OSError):
            if (status := path.stat()).st_ino:
                inode = status.st_dev, status.st_ino
        return inode, real, (unicodedata.normalize("NFC", real).casefold(),)

    def _remember(self, path: Path) -> None:
        for key in self._keys(path):
            self._by_key.setdefault(key, path)

    def find(self, path: Path) -> Path | None:
        """The path by which the same file is known here."""
        inode, real, folded = self._keys(path)
        if same := self._by_key.get(inode) or self._by_key.get(real):
            return same
        if folded not in self._by_key:
            return None
        nearest = next(folder for folder in Path(real).parents if folder.is_dir())
        if nearest not in self._folds:
            self._folds[nearest] = ignores_case(nearest)
        return self._by_key[folded] if self._folds[nearest] else None

    def add(self, path: Path) -> Path | None:
        """Unless it is here already, in which case it gives what `find` does."""
        if not (same := self.find(path)):
            self._remember(path)
        return same
