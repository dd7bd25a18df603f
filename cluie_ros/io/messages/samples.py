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


class BitDepth:
    """How many of 16 bits a sensor fills. The guess only rises, so a dark frame doesn't make it flicker."""

    def __init__(self, fixed: int = 0, least: int = 0) -> None:
        self._fixed = fixed
        self._least = self._guess = max(least, DEPTHS[0])
        self._shape: tuple[int, ...] = ()

    def judge(self, samples: Array) -> int:
        if samples.shape != self._shape:  # another camera mode
            self._shape, self._guess = samples.shape, self._least
        if not self._fixed and self._guess < DEPTHS[-1]:
            needed = int(samples.max()).bit_length()
            self._guess = next(depth for depth in DEPTHS if depth >= max(needed, self._guess))
        return self._fixed or self._guess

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
        raise FrameError(f"a Bayer picture is {width}x{height}; expected at least {MIN_MOSAIC} a side")
    return Frame(cv2.cvtColor(samples, BAYER[mosaic]), "bgr")
