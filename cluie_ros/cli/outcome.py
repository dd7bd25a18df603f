"""The one place that turns errors into a message and an exit status."""

import logging
import signal
import sys
from collections.abc import Callable

from tqdm import tqdm

from cluie_ros.errors import CluieError

EXTRAS = {  # module: the extra that installs it
    "torch": "train",
    "matplotlib": "train",
    "skimage": "score",
    "onnx": "export",
    "av": "video",
    "rosbags": "bags",
    "mcap": "bags",
    "jinja2": "bags",
}


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def explain_missing(error: ModuleNotFoundError) -> str:
    module = (error.name or "").partition(".")[0]
    if module in EXTRAS:
        return f"{module} is not installed; in the cluie_ros folder, run: pip install '.[{EXTRAS[module]}]'"
    if module in ("rclpy", "sensor_msgs", "diagnostic_msgs", "std_srvs", "rcl_interfaces"):
        return f"{module} is not found; source your ROS 2 setup.bash, or run `make setup` and use .venv"
    return f"{module} is not installed; in the cluie_ros folder, run: pip install ."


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
