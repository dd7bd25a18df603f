"""Reads a file of telemetry, of whichever kind."""

import contextlib
from pathlib import Path

from cluie_ros.base.errors import CluieError
from cluie_ros.io.bags.files import bag_files
from cluie_ros.io.telemetry.mavlink import read_tlog
from cluie_ros.io.telemetry.series import Series
from cluie_ros.io.telemetry.table import read_csv


def read_telemetry(path: Path, near: float) -> list[Series]:
    """`near` is about the camera's time, in seconds since 1970."""
    if not path.exists():
        raise CluieError(f"the telemetry {path} does not exist")
    if bag_files(path):
        from cluie_ros.io.bags.reader import Bag
        from cluie_ros.io.telemetry.topics import read_topics

        with contextlib.closing(Bag(path)) as bag:
            found = read_topics(bag)
    elif path.suffix.lower() == ".tlog":
        found = read_tlog(path)
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        found = read_csv(path, near)
    else:
        raise CluieError(f"can't read telemetry from {path}; expected a .tlog, a .csv or a bag")
    if not any(len(series.cleaned().times) for series in found):
        raise CluieError(f"{path} holds no position, depth, altitude or heading that can be read")
    return found
