"""The classical enhancers that CLUIE is compared with."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels


def stretch(rgb: Pixels) -> Pixels:
    """Each channel's 0.5% to 99.5% range, spread over all levels."""
    planes = []
    for plane in cv2.split(rgb):
        shares = np.bincount(plane.ravel(), minlength=256).cumsum() / plane.size
        low, high = np.searchsorted(shares, [0.005, 0.995])
        table = np.rint((np.arange(256) - low) * 255 / max(high - low, 1)).clip(0, 255)
        planes.append(cv2.LUT(plane, table.astype(np.uint8)))
    stretched: Array = cv2.merge(planes)
    return stretched


def clahe(rgb: Pixels, limit: float = 3.0) -> Pixels:
    """OpenCV's CLAHE on L*, with 8x8 tiles."""
    lightness, a, b = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB))
    equalised = cv2.createCLAHE(limit, (8, 8)).apply(lightness)
    result: Array = cv2.cvtColor(cv2.merge([equalised, a, b]), cv2.COLOR_LAB2RGB)
    return result


def stretch_and_clahe(rgb: Pixels, limit: float = 2.0) -> Pixels:
    return clahe(stretch(rgb), limit)
