"""Options that several commands share."""

import argparse
import math
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def ranged(kind: type[Number], low: float, high: float = math.inf) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if low <= (value := kind(text)) <= high and math.isfinite(value):
                return value
        except ValueError:
            pass
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise argparse.ArgumentTypeError(f"got '{text}'; expected a {'whole ' * (kind is int)}number {bounds}")

    return parse


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=ranged(int, 1, 256), help="CPU threads (default: one a core)")
