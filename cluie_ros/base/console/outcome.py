"""The one place that turns errors into a message and an exit status."""

import io
import logging
import re
import sys
import threading
from collections.abc import Callable

from tqdm import tqdm

from cluie_ros.base.errors import CluieError, explain_missing
from cluie_ros.base.system import on_stop

OUT_OF_MEMORY = r"Insufficient memory|bad_alloc|can't allocate memory|out of memory|can't start new thread"


class Once(logging.Filter):
    """Lets a record that is marked `once` through only the first time."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not getattr(record, "once", False):
            return True
        new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return new


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _plain_cause(error: Exception) -> str:
    """OpenCV, torch, threads and pathlib have no type of error for these."""
    if isinstance(error, MemoryError) or re.search(OUT_OF_MEMORY, str(error)):
        return "out of memory; try a smaller size"
    return f"{error}; remove the link that points back" if str(error).startswith("Symlink loop") else ""


def conclude(command: Callable[[], int | None]) -> int:
    """Run a command. A request to end and a closed terminal unwind like Ctrl-C, so that partial outputs are removed."""
    logger = logging.getLogger("cluie_ros")
    logger.handlers = [_Messages()]
    logger.handlers[0].addFilter(Once())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    tqdm.set_lock(threading.RLock())  # its own is made at the first bar, which can't be interrupted meanwhile
    stopped = threading.Event()

    def interrupt(*_: object) -> None:
        stopped.set()
        raise KeyboardInterrupt

    on_stop(interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that are not UTF-8
    try:
        try:
            return command() or 0
        except Exception as error:
            if stopped.is_set():  # an import or a library's callback has made something else of the interrupt
                raise KeyboardInterrupt from error
            raise
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except CluieError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        message = explain_missing(error)
    except OSError as error:
        message = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    except Exception as error:
        if not (message := _plain_cause(error)):
            raise
    print(f"error: {message}", file=sys.stderr)
    return 1
