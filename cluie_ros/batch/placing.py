"""The table of where each still was taken."""

import contextlib
import logging
import os
from datetime import datetime
from pathlib import Path

from cluie_ros.base import atomic, spreadsheets
from cluie_ros.base.errors import CluieError
from cluie_ros.io.image_files.images import natural_key
from cluie_ros.io.telemetry import Reading
from cluie_ros.io.telemetry.series import LONGEST_GAP_S

log = logging.getLogger(__name__)

NAME = "stills.csv"
COLUMNS = ["file", "time", "latitude", "longitude", "depth_m", "altitude_m", "heading_deg"]
MAX_BYTES = 256 << 20


def _cell(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{round(value, decimals) + 0:.{decimals}f}"


class StillsTable:
    """It keeps the rows of earlier runs, for as long as their stills are there."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._rows: dict[str, list[str]] = {}
        self._unplaced = 0

    def _earlier_rows(self) -> list[list[str]] | None:
        with contextlib.suppress(CluieError), spreadsheets.reading(self.path, MAX_BYTES) as (names, rows):
            return [row for row in rows if len(row) == len(COLUMNS)] if names == COLUMNS else None
        return None

    @property
    def is_anothers(self) -> bool:
        return os.path.lexists(self.path) and self._earlier_rows() is None

    def add(self, still: Path, when: datetime | None, reading: Reading) -> None:
        latitude, longitude = reading.position or (None, None)
        name = spreadsheets.text(still.relative_to(self.path.parent).as_posix())
        time = when.isoformat(timespec="milliseconds") if when else ""
        places = _cell(latitude, 8), _cell(longitude, 8), _cell(reading.depth, 3), _cell(reading.altitude, 3)
        self._rows[name] = [name, time, *places, _cell(reading.heading and round(reading.heading, 2) % 360, 2)]
        self._unplaced += reading.position is None

    def write(self, overwrite: bool) -> None:
        if not self._rows:
            return
        if self.is_anothers and not overwrite:
            raise CluieError(f"{self.path} exists, and is no table of ours; move it, or add --overwrite")
        earlier = (
            row for row in self._earlier_rows() or () if os.path.exists(self.path.parent / row[0].removeprefix("'"))
        )
        rows = {row[0]: row for row in earlier} | self._rows
        ordered = (rows[name] for name in sorted(rows, key=lambda name: natural_key(Path(name))))
        atomic.write_bytes(self.path, spreadsheets.encoded([COLUMNS, *ordered]))
        log.info("%d of %d stills are placed; see %s", len(self._rows) - self._unplaced, len(self._rows), self.path)
        if self._unplaced:
            cause = f"they have no time, or the telemetry has no position then, or a gap of over {LONGEST_GAP_S:g} s"
            log.warning("%d stills are unplaced: %s", self._unplaced, cause)
