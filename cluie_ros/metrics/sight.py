"""How far an image lets one see, and at what cost in noise. docs/scores.md defines each measure."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_floats

FINE, COARSE = 1.5, 6  # sigmas in pixels, between which lies the detail that counts
TILE = 64
VISIBLE = 1.0  # L* of detail that agrees with the clear image's
RATIO_TEST, NEAR = 0.8, 6  # a match lands within so many pixels of its place
GRAIN_BLUR = 4
FAINTEST, PLAINEST = 2, 20  # the raw Lab distances of the buoys that have something to gain
HUES = {"red": 35, "yellow": 95, "green": 150}  # degrees, in a* and b*
LEAST_CHROMA, HUE_TOLERANCE = 8, 45

Box = tuple[slice, slice]  # rows and columns


def lab_of(rgb: Pixels) -> Array:
    return cv2.cvtColor(to_floats(rgb), cv2.COLOR_RGB2LAB)


def _detail_by_tile(rgb: Pixels) -> Array:
    lightness = lab_of(rgb)[..., 0]
    detail = cv2.GaussianBlur(lightness, (0, 0), FINE) - cv2.GaussianBlur(lightness, (0, 0), COARSE)
    rows, columns = (length // TILE for length in detail.shape)
    return detail[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE)


def seen(result: Pixels, clear: Pixels) -> float:
    """The share of tiles that show the clear image's own detail. Noise adds nothing to it."""
    shown, true = _detail_by_tile(result), _detail_by_tile(clear)
    agreeing = (shown * true).mean(axis=(1, 3)) / (true.std(axis=(1, 3)) + 1e-6)
    return float((agreeing >= VISIBLE).mean())


def matches(result: Pixels, clear: Pixels) -> int:
    """The SIFT features that are found again, at their place in the clear image."""
    sift = cv2.SIFT.create()
    everywhere: Any = None
    (points, described), (true_points, true_described) = (
        sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), everywhere) for rgb in (result, clear)
    )
    if not points or len(true_points) < 2:
        return 0
    pairs = cv2.BFMatcher().knnMatch(described, true_described, k=2)
    distinct = [best for best, second in pairs if best.distance < RATIO_TEST * second.distance]
    offsets = [np.subtract(points[each.queryIdx].pt, true_points[each.trainIdx].pt) for each in distinct]
    return sum(bool(np.hypot(*offset) < NEAR) for offset in offsets)


def grain(raw: Pixels, result: Pixels, boxes: Iterable[Box]) -> list[float]:
    """For each box of open water: how much rougher it has become."""
    before, after = (
        np.abs(levels - cv2.GaussianBlur(levels, (0, 0), GRAIN_BLUR))
        for levels in (raw.astype(np.float32), result.astype(np.float32))
    )
    return [float(after[box].mean() / max(before[box].mean(), 1e-3)) for box in boxes]


def buoy_colours(lab: Array, box: tuple[float, ...]) -> tuple[Array, Array]:
    """The Lab of the middle third of a (left, top, right, bottom) box, and of the water out to half its size."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top

    def grown(share: float) -> Array:
        rows, columns = np.ogrid[: lab.shape[0], : lab.shape[1]]
        is_in_rows = (rows >= round(top - share * height)) & (rows < round(bottom + share * height))
        inside: Array = is_in_rows & (columns >= round(left - share * width)) & (columns < round(right + share * width))
        return inside

    return lab[grown(-1 / 3)].mean(axis=0), lab[grown(0.5) & ~grown(0)].mean(axis=0)


def has_hue(lab: Array, name: str) -> bool:
    hue = np.degrees(np.arctan2(lab[2], lab[1]))
    apart = {each: abs((hue - degrees + 180) % 360 - 180) for each, degrees in HUES.items()}
    return bool(np.hypot(lab[1], lab[2]) >= LEAST_CHROMA and apart[name] <= min(HUE_TOLERANCE, *apart.values()))
