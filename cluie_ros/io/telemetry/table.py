"""Telemetry in a CSV file, whose columns are known by their names."""

import logging
import math
import operator
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cluie_ros.base import spreadsheets
from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError
from cluie_ros.io.telemetry.clock_text import read_times
from cluie_ros.io.telemetry.series import Series

log = logging.getLogger(__name__)

MAX_BYTES = 2 << 30
ROWS_AT_ONCE = 50_000
TIME_COLUMNS = ("timestamp", "datetime", "datetimeutc", "timeutc", "utc", "time")
SINGLES = (  # the likelier first
    ("depth", r"depth\w*"),
    ("depth", "altituderelative"),  # QGroundControl's
    ("altitude", r"altitude|alt|range"),
    ("altitude", r".*rangefinderdistance|distancesensor\.rotationpitch270"),
    ("heading", r"heading|hdg"),
)
PAIRS = ("position", r"(.*)lat(?:itude)?", r"(?:lon|long|lng|longitude)"), ("track", r"(localposition\.|dvl|)x", "y")
_UNITS = re.compile(r"\s*[(\[].*|[_ ](m|deg|degrees|metres|meters)$")


class _Source(NamedTuple):
    quantity: str
    columns: tuple[int, ...]


def _sources(names: list[str]) -> Iterator[_Source]:
    for quantity, first, second in PAIRS:
        for column, name in enumerate(names):
            if found := re.fullmatch(first, name):
                partners = (n for n, other in enumerate(names) if re.fullmatch(re.escape(found[1]) + second, other))
                yield from (_Source(quantity, (column, partner)) for partner in partners)
    for quantity, pattern in SINGLES:
        yield from (_Source(quantity, (column,)) for column, name in enumerate(names) if re.fullmatch(pattern, name))


def _number(cell: str) -> float:
    try:
        return spreadsheets.number(cell)
    except ValueError:  # as QGroundControl's --.-- is
        return math.nan


def _numbers(cells: Sequence[str], unread: set[str]) -> Array:
    """Cells that hold digits, but no number, are added to `unread`."""
    known = {cell: _number(cell) for cell in set(cells)}
    unread.update(cell for cell, value in known.items() if math.isnan(value) and re.search(r"\d", cell))
    return np.fromiter(map(known.__getitem__, cells), float, len(cells))


def _time_columns(path: Path, names: list[str]) -> list[int]:
    if "date" in names and "time" in names:
        return [names.index("date"), names.index("time")]
    if not (known := [names.index(name) for name in TIME_COLUMNS if name in names]):
        raise CluieError(f"{path} has no column of times; its first row must name a Timestamp, or a Date and a Time")
    return known[:1]


def _batches(rows: Iterator[list[str]], columns: list[int]) -> Iterator[list[tuple[str, ...]]]:
    """Of those columns alone. A row that is cut short gives empty cells, since its last may be cut too."""
    pick, width, batch = operator.itemgetter(*columns), max(columns) + 1, []
    for row in filter(any, rows):
        batch.append(pick(row) if len(row) >= width else ("",) * len(columns))
        if len(batch) == ROWS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def _check_times(path: Path, times: Array, example: str) -> None:
    known = times[np.isfinite(times)]
    remedy = "a spreadsheet may have cut them; use the original, or format them as yyyy-mm-dd hh:mm:ss.000"
    if not len(times):
        raise CluieError(f"{path} has no rows under its heading")
    if not len(known):
        raise CluieError(f"{path} has no whole date and time: its first is '{example[:40]}'; {remedy}")
    if not (known % 60).any() and 2 * len(np.unique(known)) <= len(known):
        raise CluieError(f"the times in {path} have no seconds; {remedy}")
    if unread := len(times) - len(known):
        log.warning("%s is damaged: %d of its rows can't be read, and the rest were", path.name, unread)


def read_csv(path: Path, near: float) -> list[Series]:
    """`near` is about the camera's time, which settles a date that can be read in two ways."""
    with spreadsheets.reading(path, MAX_BYTES) as (headings, rows):
        names = [re.sub(r"[_ ]", "", _UNITS.sub("", heading.lower())) for heading in headings]
        timed, sources = _time_columns(path, names), list(_sources(names))
        if not sources:
            raise CluieError(f"{path} has no column called latitude and longitude, depth, altitude or heading")
        columns = sorted({column for source in sources for column in source.columns})
        parts, has_zone, example = [np.empty((0, 1 + len(columns)))], False, ""
        unread = set[str]()
        for batch in _batches(rows, timed + columns):
            cells = list(zip(*batch, strict=True))
            texts = list(map(" ".join, zip(*cells[: len(timed)], strict=True)))
            times, are_zoned = read_times(texts, near)
            has_zone, example = has_zone or are_zoned, example or texts[0]
            parts.append(np.column_stack([times, *(_numbers(each, unread) for each in cells[len(timed) :])]))
    table = np.vstack(parts)
    _check_times(path, table[:, 0], example)
    if unread:
        log.warning("%s has %d values that are no plain numbers, such as %r", path.name, len(unread), min(unread)[:40])
    has_zone = has_zone or "utc" in headings[timed[-1]].lower()
    found = []
    for quantity, used in sources:
        values = table[:, [1 + columns.index(column) for column in used]]
        is_upward = quantity == "depth" and (names[used[0]] == "altituderelative" or np.nansum(np.sign(values)) < 0)
        name = "+".join(headings[column] for column in used)
        found.append(Series(quantity, name, table[:, 0], -values if is_upward else values, has_zone))
    return found
