"""Measurements over time, and what they say of one moment."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError

# Position is latitude and longitude. Depth is below the surface, and altitude above the seabed. Heading is in degrees
# from north, and track is a local x and y. Lengths are in metres.
QUANTITIES = ("position", "depth", "altitude", "heading", "track")
LONGEST_GAP_S = 5.0
SHORTEST_STEP_S = 0.09  # a reader may ignore the messages that come sooner than this
METRES_A_DEGREE = 111_320


class Reading(NamedTuple):
    position: tuple[float, ...] | None = None
    depth: float | None = None
    altitude: float | None = None
    heading: float | None = None
    track: tuple[float, ...] | None = None

    def metres_from(self, other: "Reading") -> float | None:
        if self.track and other.track:
            return math.dist(self.track, other.track)
        if not (self.position and other.position):
            return None
        north, east = np.subtract(self.position, other.position)
        return METRES_A_DEGREE * math.hypot(north, _turn(east) * math.cos(math.radians(self.position[0])))


def _turn(degrees: float) -> float:
    """The short way round."""
    return (degrees + 180) % 360 - 180


@dataclass(frozen=True, eq=False)
class Series:
    quantity: str
    name: str  # of the topic, the message or the column
    times: Array  # seconds since 1970
    values: Array  # (times, 1 or 2)
    has_zone: bool = True  # or else the times are those on a wall clock, written as if it were in UTC

    def cleaned(self) -> "Series":
        """In order, and with only the values that mean something."""
        values = self.values
        good = np.isfinite(self.times) & np.isfinite(values).all(axis=1)
        if self.quantity == "position":
            good &= values.any(axis=1) & (np.abs(values) <= [90, 180]).all(axis=1)
        elif self.quantity == "altitude":  # a sounder gives 0 or less when it has lost the bottom
            good &= values[:, 0] > 0
        order = np.flatnonzero(good)[np.argsort(self.times[good], kind="stable")]
        return dataclasses.replace(self, times=self.times[order], values=values[order])

    def clock(self, when: datetime) -> float:
        """A time with no zone is in the camera's. A camera with none is in this computer's."""
        return when.timestamp() if self.has_zone else when.replace(tzinfo=timezone.utc).timestamp()

    def at(self, when: datetime) -> Array | None:
        time, times = self.clock(when), self.times
        after = int(np.searchsorted(times, time - 1e-5))
        if after < len(times) and times[after] <= time + 1e-5:
            return np.asarray(self.values[after])
        if not 0 < after < len(times) or (gap := times[after] - times[after - 1]) > LONGEST_GAP_S:
            return None
        start, step = self.values[after - 1], self.values[after] - self.values[after - 1]
        if self.quantity in ("heading", "position"):
            step = _turn(step)
        return np.asarray(start + step * (time - times[after - 1]) / gap)


class Collector:
    """Makes series of single messages."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[tuple[float, ...]]] = defaultdict(list)
        self._taken_at: dict[object, float] = {}

    def wants(self, source: object, time: float) -> bool:
        """Ask before a message is parsed, which is most of the work."""
        if 0 <= time - self._taken_at.get(source, -math.inf) < SHORTEST_STEP_S:
            return False
        self._taken_at[source] = time
        return True

    def add(self, name: str, time: float, values: Mapping[str, Sequence[float]]) -> None:
        for quantity, value in values.items():
            self._rows[quantity, name].append((time, *value))

    def series(self) -> list[Series]:
        tables = {key: np.array(rows, float) for key, rows in self._rows.items()}
        return [Series(*key, table[:, 0], table[:, 1:]) for key, table in tables.items()]


def _joined(found: Iterable[Series]) -> list[Series]:
    """Those of one name, as several files of one log give them."""
    groups = defaultdict(list)
    for series in found:
        groups[series.quantity, series.name, series.has_zone].append(series)
    joined = (
        Series(quantity, name, np.concatenate([s.times for s in parts]), np.vstack([s.values for s in parts]), has_zone)
        for (quantity, name, has_zone), parts in groups.items()
    )
    return [series for series in map(Series.cleaned, joined) if len(series.times)]


class Telemetry:
    """`found` has the likelier series first. `choices` names others, and `offset` is added to the camera's clock."""

    def __init__(self, found: Iterable[Series], choices: Mapping[str, str] | None = None, offset: float = 0.0) -> None:
        self._offset = timedelta(seconds=offset)
        self._offered = {quantity: list[Series]() for quantity in QUANTITIES}
        for series in _joined(found):
            self._offered[series.quantity].append(series)
        self.chosen = {quantity: offered[0] for quantity, offered in self._offered.items() if offered}
        self.chosen |= {quantity: self._named(quantity, name) for quantity, name in (choices or {}).items()}

    def _named(self, quantity: str, name: str) -> Series:
        offered, wanted = self._offered[quantity], name.lower()
        exact = [series for series in offered if series.name.lower() == wanted]
        if not (matches := exact or [series for series in offered if wanted in series.name.lower()]):
            names = ", ".join(series.name for series in offered) or "nothing"
            raise CluieError(f"the telemetry has no {quantity} from {name}; it has that from {names}")
        return matches[0]

    def describe(self) -> list[str]:
        lines = []
        for quantity, chosen in self.chosen.items():
            others = ", ".join(series.name for series in self._offered[quantity] if series is not chosen)
            choice = f"; --telemetry-source {quantity}=NAME chooses from {others}" if others else ""
            lines.append(f"the {quantity} is from {chosen.name}{choice}")
        return lines

    def at(self, when: datetime | None) -> Reading:
        values = {name: series.at(when + self._offset) for name, series in self.chosen.items()} if when else {}
        known = {name: value.tolist() for name, value in values.items() if value is not None}
        position, heading = known.get("position"), known.get("heading")
        return Reading(
            position and (position[0], _turn(position[1])),
            known.get("depth", [None])[0],
            known.get("altitude", [None])[0],
            heading[0] % 360 if heading else None,
            tuple(known["track"]) if "track" in known else None,
        )

    def mismatch(self, spans: Sequence[tuple[datetime, datetime]]) -> str:
        """What to do, if none of these stretches of the camera's time overlaps any series."""
        gaps, series = [], list(self.chosen.values())
        for first, last in spans:
            for each in series:
                start, end = (each.clock(when + self._offset) for when in (first, last))
                gaps.append((max(each.times[0] - end, start - each.times[-1]), each.times[0] - start))
        if not gaps or (nearest := min(gaps))[0] <= 0:
            return ""
        gap, between_starts = nearest
        apart = f"{gap:,.0f} s" + (f" ({gap / 3600:,.1f} hours)" if gap > 1800 else "")
        together = between_starts + self._offset.total_seconds()
        return (
            f"the clocks don't overlap: the telemetry lies {apart} {'after' if between_starts > 0 else 'before'} the "
            "images. Give --telemetry-offset, the seconds to add to the camera's clock: whole hours for another time "
            f"zone, or {together:.0f} if both began together"
        )
