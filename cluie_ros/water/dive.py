"""A synthetic dive: a glide over a drawn seabed, seen through green water."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_pixels
from cluie_ros.base.pixels import resize_area

TEXTURE_SIDE = 1536
ATTENUATION = np.array([0.42, 0.16, 0.21], np.float32)  # RGB, a metre
WATER = np.array([0.07, 0.42, 0.38], np.float32)
PIXELS_A_METRE, SPEED = 210.0, 0.35  # and metres a second
COLOURS = ((0.85, 0.3, 0.25), (0.9, 0.6, 0.2), (0.6, 0.3, 0.6), (0.35, 0.33, 0.3), (0.2, 0.18, 0.16), (0.95, 0.9, 0.8))


def _clouds(rng: np.random.Generator, coarsest: int) -> Array:
    """Noise with detail at every scale, about -1 to 1."""
    total = np.zeros((TEXTURE_SIDE, TEXTURE_SIDE), np.float32)
    for octave in range(5):
        knots = rng.uniform(-1, 1, (coarsest << octave,) * 2).astype(np.float32)
        total += cv2.resize(knots, total.shape, interpolation=cv2.INTER_CUBIC) * 0.6 ** (octave + 1)
    return total


def _seabed(rng: np.random.Generator) -> Array:
    ripples = np.sin(np.arange(TEXTURE_SIDE, dtype=np.float32)[:, None] / 5 + 9 * _clouds(rng, 4))
    bed: Array = (0.68 + 0.05 * ripples)[..., None] * np.array([1.0, 0.92, 0.75], np.float32)
    for _ in range(90):
        centre, colour = rng.integers(0, TEXTURE_SIDE, 2), np.array(COLOURS[rng.integers(len(COLOURS))])
        for _ in range(rng.integers(4, 30)):
            x, y = (int(place) for place in centre + rng.normal(0, 26, 2))
            axes, angle = (int(rng.integers(4, 22)), int(rng.integers(4, 16))), rng.uniform(0, 180)
            cv2.ellipse(bed, (x + 3, y + 5), axes, angle, 0, 360, (0.08, 0.08, 0.07), -1)
            cv2.ellipse(bed, (x, y), axes, angle, 0, 360, tuple(colour * rng.uniform(0.7, 1.1)), -1)
    textured: Array = cv2.GaussianBlur(bed, (0, 0), 0.8) * (1 + 0.3 * _clouds(rng, 48))[..., None]
    return textured


class Dive:
    def __init__(self, width: int = 960, height: int = 540, seed: int = 0) -> None:
        self._bed = to_pixels(_seabed(np.random.default_rng(seed)))
        rows, columns = np.indices((height, width), np.float32)
        distance = 1.5 / (0.27 + 0.9 * rows / height)  # metres to a floor seen at a slant
        self._across = (columns / width - 0.5) * distance * PIXELS_A_METRE * 1.3
        self._ahead = -distance * PIXELS_A_METRE * 1.2
        transmission = np.exp(-ATTENUATION * distance[..., None] * 1.6)
        self._transmission, self._haze = to_pixels(transmission), to_pixels(WATER * (1 - transmission))

    def clear(self, time: float) -> Pixels:
        """The RGB scene with no water in the way."""
        x = self._across + np.float32(TEXTURE_SIDE / 2 + 60 * np.sin(time / 2))
        y = self._ahead + np.float32(TEXTURE_SIDE - time * SPEED * PIXELS_A_METRE % (2 * TEXTURE_SIDE))
        scene: Array = cv2.remap(self._bed, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        return scene

    def frame(self, time: float) -> Pixels:
        seen: Array = cv2.add(cv2.multiply(self.clear(time), self._transmission, scale=1 / 255), self._haze)
        return seen


def drawn_images(height: int, width: int, count: int = 1) -> list[Pixels]:
    """Views of the dive with a camera's noise on them, for checks and benchmarks."""
    rng, dive = np.random.default_rng(0), Dive(640, 480)
    views = (resize_area(dive.frame(4.5 * number), width, height) / 255 for number in range(count))
    return [to_pixels(view + rng.normal(0, 0.01, view.shape)) for view in views]
