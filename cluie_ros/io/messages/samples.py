"""Arrays of sensor samples to frames: bit depth, mosaics, grey and alpha."""

from typing import Literal

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import Frame

DEPTHS = (10, 12, 14, 16)
BAYER = {  # OpenCV names a pattern by its second row's second and third pixels
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
MIN_MOSAIC = 4
VARIED_BITS = 5  # with fewer in use, as in a flat frame, the low ones may be zero by chance


def filled_bits(used: int) -> int:
    """A sensor's depth, from the bits that are set in any of its samples."""
    if used % 4 == 0 and used.bit_count() >= VARIED_BITS:  # the low bits are padding, so it is aligned to the top
        return DEPTHS[-1]
    return next(depth for depth in DEPTHS if depth >= used.bit_length())


def used_bits(samples: Array) -> int:
    return int(np.bitwise_or.reduce(samples, axis=None))


class BitDepth:
    """How many of 16 bits a sensor fills. The guess rests on every frame so far, so a dark one doesn't change it."""

    def __init__(self, fixed: int = 0) -> None:
        self.guess = 0  # for the latest frame; 0 while nothing has been guessed
        self.used = 0  # the bits that were set in any sample
        self._fixed = fixed
        self._used_in_mode = 0
        self._shape: tuple[int, ...] = ()

    def judge(self, samples: Array) -> int:
        if self._fixed:
            return self._fixed
        if samples.shape != self._shape:  # another camera mode
            self._shape = samples.shape
            self._used_in_mode = 0
        self._used_in_mode |= used_bits(samples)
        self.used |= self._used_in_mode
        self.guess = filled_bits(self._used_in_mode)
        return self.guess

    def to_8_bits(self, samples: Array) -> Array:
        if samples.dtype == np.uint8:
            return samples
        samples = np.ascontiguousarray(samples, np.uint16)
        scale = 255 / (2 ** self.judge(samples) - 1)
        return cv2.convertScaleAbs(samples.reshape(len(samples), -1), alpha=scale).reshape(samples.shape)


def to_frame(samples: Array, order: Literal["rgb", "bgr"], depth: BitDepth, mosaic: str | None = None) -> Frame:
    """`samples` is (H, W, channels), with 1, 3 or 4 channels."""
    height, width, channels = samples.shape
    if channels == 4:  # before the depth is judged: an opaque alpha fills all 16 bits
        native = np.ascontiguousarray(samples, samples.dtype.newbyteorder("="))
        samples = cv2.cvtColor(native, cv2.COLOR_BGRA2BGR)
    samples = depth.to_8_bits(samples)
    if channels > 1:
        return Frame(samples, order)
    if not mosaic:
        return Frame(cv2.cvtColor(samples, cv2.COLOR_GRAY2BGR), "bgr", mono=True)
    if min(width, height) < MIN_MOSAIC:
        raise FrameError(f"a Bayer image is {width}x{height}; expected at least {MIN_MOSAIC} a side")
    return Frame(cv2.cvtColor(samples, BAYER[mosaic]), "bgr")
