"""Checks on what users type."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cluie_ros.base.errors import CluieError
from cluie_ros.base.file_set import FileSet
from cluie_ros.base.schema import KINDS

Number = TypeVar("Number", int, float)


def ranged(kind: type[Number], low: float, high: float = math.inf) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if low <= (value := kind(text)) <= high and math.isfinite(value):
                return value
        except ValueError:
            pass
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise argparse.ArgumentTypeError(f"got '{text}'; expected {KINDS[kind]} {bounds}")

    return parse


def protect_input(source: Path, target: Path, folder_too: bool = False) -> None:
    """Refuses an output that is the input or, with `folder_too`, lies inside it."""
    inputs = FileSet([source])
    same = inputs.find(target)
    if same or (folder_too and any(map(inputs.find, target.resolve().parents))):
        raise CluieError(
            f"the output {target} is {'the' if same else 'inside the'} input, which is never written to; choose another"
        )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
