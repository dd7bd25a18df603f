"""These kernels against another build of them, in turns so short that a host's drift falls on both alike."""

import contextlib
import ctypes
import dataclasses
import functools
import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cluie_ros.base.errors import CluieError, UnavailableError
from cluie_ros.base.system import available_cores
from cluie_ros.correction.grid import threads_for
from cluie_ros.kernels.native.library import (
    call_in,
    has_integer_products,
    instruction_set,
    library,
    open_build,
)
from cluie_ros.kernels.native.network import describe
from cluie_ros.tools.bench.frames import SHAPES, ring, sample_correction
from cluie_ros.tools.bench.peers import Job
from cluie_ros.water.dive import Dive, drawn_images
from cluie_ros.weights import Weights

TURNS = 8  # for each of --rounds
SIDE = 128  # that a frame is shrunk to


@dataclasses.dataclass(frozen=True)
class Gain:
    """How many times as fast this build is: the median over the turns, and its 95% interval."""

    median: float
    low: float
    high: float


def open_other(folder: Path) -> ctypes.CDLL:
    try:
        other = open_build(instruction_set(), folder)
    except UnavailableError as error:
        raise CluieError(
            f"{folder} has no libcluie_{instruction_set()}; give a built cluie_ros/kernels/native"
        ) from error
    if not hasattr(other, "cluie_apply"):
        raise CluieError(f"the kernels in {folder} are of a release with another interface; give a later build")
    return other


def _gain(ours: Job, theirs: Job, turns: int) -> Gain:
    """Each turn is ours, theirs, theirs, ours, which cancels a steady drift."""

    def seconds(job: Job) -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    times = np.array([[seconds(job) for job in (ours, theirs, theirs, ours)] for _ in range(turns + 1)])[1:]
    ratios = (times[:, 1] + times[:, 2]) / (times[:, 0] + times[:, 3])
    medians = np.median(np.random.default_rng(0).choice(ratios, (1000, turns)), axis=1)
    return Gain(float(np.median(ratios)), *np.percentile(medians, [2.5, 97.5]).tolist())


@contextlib.contextmanager
def _network(kernels: ctypes.CDLL, weights: Weights, size: int, integers: bool) -> Iterator[Job]:
    layout, levels, parameters = describe(weights, integers)
    handle, out, image = ctypes.c_void_p(), np.empty((size, size, 3), np.float32), drawn_images(size, size)[0]
    order = layout, levels, parameters, parameters.size, available_cores(), ctypes.byref(handle)
    call_in(kernels, "cluie_network_create", *order)
    try:
        yield functools.partial(call_in, kernels, "cluie_network_run", handle, image, size, size, out, None)
    finally:
        kernels.cluie_network_destroy(handle)


def _frame_jobs(builds: Sequence[ctypes.CDLL], width: int, height: int) -> list[Job]:
    pixels = Dive(width, height).frame(0)
    sources, targets, maps = ring(pixels), ring(pixels), sample_correction(pixels)
    small = np.empty((SIDE, SIDE, 3), np.uint8)

    def run(kernels: ctypes.CDLL) -> None:
        frame = next(sources), height, width, 3 * width
        applying = *frame, maps, len(maps), next(targets)
        call_in(kernels, "cluie_apply", *applying, None, None, threads_for((height, width)))
        call_in(kernels, "cluie_shrink", *frame, SIDE, SIDE, small)

    return [functools.partial(run, kernels) for kernels in builds]


def measure_builds(other: ctypes.CDLL, sets: dict[str, Weights], sizes: Sequence[int], rounds: int) -> dict[str, Gain]:
    gains, turns = {}, TURNS * rounds
    for (name, weights), size, integers in itertools.product(sets.items(), sizes, {False, has_integer_products()}):
        order = weights, size, integers
        with _network(library(), *order) as ours, _network(other, *order) as theirs:
            gains[f"{name} at {size}x{size}{', int16' if integers else ''}"] = _gain(ours, theirs, turns)
    for name, shape in SHAPES.items():
        ours, theirs = _frame_jobs([library(), other], *shape)
        gains[f"shrink and apply at {name}"] = _gain(ours, theirs, TURNS * turns)
    return gains
