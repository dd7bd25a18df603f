"""What each full frame costs, beside a plain copy of it."""

import itertools
import math
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.base.arrays import Array, to_floats
from cluie_ros.base.frame import Frame, prepared
from cluie_ros.base.mask import Mask
from cluie_ros.base.timing import Timing, interleave
from cluie_ros.correction.grid import Correction, apply, fit, shrink
from cluie_ros.io.messages import Decoder
from cluie_ros.io.messages.compressed import JPEG_FORMAT, encode_jpeg
from cluie_ros.io.recordings.base import as_message
from cluie_ros.metrics.classical import stretch_and_clahe
from cluie_ros.stream.stream import Controls, Stream
from cluie_ros.water.dive import Dive

SHAPES = {"720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
RING_BYTES = 300 << 20  # more than any last-level cache
COPY, STREAM, CONTROLLED = "copy", "a stream's step", "with contrast and mask"
FITTINGS = [[0, 0, 1, 0.08], [0.3, 0.8, 0.4, 0.2]]  # a line of text, and a gripper


def ring(array: Array) -> Iterator[Array]:
    return itertools.cycle([array.copy() for _ in range(math.ceil(RING_BYTES / array.nbytes))])


def sample_correction(pixels: Array) -> Correction:
    small = shrink(Frame(pixels), CpuBackend.default_size)
    return fit(small, to_floats(stretch_and_clahe(small)))


def _measure(width: int, height: int, rounds: int) -> dict[str, Timing]:
    pixels, side, decoder = Dive(width, height).frame(0), CpuBackend.default_size, Decoder()
    correction = sample_correction(pixels)
    sources, targets, raw = ring(pixels), ring(pixels), as_message(Frame(pixels), 0)
    jpeg = SimpleNamespace(header=raw.header, format=JPEG_FORMAT, data=encode_jpeg(pixels, "rgb", 90))

    def decode(encoding: str, depth: int) -> Any:
        data = next(sources).reshape(-1)[: depth * width * height]
        message = SimpleNamespace(**vars(raw) | {"encoding": encoding, "step": depth * width, "data": data})
        return decoder.decode(message)[0].frame()

    def both() -> None:
        apply(Frame(next(sources), copies={side: None}), correction, next(targets))

    def streaming(contrast: float, mask: Mask | None) -> Callable[[], None]:
        """All that a frame goes through when its correction is renewed each time, but for the network."""
        stream, controls, times = Stream(fade_in=False), Controls(contrast=contrast), itertools.count(step=1 / 30)

        def step() -> None:
            frame, now = prepared(Frame(next(sources)), mask), next(times)
            stream.observe(frame, now, now, controls)
            cast(dict[int, Any], frame.copies).setdefault(side, None)
            apply(frame, stream.advance(now, controls, frame), next(targets))
            stream.scene(frame, side, now)
            stream.accept(correction, stream.epoch, now, controls)

        return step

    jobs = {
        COPY: lambda: np.copyto(next(targets), next(sources)),
        "decode bgr8": lambda: decode("bgr8", 3),
        "decode yuyv": lambda: decode("yuyv", 2),
        "decode Bayer": lambda: decode("bayer_rggb8", 1),
        "decode JPEG": lambda: decoder.decode(jpeg)[0].frame(),
        "shrink": lambda: shrink(Frame(next(sources)), side),
        "apply": lambda: apply(Frame(next(sources)), correction, next(targets)),
        "shrink and apply": both,
        STREAM: streaming(0, None),
        CONTROLLED: streaming(1, Mask(boxes=np.array(FITTINGS))),
    }
    return interleave(jobs, rounds, repeats=4)


def measure_frames(rounds: int) -> dict[str, dict[str, Timing]]:
    """By the frame's size and the step."""
    return {name: _measure(*shape, rounds) for name, shape in SHAPES.items()}
