"""Changes to training pairs, and the drawn pairs that teach the network to leave some images alone."""

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array, Pixels, to_floats
from cluie_ros.base.pixels import resize_area
from cluie_ros.water.fields import mix
from cluie_ros.water.optics import lamp_cones
from cluie_ros.water.overlays import draw_overlay
from cluie_ros.water.target import as_grey

REDNESS = np.array([1, -0.5, -0.5])

Example = tuple[Array, Array]  # input and target, (side, side, 3) in 0..1


def view(raw: Pixels, reference: Pixels, side: int, crop: float, rng: Generator) -> Example:
    """The pair at `side`, cropped and mirrored at random. No crop is so small that it has to be enlarged."""
    height, width = (max(min(side, length), round(length * rng.uniform(crop, 1))) for length in raw.shape[:2])
    top, left = rng.integers(raw.shape[0] - height + 1), rng.integers(raw.shape[1] - width + 1)
    step = rng.choice([1, -1])
    first, second = (
        to_floats(resize_area(image[top : top + height, left : left + width], side, side)[:, ::step])
        for image in (raw, reference)
    )
    return first, second


def restrain(raw: Array, reference: Array) -> Array:
    """The reference without two habits of the public sets: blue water made violet, and a balanced scene made red."""
    red, green, blue = reference.transpose(2, 0, 1)
    was_blue = np.clip((raw[..., 2] - np.maximum(raw[..., 0], 0.9 * raw[..., 1])) / 0.08, 0, 1)
    violet = np.maximum(red - 0.92 * green, 0) * was_blue * np.clip((blue - red) / 0.05 + 1, 0, 1)
    tamed = np.dstack([red - violet, green, blue])
    before, after = (image.mean(axis=(0, 1)) @ REDNESS for image in (raw, tamed))
    excess = max(0, after - max(before, 0.02))
    shifted: Array = tamed * (1 - excess * REDNESS / 1.5 / (tamed.mean() + 0.02))
    return shifted


def fit_out(example: Example, rng: Generator) -> tuple[Example, Array]:
    """The pair with one of a vehicle's fittings in both images, and the fitting's cover."""
    cover, colour = draw_overlay(len(example[0]), rng)
    return (mix(example[0], colour, cover), mix(example[1], colour, cover)), cover


def under_lamps(raw: Array, reference: Array, rng: Generator) -> Example:
    """The public sets' references keep or deepen a lamp's fall-off. This one keeps only a little of it."""
    cones = lamp_cones(len(raw), rng)[..., None]
    light = (cones / cones.max()) ** rng.uniform(0.3, 0.7)
    exposure = rng.uniform(0.9, 1.5)
    return raw * light * exposure, reference * light**0.35 * exposure**0.3


def _smooth_field(side: int, rng: Generator) -> Array:
    """(side, side, 1), about 0..1."""
    knots = rng.random((rng.integers(2, 4), rng.integers(1, 4))).astype(np.float32)
    return cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC)[..., None]


def _water_colour(rng: Generator) -> Array:
    green = rng.uniform(0.2, 0.75)
    return np.array([rng.uniform(0, 0.5) ** 2 * green, green, min(green * rng.uniform(0.55, 1.8), 0.9)])


def degrade(raw: Array, rng: Generator) -> Array:
    """More or other water: I = J t + B (1 - t), where t falls with distance, and fastest in red."""
    distance = rng.uniform(0, 0.7) * (0.75 + 0.5 * _smooth_field(len(raw), rng))
    attenuation = np.array([rng.uniform(0.5, 2.0), rng.uniform(0.3, 0.9), rng.uniform(0.3, 1.2)])
    transmission = np.exp(-attenuation * distance)
    own = rng.uniform(0.3, 1)
    haze = own * raw.mean(axis=(0, 1)) + (1 - own) * _water_colour(rng)
    exposure = rng.uniform(0.8, 1.12) * rng.uniform(0.93, 1.07, 3)
    degraded: Array = (raw * transmission + haze * (1 - transmission)) * exposure
    return degraded


def _open_water(side: int, rng: Generator) -> Array:
    colour = _water_colour(rng) if rng.random() < 0.8 else rng.uniform(0, 1) * rng.uniform(0.8, 1, 3)
    light = 1 + rng.choice([0, 0.3, 0.9]) * rng.random() * (_smooth_field(side, rng) - 0.5)
    water: Array = colour * light
    return water


def _lamp(side: int, rng: Generator) -> Array:
    rows, columns = np.mgrid[:side, :side] / side
    distance = np.hypot(rows - rng.uniform(0.1, 0.9), columns - rng.uniform(0.1, 0.9))[..., None]
    glow = rng.uniform(0.4, 2) * np.exp(-((distance / rng.uniform(0.02, 0.25)) ** rng.uniform(1.2, 3)))
    lit: Array = glow * rng.uniform([0.5, 0.85, 0.7], 1) + rng.uniform(0, 0.05) * rng.uniform(0.3, 1, 3)
    return lit


def guard(raw: Array, reference: Array, water_chroma: float, rng: Generator) -> Example:
    """A case that the data sets lack: open water, a lamp in the dark, a clean or warm scene, or a red filter.

    Water keeps the share `water_chroma` of its colour.
    """
    kind = rng.choice(["water", "lamp", "clean", "warm", "filter"], p=[0.35, 0.2, 0.15, 0.2, 0.1])
    if kind == "filter":
        return raw * rng.uniform([1.1, 0.6, 0.5], [1.9, 0.9, 0.85]) + [rng.uniform(0, 0.15), 0, 0], reference
    if kind in ("clean", "warm"):
        red, green, blue = reference.mean(axis=(0, 1))
        if water_chroma < 1 and red < 0.92 * max(green, blue):  # it shows water, which mustn't learn to stay as it is
            return raw, reference
        warmth = rng.uniform(0, 1) if kind == "warm" else 0
        scene = reference * (1 + warmth * rng.uniform([0, -0.35, -0.6], [0.3, -0.1, -0.25]))
        return scene, scene
    scene = (_open_water if kind == "water" else _lamp)(len(raw), rng)
    grey = as_grey(scene)
    return scene + rng.normal(0, rng.uniform(0, 2.5 / 255), scene.shape), grey + water_chroma * (scene - grey)
