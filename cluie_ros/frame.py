"""A decoded picture."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cluie_ros.arrays import LUMA, Array, Picture


@dataclass(frozen=True)
class Frame:
    """A decoded picture, left in the camera's channel order so that it needs no copy."""

    pixels: Array  # a Picture; OpenCV's annotations keep no dtype
    order: Literal["rgb", "bgr"] = "rgb"
    mono: bool = False  # the three channels are one

    def rgb(self) -> Picture:
        return self.pixels if self.order == "rgb" else _swapped(self.pixels)

    def bgr(self) -> Picture:
        return self.pixels if self.order == "bgr" else _swapped(self.pixels)

    def from_rgb(self, rgb: Picture) -> Picture:
        """`rgb` in this frame's channel order, and grey if this frame is."""
        if self.mono:
            grey: Picture = np.rint(rgb @ LUMA).astype(np.uint8)[..., None].repeat(3, axis=2)
            return grey
        return Frame(rgb, self.order).rgb()


def _swapped(pixels: Picture) -> Picture:
    return np.stack([pixels[..., 2], pixels[..., 1], pixels[..., 0]], axis=-1)  # quicker than a reversed copy
