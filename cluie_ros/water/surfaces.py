"""What a simulated scene is covered with: images taken in air, or drawn noise where there are none."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import LUMA, Array, Pixels, to_floats
from cluie_ros.water.fields import clouds, log_uniform

SAND = np.array([1.04, 1.0, 0.9], np.float32)


@dataclass(frozen=True)
class Surfaces:
    photographs: Sequence[Pixels] = ()  # whole views, which serve as textures too
    textures: Sequence[Pixels] = ()
    heights: Sequence[Pixels] = ()

    def photograph(self, side: int, rng: Generator) -> Array:
        return balanced(_crop(self.photographs[int(rng.integers(len(self.photographs)))], side, 0.3, rng), rng)

    def texture(self, side: int, rng: Generator) -> Array:
        """(side, side, 3), in the camera's own tones."""
        pool = self.photographs if self.photographs and (not self.textures or rng.random() < 0.15) else self.textures
        if not pool:
            grain = np.stack([clouds(side, rng, 6, 5, 0.8) for _ in range(2)], axis=-1)
            colours = np.array([[0.1] * 3, rng.normal(0, 0.03, 3)], np.float32)
            drawn: Array = np.clip(0.5 + grain @ colours, 0, 1)
            return drawn
        texture = balanced(_crop(pool[int(rng.integers(len(pool)))], side, 0.35, rng), rng)
        lit: Array = texture * np.float32(rng.uniform(0.35, 0.7) / (texture.mean() + 0.03))
        return lit

    def relief(self, side: int, rng: Generator) -> Array:
        """Heights, of mean 0 and a spread of about 1."""
        if not self.heights or rng.random() < 0.65:
            return clouds(side, rng, int(rng.integers(3, 10)), 5, rng.uniform(0.5, 0.85))
        height = _crop(self.heights[int(rng.integers(len(self.heights)))], side, 0.3, rng)[..., 0]
        relief: Array = (height - height.mean()) / (height.std() + 0.02)
        return relief


def _crop(image: Pixels, side: int, smallest: float, rng: Generator) -> Array:
    share = log_uniform(rng, smallest, 1)
    height, width = (min(length, max(side, round(length * share))) for length in image.shape[:2])
    top, left = rng.integers(image.shape[0] - height + 1), rng.integers(image.shape[1] - width + 1)
    skip = max(1, min(height, width) // (2 * side))  # averaging every pixel of a photograph would be most of the work
    part = image[top : top + height : skip, left : left + width : skip][:, :: rng.choice([1, -1])]
    return to_floats(cv2.resize(part, (side, side), interpolation=cv2.INTER_AREA).astype(np.uint8))


def balanced(image: Array, rng: Generator) -> Array:
    """With most of its own cast taken out. No camera can tell a brown wall from brown light, and a network that
    is asked to learns to tint everything."""
    means = np.array(cv2.mean(image)[:3], np.float32) + 0.02
    gains = (means @ LUMA / means) ** rng.uniform(0.7, 1) * SAND ** rng.uniform(-0.3, 1)
    even: Array = cv2.transform(image, np.diag(gains))
    return even
