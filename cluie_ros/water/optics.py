"""Water and light. What reaches the camera is `reflectance * light + veil`, in linear units."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array
from cluie_ros.water.fields import blur, clouds, coordinates, log_uniform

# How fast red, green and blue are absorbed, against one another. The kinds run as Jerlov's types do, from the open
# ocean to a harbour; the numbers were set by eye.
KINDS = np.array(
    [
        [1.0, 0.22, 0.04],  # ocean blue
        [1.0, 0.12, 0.08],  # reef cyan
        [0.9, 0.08, 0.2],  # coastal teal
        [0.7, 0.06, 0.5],  # plankton green
        [0.35, 0.12, 0.8],  # peat yellow
        [0.2, 0.15, 0.3],  # silt
    ],
    np.float32,
)


@dataclass(frozen=True)
class Lighting:
    light: Array  # (side, side, 3): what a white surface sends to the camera
    veil: Array  # (side, side, 3): what the water in front of it sends
    field: Array  # (side, side): how strongly each place is lit, up to 1
    lamps: bool


def _absorption(rng: Generator) -> Array:
    place = rng.uniform(0, 3.2) if rng.random() < 0.8 else rng.uniform(3.2, len(KINDS) - 1)
    between = np.array([np.interp(place, range(len(KINDS)), channel) for channel in KINDS.T])
    absorption: Array = (between * np.exp(rng.normal(0, 0.12, 3))).astype(np.float32)
    return absorption


def lamp_cones(side: int, rng: Generator) -> Array:
    x, y = coordinates(side)
    total = np.full((side, side), log_uniform(rng, 0.002, 0.1), np.float32)
    for _ in range(rng.choice([1, 1, 2])):
        reach = log_uniform(rng, 0.18, 0.6)
        off_axis = np.hypot(x - rng.normal(0.5, 0.18), (y - rng.normal(0.55, 0.2)) * rng.uniform(0.55, 1)) / reach
        total += np.exp(-(off_axis ** rng.uniform(1.5, 3)))
    return total


def _caustics(side: int, rng: Generator) -> Array:
    ripples: Array = 0.8 + rng.uniform(0.3, 1.2) * np.exp(-((clouds(side, rng, 10, 2) / 0.25) ** 2))
    return ripples


def light_scene(distance: Array, rng: Generator) -> Lighting:
    side, lamps = len(distance), rng.random() < 0.3
    x, y = coordinates(side)
    absorption = _absorption(rng)
    haze = rng.uniform(0.02, 0.7 if lamps else 0.9) if rng.random() < 0.65 else rng.uniform(0.7, 2.2)
    extinction = haze + absorption * np.float32(rng.uniform(0.1, 1.0))
    transmission = np.exp(-distance[..., None] * extinction)
    if lamps:
        cones = lamp_cones(side, rng)
        field = cones / np.maximum(distance, 0.6) ** rng.uniform(0.8, 2)
        colour = np.exp(-absorption * np.float32(rng.uniform(0, 1.3)))
        glow = (blur(cones, side / 24) + rng.uniform(0, 0.3)) * log_uniform(rng, 0.02, 0.35)
    else:
        field = np.exp(rng.uniform(0, 0.25) * clouds(side, rng, 2, 2))
        field = field * _caustics(side, rng) if rng.random() < 0.1 else field
        colour = np.exp(-absorption * np.float32(3.6 * rng.random() ** 1.3))
        brighter_above = rng.uniform(-0.4, 2.4) * (0.5 - y) + rng.normal(0, 0.4) * (x - 0.5)
        glow = np.exp(brighter_above + rng.uniform(0, 0.2) * clouds(side, rng, 2, 2)) * log_uniform(rng, 0.08, 0.4)
    scattered = colour * np.exp(-absorption * np.float32(rng.uniform(0.2, 2) / (1 + haze)))
    light = field[..., None] * colour * transmission
    veil = glow[..., None] * scattered * (1 - np.exp(-distance * (haze + 0.1)))[..., None]
    return Lighting(light.astype(np.float32), veil.astype(np.float32), field / np.float32(field.max()), lamps)


def marine_snow(side: int, rng: Generator) -> Array:
    """(side, side): the brightness that specks near the camera add."""
    specks = np.zeros((side, side), np.float32)
    rows, columns = rng.integers(side, size=(2, rng.integers(5, 150)))
    specks[rows, columns] = rng.exponential(0.25, len(rows)) * min(side / 128, 2) ** 2
    return np.minimum(blur(specks, side / 200), 0.6)
