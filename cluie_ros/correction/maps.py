"""A held colour matrix, as a small YAML file or as a 3D LUT."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import FIELD, digest
from cluie_ros.base.schema import build, expect
from cluie_ros.correction.fitting import Correction, apply_matrix

MAP_FORMAT, MAP_VERSION = "cluie_ros colour map", 1
_MAX_BYTES, _LARGEST_TERM = 16 << 10, 256
_STEPS = 4096  # to one. With terms this coarse the kernels' sums are exact, in whatever order the channels come
_LUT_SIDE = 17
_CHANNELS = ("red", "green", "blue")


@dataclass(frozen=True)
class _Stored:
    format: str
    version: int
    red: tuple[float, ...]
    green: tuple[float, ...]
    blue: tuple[float, ...]

    def __post_init__(self) -> None:
        for name in _CHANNELS:
            terms = list(getattr(self, name))
            usable = len(terms) == 4 and max(map(abs, terms)) <= _LARGEST_TERM
            expect(usable, name, terms, f"four numbers from -{_LARGEST_TERM} to {_LARGEST_TERM}")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[object, object]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise CluieError("a line's name stands twice in it")
        return dict(mapping.items())


def rounded(correction: Correction) -> Correction:
    """As it will be applied once it is saved and loaded."""
    coarse: Correction = (np.rint(correction * _STEPS) / _STEPS).astype(np.float32)
    return coarse


def _is_lut(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".cube"


def save_map(path: str | os.PathLike[str], correction: Correction, record: str) -> None:
    """`correction` is one matrix, at full strength, and `record` says what made it."""
    lines = (_lut_lines if _is_lut(path) else _yaml_lines)(rounded(correction), record)
    atomic.write_bytes(Path(path).expanduser(), "".join(f"{line}\n" for line in lines).encode())


def _yaml_lines(correction: Correction, record: str) -> list[str]:
    rows = (", ".join(f"{term:.6f}" for term in row) for row in correction[0, 0])
    return [
        "# Each channel is a * red + b * green + c * blue + d, on colours from 0 to 1.",
        f"format: {MAP_FORMAT}",
        f"version: {MAP_VERSION}",
        *(f"{name}: [{row}]" for name, row in zip(_CHANNELS, rows, strict=True)),
        f"{FIELD}: {record}",
    ]


def _lut_lines(correction: Correction, record: str) -> list[str]:
    """Its values aren't clipped, so that interpolating between them gives the matrix exactly."""
    blue_green_red = np.indices((_LUT_SIDE,) * 3).reshape(3, -1).T / (_LUT_SIDE - 1)  # red changes fastest
    rows = ("{:.6f} {:.6f} {:.6f}".format(*row) for row in apply_matrix(correction, blue_green_red[:, ::-1]))
    return [f"# {record}", 'TITLE "cluie_ros"', f"LUT_3D_SIZE {_LUT_SIDE}", *rows]


def load_map(path: str | os.PathLike[str]) -> Correction:
    try:
        if _is_lut(path):
            raise CluieError("it is a LUT, which is for other programs; save the map under a name that ends in .yaml")
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise CluieError(f"it is past the limit of {_MAX_BYTES >> 10} KiB")
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(data)):
            raise CluieError("it uses a YAML alias; write each number out")
        found = yaml.load(data, _Loader)
        if not isinstance(found, dict) or "format" not in found:
            raise CluieError(f"it lacks the line 'format: {MAP_FORMAT}'; make one with --save-map")
        expect(found["format"] == MAP_FORMAT, "its format", found["format"], repr(MAP_FORMAT))
        expect(found.get("version") == MAP_VERSION, "its version", found.get("version"), f"the number {MAP_VERSION}")
        found.pop(FIELD, None)
        stored = build(_Stored, found, "it")
    except OSError as error:
        raise CluieError(f"can't read the colour map {path}: {error.strerror}") from error
    except (CluieError, yaml.YAMLError, RecursionError, ValueError) as error:
        raise CluieError(f"can't use the colour map {path}: {' '.join(str(error).split())}") from error
    terms = np.array([[[getattr(stored, name) for name in _CHANNELS]]])
    return rounded(terms)


def map_record(path: str | os.PathLike[str], correction: Correction) -> dict[str, str]:
    """For the record of what made an output."""
    return {"map": f"{Path(path).name} {digest(correction.tobytes())}"}


def unused_name(path: Path) -> Path:
    """NAME, or else NAME-2 and so on."""
    names = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], names) if not os.path.lexists(each))
