"""Reads dates and times as logs and spreadsheets write them."""

import contextlib
import functools
import math
import re
from collections.abc import Sequence
from datetime import datetime, timezone

import numpy as np

from cluie_ros.base import spreadsheets
from cluie_ros.base.arrays import Array

_DATE = re.compile(r"(\d{1,4})[-/.:_](\d\d?)[-/.:_](\d{1,4})")
_TIME = re.compile(r"(?i)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])m)?\s*(z|utc|[-+]\d\d(?::?\d\d)?)?")
_FIRST_SECOND = 946e6  # of the year 2000


@functools.lru_cache(maxsize=64)
def _midnight(text: str, near: float) -> float:
    """10/8/2024 is the 8th of October or the 10th of August, whichever is nearer to `near`."""
    if not (found := _DATE.fullmatch(text)):
        return math.nan
    first, second, third = map(int, found.groups())
    year = third if third > 99 else 2000 + third
    readings = []
    for date in [(first, second, third)] if first > 99 else [(year, first, second), (year, second, first)]:
        with contextlib.suppress(ValueError):
            readings.append(datetime(date[0], date[1], date[2], tzinfo=timezone.utc).timestamp())
    return min(readings, key=lambda reading: abs(reading - near), default=math.nan)


@functools.lru_cache(maxsize=64)
def _zone_seconds(zone: str) -> int:
    digits = zone[1:].replace(":", "").ljust(4, "0")
    return 0 if zone[0] not in "+-" else int(zone[0] + "1") * (3600 * int(digits[:2]) + 60 * int(digits[2:]))


def _since_1970(text: str) -> float:
    """In seconds, or in thousandths, millionths or billionths of one."""
    try:
        count = spreadsheets.number(text)
    except ValueError:
        return math.nan
    return count / 1000 ** int(math.log(count / _FIRST_SECOND, 1000)) if _FIRST_SECOND < count < 1e20 else math.nan


def read_times(texts: Sequence[str], near: float) -> tuple[Array, bool]:
    """Seconds since 1970, with NaN for what is no time; and whether they have a zone."""
    times, zoned = [], 0
    for text in texts:
        date, _, clock = text.strip().replace("T", " ", 1).partition(" ")
        if not (found := _TIME.fullmatch(clock.lstrip())):
            times.append(count := _since_1970(text))
            zoned += not math.isnan(count)
            continue
        hours, minutes, seconds, half, zone = found.groups()
        hour = int(hours) % 12 + (12 if half in "pP" else 0) if half else int(hours)
        time = (
            _midnight(date, near) + 3600 * hour + 60 * int(minutes) + (spreadsheets.number(seconds) if seconds else 0)
        )
        times.append(time - _zone_seconds(zone) if zone else time)
        zoned += bool(zone)
    return np.array(times), 2 * zoned > len(texts)
