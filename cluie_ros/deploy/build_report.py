"""The one file that tells us how a build went. It holds no path and no name of its user's."""

import contextlib
import getpass
import importlib.metadata
import logging
import platform
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from cluie_ros.base import atomic
from cluie_ros.base.version import VERSION
from cluie_ros.engine.libraries import JETSON_MARK
from cluie_ros.kernels.gpu.build import cache_folder
from cluie_ros.kernels.native.machine import describe_machine

log = logging.getLogger(__name__)

NAME = "build_report.txt"
_PATH = re.compile(r"(?<![\w.])~?/[^\s'\"`:;,()]+")


class _Report(logging.Handler):
    """Each line is written at once, since a build that hangs or crashes is the one most worth reporting."""

    def __init__(self, file: TextIO, private: Iterable[str]) -> None:
        super().__init__()
        self._file = file
        words = sorted(filter(None, private), key=len, reverse=True)
        self._private = re.compile("|".join(rf"(?<!\w){re.escape(word)}(?!\w)" for word in words))

    def write(self, line: str) -> None:
        print(_PATH.sub("...", self._private.sub("/private", line)), file=self._file, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        self.write(record.getMessage())


def _versions() -> Iterator[str]:
    yield f"cluie_ros {VERSION}, Python {platform.python_version()}, Linux {platform.release()}, {describe_machine()}"
    for package in ("numpy", "onnx", "pycuda"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            yield f"{package} {importlib.metadata.version(package)}"
    with contextlib.suppress(OSError):
        yield JETSON_MARK.read_text().partition("\n")[0]


@contextlib.contextmanager
def reporting(given: Iterable[Path | None]) -> Iterator[None]:
    """Of all that is logged meanwhile, and of how it ends. `given` are the user's own files."""
    folder, package = cache_folder(), logging.getLogger("cluie_ros")
    atomic.check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    private = [str(folder), str(Path.home()), platform.node()]
    private += [word for path in given if path and path.suffix for word in (str(path), path.name)]
    with contextlib.suppress(OSError, KeyError):  # a container's user may have no name
        private.append(getpass.getuser())
    with (folder / NAME).open("w", encoding="utf-8", errors="replace") as file:
        report = _Report(file, private)
        for line in _versions():
            report.write(line)
        package.addHandler(report)
        try:
            yield
        except Exception as error:
            report.write(f"FAILED: {type(error).__name__}: {error}")
            raise
        else:
            report.write("PASSED")
        finally:
            package.removeHandler(report)
            log.info("wrote %s; please attach it to any report", folder / NAME)
