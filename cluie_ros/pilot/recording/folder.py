"""The folder that a dive is kept in, which may be on a stick that is pulled out."""

import errno
import itertools
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError

log = logging.getLogger(__name__)

NEARLY_FULL_BYTES = 500_000_000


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
        if (free := shutil.disk_usage(path).free) < NEARLY_FULL_BYTES:
            log.warning("the disk of %s has only %.0f MB free, which a dive fills within minutes", path, free / 1e6)
        self.path = path
        self._real = path.resolve()
        self._mount_point = _mount_point(self._real)

    def check(self) -> None:
        if not self.path.is_dir() or _mount_point(self._real) != self._mount_point:
            raise OSError(errno.ENOENT, f"the folder {self._real.name} or its disk is gone; put either back to go on")

    def unused_stem(self, stem: str) -> str:
        """STEM, or STEM-2 and so on, where a take began in that second already."""
        stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(each for each in stems if not any(self.path.glob(f"{each}_*.m??")))

    def names(self, stem: str, suffix: str) -> Iterator[Path]:
        """NAME, NAME-2 and so on."""
        self.check()
        yield self.path / f"{stem}{suffix}"
        yield from (self.path / f"{stem}-{number}{suffix}" for number in itertools.count(2))
