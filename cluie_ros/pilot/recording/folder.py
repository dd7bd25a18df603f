"""The folder that a dive is kept in, which may be on a stick that is pulled out."""

import errno
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError


def _mount_point(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.ismount(path) or path == path.parent)


class DiveFolder:
    """It is made once, at the start. Later it is only ever checked, or the dive would go to the system's disk."""

    def __init__(self, path: Path) -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CluieError(f"can't save in {path}: {error.strerror}; choose a folder") from error
        atomic.check_writable(path)
        self.path = path
        self._real = path.resolve()
        self._mount_point = _mount_point(self._real)

    def check(self) -> None:
        if not self.path.is_dir() or _mount_point(self._real) != self._mount_point:
            raise OSError(errno.ENOENT, "the folder or its disk is gone")

    def names(self, stem: str, suffix: str) -> Iterator[Path]:
        """NAME, NAME-2 and so on."""
        self.check()
        yield self.path / f"{stem}{suffix}"
        yield from (self.path / f"{stem}-{number}{suffix}" for number in itertools.count(2))
