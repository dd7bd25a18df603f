"""The least time that a network could take in FP32: its arithmetic, at the cores' peak rate."""

import functools
import math

import numpy as np

from cluie_ros.kernels.native.library import call_in, instruction_sets, open_build
from cluie_ros.tools.bench.peers import Job
from cluie_ros.weights.settings import DEPTHS, Settings

PEAK_FLOP = 2e10  # about as long as a pass of the network, so that both meet the same host


def flop_a_pixel(settings: Settings) -> float:
    """Of the matrix products and convolutions, done the plain way. Each depth has a quarter of the tokens."""

    def depth(name: str) -> int:
        kind, place = name.split(".")[:2]
        return DEPTHS[int(place)] if kind == "stages" else int(place) + (kind == "up") if place.isdigit() else 0

    shapes = {name: shape for name, shape in settings.shapes().items() if len(shape) > 1}
    return float(sum(2 * math.prod(shape) / 4 ** depth(name) for name, shape in shapes.items()))


def peaks(threads: int) -> dict[str, Job]:
    """PEAK_FLOP of multiply-adds in registers, on each instruction set."""
    arguments = "cluie_multiply_adds", PEAK_FLOP, 1e-6, threads, np.zeros(threads, np.float32)
    return {name: functools.partial(call_in, open_build(name), *arguments) for name in instruction_sets()}
