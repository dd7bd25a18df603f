"""Structure that an enhancer invents where the camera saw only water. docs/scores.md defines the measure."""

from collections.abc import Iterator

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels

GRAIN, DETAIL, BLOTCH = 2, 6, 24  # sigmas in pixels, at 640x360: of noise, of a scene's detail, and of a blotch
FEATURELESS = 0.5  # levels of detail, as an RMS, under which a place is empty
CLEARANCE = 12  # pixels from anything that has detail
LEAST_SHARE = 0.05  # of the image, for it to count
BLACK, CLIPPED = 12, 250  # in the brightest channel: bars and burnt highlights are no water


def _blur(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def find_empty_water(rgb: Pixels) -> Array:
    """A mask, from the raw image alone, so that every method is judged on the same pixels."""
    levels = rgb.astype(np.float32)
    band = _blur(levels, GRAIN) - _blur(levels, DETAIL)
    detail = np.square(band - _blur(band, DETAIL)).mean(axis=2)  # twice, or a lamp's smooth glow would count
    brightest = rgb.max(axis=2)
    empty = (_blur(detail, DETAIL) < FEATURELESS**2) & (brightest > BLACK) & (brightest < CLIPPED)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * CLEARANCE + 1,) * 2)
    water: Array = cv2.erode(empty.astype(np.uint8), disc) > 0
    return water


def invented_structure(rgb: Pixels, result: Pixels) -> float | None:
    """The RMS, in levels, of the blotches that were added to empty water. None if the image has too little of it."""
    water = find_empty_water(rgb)
    if water.mean() < LEAST_SHARE:
        return None
    weights = water[..., None].repeat(3, axis=2).astype(np.float32)
    change = (result.astype(np.float32) - rgb) * weights
    fine, coarse = (_blur(change, sigma)[water] / _blur(weights, sigma)[water] for sigma in (GRAIN, BLOTCH))
    return float(np.sqrt(np.square(fine - coarse).mean()))


def mottled(water: Pixels, count: int = 2) -> Iterator[Pixels]:
    """Versions of a smooth image with faint clouds of silt, of about a level, as real water has."""
    height, width = water.shape[:2]
    for seed in range(count):
        knots = np.random.default_rng(seed).normal(0, 0.01, (4 + 3 * seed, 7 + 5 * seed))
        clouds = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
        yield np.rint(water * (1 + clouds[..., None])).clip(0, 255).astype(np.uint8)
