"""What each full frame costs, beside a plain copy of it."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.base.arrays import Array, to_floats
from cluie_ros.base.frame import BT709, AnyFrame, Frame, Planes, yuv_matrix
from cluie_ros.base.mask import Mask
from cluie_ros.base.pixels import resize
from cluie_ros.base.timing import Timing, interleave
from cluie_ros.correction import detail
from cluie_ros.correction.grid import Correction, apply, corrected, fit, shrink
from cluie_ros.io.messages import CompressedImage, Decoder, FrameMeta, Header, RawImage
from cluie_ros.io.messages.compressed import JPEG_FORMAT, encode_jpeg
from cluie_ros.metrics.classical import clahe, stretch_and_clahe
from cluie_ros.metrics.cleanliness import snowfall
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.result import Estimate, Filtered, Origin
from cluie_ros.stream.scheduler import MOVING_RATE
from cluie_ros.stream.stream import Stream
from cluie_ros.stream.temporal import TemporalFilter
from cluie_ros.water.dive import Dive

SHAPES = {"720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
RING_BYTES = 300 << 20  # more than any last-level cache
COPY, STREAM, COLOUR_ALONE, MASKED = "copy", "a stream's step", "with contrast 0", "with a mask"
LUMA, AS_YUV, CLAHE = "as mono8", "as YUV 4:2:0", "OpenCV's CLAHE on L*"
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
        frames = itertools.cycle([*clip, *clip[-2:0:-1]])
        return streaming(Controls(snow=1, denoise=1), frames)

    def streaming(
        controls: Controls, frames: Iterator[AnyFrame] | None = None, mask: Mask | None = None, luma: bool = False
    ) -> Callable[[], None]:
        """All that a frame of a moving view goes through, but for the network."""
        temporal, numbers = TemporalFilter(fade_in=False), itertools.count()

        def correct(frame: AnyFrame, meta: FrameMeta) -> Filtered:
            temporal.observe(frame, meta.stamp, meta.stamp, controls)
            if temporal.age(meta.stamp) > 0.99 / MOVING_RATE:
                temporal.scene(frame, side, meta.stamp)
                temporal.accept(Estimate(correction, Origin.NETWORK, meta.stamp), temporal.epoch, controls)
            temporal.review(frame, meta.stamp, controls)
            return temporal.advance(meta.stamp, controls)

        stream = Stream(correct, mask)

        def step() -> None:
            frame = next(frames) if frames else Frame(next(sources))
            result = stream.run(frame, FrameMeta(Header.at(next(numbers) / 30)), controls)
            if luma:
                result.draw_luma(next(targets).reshape(3, height, width)[0])
            elif isinstance(frame, Frame):
                result.draw(next(targets))
            else:
                result.enhanced()

        return step

    def peer() -> None:
        before = cv2.getNumThreads()
        cv2.setNumThreads(detail.threads_for((height, width)))
        clahe(next(sources))
        cv2.setNumThreads(before)

    yuv = Planes.of(Frame(pixels), yuv_matrix(BT709, False))
    yuv_frames = (dataclasses.replace(yuv, planes=(luma, *yuv.planes[1:])) for luma in ring(yuv.planes[0]))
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
        STREAM: streaming(Controls()),
        COLOUR_ALONE: streaming(Controls(contrast=0)),
        LUMA: streaming(Controls(), luma=True),
        AS_YUV: streaming(Controls(), yuv_frames),
        MASKED: streaming(Controls(), mask=Mask(boxes=np.array(FITTINGS))),
        CLAHE: peer,
        CLEANED: cleaning(False),
        f"{CLEANED}, YUV": cleaning(True),
    }
    return interleave(jobs, rounds, repeats=8)


def measure_frames(rounds: int) -> dict[str, dict[str, Timing]]:
    """By the frame's size and the step."""
    return {name: _measure(*shape, rounds) for name, shape in SHAPES.items()}
