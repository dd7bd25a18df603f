"""The steps that take marine snow and noise out of one frame, given the one before it."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Floats
from cluie_ros.base.pixels import resize_area
from cluie_ros.kernels.native.library import call

SMALLEST = 48  # pixels a side; a smaller frame is left alone
TILE = 16  # pixels that share one motion; plugins/cpu/denoise.cpp has the same

_SKETCH_SIDE, _FLOW_SIDE = 360, 72  # about so many pixels on the shorter side
_SPECK = np.ones((11, 11), np.uint8)  # wider than any
_PAST_SHARE = 0.8
_QUIET, _LOUD = 1.5, 7.0  # levels between which the noise is believed


def _channels(plane: Array) -> int:
    return 3 if plane.ndim == 3 else 1


class Sketch(NamedTuple):
    """A small grey copy of a frame, parted into what is smooth and what stands out of that."""

    factor: int  # the frame's pixels to one of these
    ground: Array
    relief: Array
    coarse: Array  # the ground, smaller still. The motion is taken on this, so that it can't follow the snow

    @classmethod
    def of(cls, plane: Array, extra_bits: int, threads: int = 1) -> "Sketch":
        """`plane` is luma, or pixels of three bytes, with dense rows."""
        factor = max(1, round(min(plane.shape[:2]) / _SKETCH_SIDE))
        height, width = (length // factor for length in plane.shape[:2])
        grey = np.empty((height, width), np.uint8)
        stride = plane.strides[0] // plane.itemsize
        call("cluie_grey", plane, stride, _channels(plane), extra_bits, factor, height, width, threads, grey)
        smooth = cv2.GaussianBlur(grey, (3, 3), 0)
        ground, step = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, _SPECK), max(1, min(height, width) // _FLOW_SIDE)
        return cls(factor, ground, cv2.subtract(smooth, ground), resize_area(ground, width // step, height // step))


class Flow:
    def __init__(self) -> None:
        self._engine = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._engine.setFinestScale(0)
        self._engine.setPatchStride(8)
        self._engine.setGradientDescentIterations(8)

    def between(self, now: Sketch, past: Sketch) -> Floats:
        """For each place of `coarse`: how far from there it was, across and down, in pixels of the sketch."""
        none: Any = None
        flow: Array = self._engine.calc(now.coarse, past.coarse, none)
        flow *= np.float32(len(now.ground) / len(now.coarse))
        return flow


def find_snow(now: Sketch, past: Sketch, flow: Floats, threads: int = 1) -> Array:
    """The most light that each pixel of the sketch may keep: 255, except on a speck."""
    views = now.ground, now.relief, past.ground, past.relief
    ceilings = np.empty_like(now.ground)
    call("cluie_find_snow", *views, *ceilings.shape, flow, *flow.shape[:2], threads, ceilings)
    return ceilings


def remove_snow(plane: Array, extra_bits: int, factor: int, ceilings: Array, amount: float, threads: int = 1) -> None:
    """In place, in a dense plane."""
    form = plane.shape[1], _channels(plane), extra_bits, factor
    call("cluie_remove_snow", plane, *form, ceilings, *ceilings.shape, round(256 * amount), threads)


def tile_motions(flow: Floats, sketch: Sketch, shape: tuple[int, ...]) -> Array:
    """For each tile of a plane of that shape, in sixteenths of its pixels."""
    scale = [16 * shape[axis] / sketch.ground.shape[axis] for axis in (1, 0)]
    tiles = cv2.resize(flow, (-(-shape[1] // TILE), -(-shape[0] // TILE)))
    return np.rint(cv2.transform(tiles, np.diag(scale))).clip(-32000, 32000).astype(np.int16)


def gate(noise: float, amount: float) -> tuple[int, int]:
    """The kernel's limit and share. The past counts in full up to twice the noise, and not at all from four times."""
    return round(96 * min(max(noise, _QUIET), _LOUD)), round(256 * _PAST_SHARE * amount)


def denoise(
    plane: Array,
    past: Array,
    extra_bits: int,
    motions: Array,
    limits: tuple[int, int],
    kept: Array | None,
    threads: int,
) -> tuple[Array, float]:
    """A new plane, and the noise that showed between the two, in levels. `kept` is a mask's runs."""
    out, mismatches = np.empty(plane.shape, plane.dtype), np.empty(motions.shape[:2], np.float32)
    layout = [*plane.shape[:2], _channels(plane), extra_bits, plane.strides[0] // plane.itemsize, *limits, threads]
    call("cluie_denoise", plane, past, out, plane.itemsize, np.array(layout, np.int32), motions, kept, mismatches)
    # Motion spoils many tiles, and black bars or text have no noise at all.
    noisy = mismatches[mismatches > 0.1]
    return out, 1.35 * float(np.partition(noisy, len(noisy) // 3)[len(noisy) // 3]) if len(noisy) else 0.0
