"""What each full frame costs, beside a plain copy of it."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.base.arrays import Array, to_floats
from cluie_ros.base.frame import BT709, AnyFrame, Frame, Planes, masked, yuv_matrix
from cluie_ros.base.mask import Mask
from cluie_ros.base.pixels import resize
from cluie_ros.base.timing import Timing, interleave
from cluie_ros.correction.grid import Correction, apply, corrected, fit, shrink
from cluie_ros.io.messages import CompressedImage, Decoder, Header, RawImage
from cluie_ros.io.messages.compressed import JPEG_FORMAT, encode_jpeg
from cluie_ros.metrics.classical import stretch_and_clahe
from cluie_ros.metrics.cleanliness import snowfall
from cluie_ros.stream.cleaner import Cleaner
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.result import Estimate, Origin
from cluie_ros.stream.temporal import TemporalFilter
from cluie_ros.water.dive import Dive

SHAPES = {"720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
RING_BYTES = 300 << 20  # more than any last-level cache
COPY, STREAM, CONTROLLED = "copy", "a stream's step", "with contrast and mask"
CLEANED, JPEG, JPEG_PLANES = "with snow and denoise", "JPEG, decoded and corrected", "the same, as YUV"
_CLIP = 4  # frames, played to and fro
FITTINGS = [[0, 0, 1, 0.08], [0.3, 0.8, 0.4, 0.2]]  # a line of text, and a gripper


def ring(array: Array) -> Iterator[Array]:
    return itertools.cycle([array.copy() for _ in range(math.ceil(RING_BYTES / array.nbytes))])


def sample_correction(pixels: Array) -> Correction:
    small = shrink(Frame(pixels), CpuBackend.default_size)
    return fit(small, to_floats(stretch_and_clahe(small)))


def _measure(width: int, height: int, rounds: int) -> dict[str, Timing]:
    pixels, side, decoder = Dive(width, height).frame(0), CpuBackend.default_size, Decoder()
    correction = sample_correction(pixels)
    sources, targets = ring(pixels), ring(pixels)
    jpeg = CompressedImage(Header(0), JPEG_FORMAT, encode_jpeg(pixels, "rgb", 90))

    def decode(encoding: str, depth: int) -> Any:
        data = next(sources).reshape(-1)[: depth * width * height]
        message = RawImage(Header(0), encoding, width, height, depth * width, data)
        return decoder.decode(message)[0].frame()

    def jpeg_corrected(planes: bool) -> None:
        corrected(Decoder(jpeg_planes=planes).decode(jpeg)[0].frame(), correction)

    def cleaning(planes: bool) -> Callable[[], None]:
        """A stream's step on a moving dive with snow and noise in it, since a still one is less work."""
        dive, rng, clip = Dive(width, height), np.random.default_rng(0), list[AnyFrame]()
        for number, snow in enumerate(snowfall(_CLIP)):
            added = resize(snow, width, height, cv2.INTER_LINEAR) + rng.normal(0, 3, (height, width))
            frame = Frame((dive.frame(number / 30) + added[..., None]).clip(0, 255).astype(np.uint8))
            clip.append(Planes.of(frame, yuv_matrix(BT709, False)) if planes else frame)
        frames, cleaner, controls = itertools.cycle([*clip, *clip[-2:0:-1]]), Cleaner(), Controls(snow=1, denoise=1)
        return streaming(0, None, lambda now: cleaner.clean(next(frames), now, controls))

    def streaming(
        contrast: float, mask: Mask | None, source: Callable[[float], AnyFrame] | None = None
    ) -> Callable[[], None]:
        """All that a frame goes through when its correction is renewed each time, but for the network."""
        stream, controls, times = (
            TemporalFilter(fade_in=False),
            Controls(contrast=contrast),
            itertools.count(step=1 / 30),
        )

        def step() -> None:
            now = next(times)
            frame = source(now) if source else masked(Frame(next(sources)), mask)
            stream.observe(frame, now, now, controls)
            shown = stream.advance(now, controls, frame).correction
            apply(frame, shown, next(targets)) if isinstance(frame, Frame) else corrected(frame, shown)
            stream.scene(frame, side, now)
            stream.accept(Estimate(correction, Origin.NETWORK, now), stream.epoch, controls)

        return step

    jobs = {
        COPY: lambda: np.copyto(next(targets), next(sources)),
        "decode bgr8": lambda: decode("bgr8", 3),
        "decode yuyv": lambda: decode("yuyv", 2),
        "decode Bayer": lambda: decode("bayer_rggb8", 1),
        "decode JPEG": lambda: decoder.decode(jpeg)[0].frame(),
        JPEG: lambda: jpeg_corrected(False),
        JPEG_PLANES: lambda: jpeg_corrected(True),
        "shrink": lambda: shrink(Frame(next(sources)), side),
        "apply": lambda: apply(Frame(next(sources)), correction, next(targets)),
        STREAM: streaming(0, None),
        CONTROLLED: streaming(1, Mask(boxes=np.array(FITTINGS))),
        CLEANED: cleaning(False),
        f"{CLEANED}, YUV": cleaning(True),
    }
    return interleave(jobs, rounds, repeats=4)


def measure_frames(rounds: int) -> dict[str, dict[str, Timing]]:
    """By the frame's size and the step."""
    return {name: _measure(*shape, rounds) for name, shape in SHAPES.items()}
