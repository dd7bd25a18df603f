"""A map as a small YAML file, or as a 3D LUT."""

import itertools
import os
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import FIELD, digest
from cluie_ros.base.schema import build, expect
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.fitting import MAX_CELLS
from cluie_ros.correction.light_field import LightField
from cluie_ros.weights.terms import ANY_USE

MAP_FORMAT = "cluie_ros colour map"
PLAIN_VERSION, MAP_VERSION = 1, 2  # the first holds a matrix alone
NO_SURVEY_LUT = "a .cube can't hold a survey map, which varies over the frame; end the name in .yaml"
LIGHT_DECIMALS = 3
_MAX_BYTES, _MOST_NODES, _LARGEST_TERM = 1 << 20, 8000, 256
_LUT_SIDE, _LUT_COMMENT_WIDTH = 33, 200
_CHANNELS = ("red", "green", "blue")


def _numbers(lines: Iterable[str], name: str) -> Array:
    """Rows of numbers are kept as text, which YAML reads many times sooner than lists."""
    rows = [line.split() for line in lines]
    expect(len({len(row) for row in rows}) == 1, name, "ragged", "as many numbers in each row")
    numbers = np.array(rows, float)
    largest = float(np.abs(numbers).max())
    expect(largest <= _LARGEST_TERM, f"the largest of {name}", largest, f"at most {_LARGEST_TERM}")
    return numbers


@dataclass(frozen=True)
class _AtRange:
    range: float
    gain: tuple[str, ...]
    backscatter: tuple[str, ...]


@dataclass(frozen=True)
class _Stored:
    format: str
    version: int
    red: tuple[float, ...]
    green: tuple[float, ...]
    blue: tuple[float, ...]
    curves: tuple[str, ...] = ()
    usual_range: float = 1.0
    light: tuple[_AtRange, ...] = ()

    def __post_init__(self) -> None:
        for name in _CHANNELS:
            terms = list(getattr(self, name))
            usable = len(terms) == 4 and max(map(abs, terms)) <= _LARGEST_TERM
            expect(usable, name, terms, f"four numbers from -{_LARGEST_TERM} to {_LARGEST_TERM}")
        is_plain = not (self.curves or self.light)
        expect(
            is_plain or self.version == MAP_VERSION, "its version", self.version, "2, as it holds more than a matrix"
        )

    def tone_curves(self) -> Array | None:
        if not self.curves:
            return None
        curves = _numbers(self.curves, "curves")
        usable = len(curves) == 3 and curves.shape[1] > 1 and curves.min() >= 0 and curves.max() <= 1
        expect(usable, "curves", f"{len(curves)} rows", "three, each of two numbers or more from 0 to 1")
        return curves

    def light_field(self) -> LightField | None:
        if not self.light:
            return None
        ranges, cells = np.array([each.range for each in self.light]), len(self.light[0].gain)
        are_rising = min(ranges[0], self.usual_range) > 0 and (np.diff(ranges) > 0).all()
        expect(are_rising, "the ranges", ranges.tolist(), "rising ones, above 0")
        tables = _numbers([row for each in self.light for row in (*each.gain, *each.backscatter)], "light")
        is_square = 0 < cells <= MAX_CELLS and tables.shape == (2 * cells * len(ranges), 3 * cells)
        expect(
            is_square, "light", f"{tables.shape[0]} rows", f"square grids of one size, up to {MAX_CELLS} cells a side"
        )
        gains, backscatter = tables.reshape(len(ranges), 2, cells, cells, 3).swapaxes(0, 1)
        return LightField(ranges, gains, backscatter, self.usual_range)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[object, object]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise CluieError("a line's name stands twice in it")
        return dict(mapping.items())


def is_lut(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".cube"


def save_map(path: str | os.PathLike[str], colour_map: ColourMap, record: str, replace: bool = True) -> None:
    """The map is at full strength, and `record` says what made it."""
    lines = (_lut_lines if is_lut(path) else _yaml_lines)(colour_map.as_saved(), record)
    atomic.write_bytes(Path(path).expanduser(), "".join(f"{line}\n" for line in lines).encode(), replace)


def _rows(table: Array, decimals: int, indent: int) -> list[str]:
    return [f"{' ' * indent}- '{' '.join(f'{number:.{decimals}f}' for number in row.ravel())}'" for row in table]


def _yaml_lines(colour_map: ColourMap, record: str) -> list[str]:
    curves, light = colour_map.curves, colour_map.light
    rows = (", ".join(f"{term:.6f}" for term in row) for row in colour_map.matrix[0, 0])
    lines = [
        "# Each channel is a * red + b * green + c * blue + d, on colours from 0 to 1.",
        f"format: {MAP_FORMAT}",
        f"version: {PLAIN_VERSION if curves is None and light is None else MAP_VERSION}",
        *(f"{name}: [{row}]" for name, row in zip(_CHANNELS, rows, strict=True)),
        f"{FIELD}: {record}",
    ]
    if curves is not None:
        lines += ["# Before that, red, green and blue each go through a curve, with even steps from 0 to 1.", "curves:"]
        lines += _rows(curves, 6, 2)
    if light:
        lines += [
            "# Before that, a colour becomes (colour - backscatter) * gain. A row holds each cell's three numbers."
        ]
        lines += [f"usual_range: {light.usual_range:.{LIGHT_DECIMALS}f}", "light:"]
        for distance, gains, backscatter in zip(light.ranges, light.gains, light.backscatter, strict=True):
            lines += [f"  - range: {distance:.{LIGHT_DECIMALS}f}", "    gain:", *_rows(gains, LIGHT_DECIMALS, 6)]
            lines += ["    backscatter:", *_rows(backscatter, LIGHT_DECIMALS, 6)]
    return lines


def _lut_lines(colour_map: ColourMap, record: str) -> list[str]:
    """Some programs refuse a value outside 0 to 1, or a line of 250 bytes."""
    if colour_map.light:
        raise CluieError(NO_SURVEY_LUT)
    blue_green_red = np.indices((_LUT_SIDE,) * 3).reshape(3, -1).T / (_LUT_SIDE - 1)  # red changes fastest
    rows = ("{:.6f} {:.6f} {:.6f}".format(*row) for row in colour_map.of_colours(blue_green_red[:, ::-1]).clip(0, 1))
    comment = textwrap.wrap(record, _LUT_COMMENT_WIDTH, drop_whitespace=False)
    return [*(f"# {line}" for line in comment), 'TITLE "cluie_ros"', f"LUT_3D_SIZE {_LUT_SIDE}", *rows]


def _parsed(path: str | os.PathLike[str]) -> dict[str, Any]:
    if is_lut(path):
        raise CluieError("it is a LUT, which is for other programs; save the map under a name that ends in .yaml")
    with Path(path).expanduser().open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise CluieError(f"it is past the limit of {_MAX_BYTES >> 10} KiB")
    for count, event in enumerate(yaml.parse(data, _Loader)):
        if isinstance(event, yaml.AliasEvent):
            raise CluieError("it uses a YAML alias; write each number out")
        if count > _MOST_NODES:
            raise CluieError(f"it is past the limit of {_MOST_NODES} entries")
    found = yaml.load(data, _Loader)
    if not isinstance(found, dict) or "format" not in found:
        raise CluieError(f"it lacks the line 'format: {MAP_FORMAT}'; make one with --save-map")
    expect(found["format"] == MAP_FORMAT, "its format", found["format"], repr(MAP_FORMAT))
    expect(
        found.get("version") in (PLAIN_VERSION, MAP_VERSION), "its version", found.get("version"), "the number 1 or 2"
    )
    return found


def _recorded_depth(record: object) -> int:
    match record:
        case {"settings": {"bit_depth": int(depth)}} if 8 <= depth <= 16:
            return depth
    return 0


def load_map(path: str | os.PathLike[str]) -> ColourMap:
    try:
        found = _parsed(path)
        record = found.pop(FIELD, None)
        licence = str(record.get("terms", "")) if isinstance(record, dict) else ""
        stored = build(_Stored, found, "it")
        terms = np.array([[[getattr(stored, name) for name in _CHANNELS]]])
        return ColourMap(terms, stored.tone_curves(), stored.light_field(), _recorded_depth(record), licence).as_saved()
    except OSError as error:
        raise CluieError(f"can't read the map {path}: {error.strerror}") from error
    except (CluieError, yaml.YAMLError, RecursionError, ValueError) as error:
        raise CluieError(f"can't use the map {path}: {' '.join(str(error).split())}") from error


def map_record(path: str | os.PathLike[str], colour_map: ColourMap) -> dict[str, str]:
    """For the record of what made an output."""
    restricted = {"terms": colour_map.terms} if colour_map.terms not in ("", ANY_USE) else {}
    return {"map": f"{Path(path).name} {digest(colour_map.tobytes())}"} | restricted


def unused_name(path: Path) -> Path:
    """NAME, or else NAME-2 and so on."""
    names = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], names) if not os.path.lexists(each))
