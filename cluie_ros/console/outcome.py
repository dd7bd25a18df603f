"""The one place that turns errors into a message and an exit status."""

import logging
import signal
import sys
from collections.abc import Callable

from tqdm import tqdm

from cluie_ros.errors import CluieError, explain_missing


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def conclude(command: Callable[[], int | None]) -> int:
    """Run a command. SIGTERM unwinds like Ctrl-C, so that partial outputs are removed."""
    logger = logging.getLogger("cluie_ros")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return command() or 0
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except CluieError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        message = explain_missing(error)
    except OSError as error:
        message = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    except MemoryError:
        message = "out of memory; try a smaller size"
    print(f"error: {message}", file=sys.stderr)
    return 1
