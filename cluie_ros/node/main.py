"""Starts and stops the node."""

import os
import signal
import sys

from cluie_ros.base.errors import CluieError, explain_missing
from cluie_ros.pilot.credentials import hide_typed_passwords


def main() -> int:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):  # before the slow imports
        signal.signal(number, lambda number, _: signals.append(number))
    hide_typed_passwords()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin beside ours
    try:
        from cluie_ros.node.enhancer_node import spin

        spin(lambda: bool(signals))
    except CluieError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"error: {explain_missing(error)}", file=sys.stderr)
        return 1
    return 0
