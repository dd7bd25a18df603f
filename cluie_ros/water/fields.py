"""Random fields and shapes over a square, from which scenes are drawn."""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array

SUBPIXEL = 4  # fractional bits of OpenCV's drawing coordinates


@functools.cache
def coordinates(side: int) -> tuple[Array, Array]:
    """Each pixel's x and y, from 0 at the top left to 1."""
    y, x = (np.indices((side, side), np.float32) + 0.5) / side
    return x, y


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def clouds(side: int, rng: Generator, coarsest: int = 3, octaves: int = 4, roughness: float = 0.55) -> Array:
    """Noise with detail at several scales, of mean 0 and a spread of about 1."""
    total: Array = rng.standard_normal((coarsest, coarsest), np.float32)
    for octave in range(1, octaves):
        if (knots := coarsest << octave) <= side:
            finer = roughness**octave * rng.standard_normal((knots, knots), np.float32)
            total = cv2.resize(total, (knots, knots), interpolation=cv2.INTER_CUBIC) + finer
    return cv2.resize(total, (side, side), interpolation=cv2.INTER_CUBIC)


def blur(field: Array, sigma: float) -> Array:
    """A wide blur is made on a small copy, which is many times quicker."""
    if (step := int(sigma / 2)) < 2:
        return cv2.GaussianBlur(field, (0, 0), max(sigma, 0.3))
    height, width = field.shape[:2]
    small = cv2.resize(field, (max(1, width // step), max(1, height // step)), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), (width, height))


def mix(under: Array, over: Array, cover: Array | float) -> Array:
    """`over` laid on the (side, side, 3) image `under`; `cover` is (side, side) or one number, from 0 to 1."""
    mixed: Array = under + (cover if isinstance(cover, float) else cv2.merge([cover] * 3)) * (over - under)
    return mixed


def _fixed_point(points: Array, side: int) -> Array:
    fixed: Array = np.rint(np.asarray(points) * (side << SUBPIXEL)).astype(np.int32)
    return fixed


def polygons(side: int, outlines: list[Array]) -> Array:
    """The cover of filled outlines, whose points are (x, y) in shares of the side."""
    cover = np.zeros((side, side), np.uint8)
    for outline in outlines:
        cv2.fillPoly(cover, [_fixed_point(outline, side)], (255,), cv2.LINE_AA, SUBPIXEL)
    return cover * np.float32(1 / 255)


def strokes(side: int, paths: list[Array], width: float) -> Array:
    """The cover of lines. One that is thinner than a pixel is fainter."""
    cover, pixels = np.zeros((side, side), np.uint8), width * side
    points = [_fixed_point(path, side) for path in paths]
    cv2.polylines(cover, points, False, (255,), max(1, round(pixels)), cv2.LINE_AA, SUBPIXEL)
    return cover * np.float32(min(1, pixels) / 255)


def blob(rng: Generator, centre: Array, radius: float, raggedness: float) -> Array:
    """The outline of a rock, a fish or a ball."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    waves = np.arange(2, 8)[:, None]
    wobble = (np.sin(waves * angles + rng.uniform(0, 7, (6, 1))) * rng.random((6, 1)) / waves).sum(axis=0)
    stretch = log_uniform(rng, 0.55, 1.8)
    points = radius * np.exp(raggedness * wobble) * (np.cos(angles) * stretch + 1j * np.sin(angles) / stretch)
    points = points * np.exp(1j * rng.uniform(0, np.pi))
    outline: Array = centre + np.column_stack([points.real, points.imag])
    return outline
