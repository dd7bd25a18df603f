"""What shows in the water and is no part of the scene: the surface, sunbeams, bubbles and marine snow.

Without these, a network learns that all texture is seabed, and paints a grey smudge around each.
"""

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import LUMA, Array
from cluie_ros.water.fields import blur, clouds, coordinates, log_uniform


def with_surface(haze: Array, distance: Array, rng: Generator) -> Array:
    """The haze, with the waves overhead and the sky that glitters through them, wherever nothing hides those."""
    side = len(distance)
    x, y = coordinates(side)
    overhead = np.exp(-((y / log_uniform(rng, 0.07, 0.5)) ** 2) - ((x - rng.random()) / rng.uniform(0.2, 1.2)) ** 2)
    overhead *= np.clip(distance / 4 - 0.75, 0, 1)
    noise = clouds(side, rng, int(rng.integers(12, 40)), 3, rng.uniform(0.6, 1))
    waves = cv2.resize(noise[:, : int(side / rng.uniform(1.2, 4))], (side, side))  # seen at a slant, so wide and low
    ripples = np.exp(overhead * (rng.uniform(0, 0.8) + log_uniform(rng, 0.06, 0.6) * waves))
    glitter = np.maximum(waves + 2.5 * overhead - rng.uniform(2, 4), 0) * overhead * log_uniform(rng, 0.5, 8)
    sky = haze + rng.random() * ((haze @ LUMA)[..., None] - haze) + rng.uniform(0, 0.5) * haze.max(2, keepdims=True)
    rippled: Array = haze * ripples[..., None] + glitter[..., None] * sky
    return rippled


def sunbeams(side: int, rng: Generator) -> Array:
    """(side, side): a factor on the haze, for rays that fan out from above the frame."""
    x, y = coordinates(side)
    bearing = np.arctan2(x - rng.uniform(-0.2, 1.2), y + log_uniform(rng, 0.1, 1.5))
    knots = int(rng.integers(20, 90))
    rays = np.interp(bearing, np.linspace(bearing.min(), bearing.max(), knots), rng.standard_normal(knots))
    beams: Array = np.exp(log_uniform(rng, 0.03, 0.3) * rays * np.exp(-y / rng.uniform(0.2, 0.8)))
    return beams


def bubbles(side: int, rng: Generator) -> Array:
    """(side, side): the brightness that a plume adds, as it rises from a diver or a seep and spreads."""
    x, y = coordinates(side)
    risen = np.maximum(rng.uniform(0.3, 0.9) - y, 0)
    off_axis = (x - rng.random() - rng.normal(0, 0.2) * risen) / (0.01 + rng.uniform(0.05, 0.3) * risen)
    plume = np.exp(-(off_axis**2)) * np.minimum(8 * risen, 1)
    froth = np.maximum(clouds(side, rng, 16, 4, 1.0) - rng.uniform(0, 1.5), 0)
    brightness: Array = np.minimum(plume * froth * log_uniform(rng, 0.05, 0.3), 0.6).astype(np.float32)
    return brightness


def marine_snow(side: int, rng: Generator) -> Array:
    """(side, side): the brightness that specks near the camera add."""
    specks = np.zeros((side, side), np.float32)
    rows, columns = rng.integers(side, size=(2, rng.integers(5, 150)))
    specks[rows, columns] = rng.exponential(0.25, len(rows)) * min(side / 128, 2) ** 2
    return np.minimum(blur(specks, side / 200), 0.6)
