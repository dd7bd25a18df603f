"""What each full frame costs, beside a plain copy of it."""

import itertools
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from cluie_ros.arrays import Array, to_floats
from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.correction.grid import apply, fit, shrink
from cluie_ros.encodings import Decoder
from cluie_ros.encodings.compressed import JPEG_FORMAT, encode_jpeg
from cluie_ros.frame import Frame
from cluie_ros.metrics.classical import stretch_and_clahe
from cluie_ros.recordings.base import as_message
from cluie_ros.timing import Timing, interleave
from cluie_ros.water.dive import Dive

SHAPES = {"720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
RING_BYTES = 300 << 20  # more than any last-level cache
COPY = "copy"


def _ring(array: Array) -> Iterator[Array]:
    return itertools.cycle([array.copy() for _ in range(math.ceil(RING_BYTES / array.nbytes))])


def _measure(width: int, height: int, rounds: int) -> dict[str, Timing]:
    pixels, side, decoder = Dive(width, height).frame(0), CpuBackend.default_size, Decoder()
    small = shrink(Frame(pixels), side)
    correction = fit(small, to_floats(stretch_and_clahe(small)))
    sources, targets, raw = _ring(pixels), _ring(pixels), as_message(Frame(pixels), 0)
    jpeg = SimpleNamespace(header=raw.header, format=JPEG_FORMAT, data=encode_jpeg(pixels, "rgb", 90))

    def decode(encoding: str, depth: int) -> Any:
        data = next(sources).reshape(-1)[: depth * width * height]
        message = SimpleNamespace(**vars(raw) | {"encoding": encoding, "step": depth * width, "data": data})
        return decoder.decode(message)[0].frame()

    def both() -> None:
        frame = Frame(next(sources))
        apply(frame, correction, next(targets))
        shrink(frame, side)

    jobs = {
        COPY: lambda: np.copyto(next(targets), next(sources)),
        "decode bgr8": lambda: decode("bgr8", 3),
        "decode yuyv": lambda: decode("yuyv", 2),
        "decode Bayer": lambda: decode("bayer_rggb8", 1),
        "decode JPEG": lambda: decoder.decode(jpeg)[0].frame(),
        "shrink": lambda: shrink(Frame(next(sources)), side),
        "apply": lambda: apply(Frame(next(sources)), correction, next(targets)),
        "shrink and apply": both,
    }
    return interleave(jobs, rounds, repeats=4)


def measure_frames(rounds: int) -> dict[str, dict[str, Timing]]:
    """By the frame's size and the step, on one thread."""
    return {name: _measure(*shape, rounds) for name, shape in SHAPES.items()}
