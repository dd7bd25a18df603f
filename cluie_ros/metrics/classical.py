"""The classical enhancers that CLUIE is compared with."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Picture


def stretch(rgb: Picture) -> Picture:
    """Each channel's 0.5% to 99.5% range, spread over all levels."""
    planes = []
    for plane in cv2.split(rgb):
        shares = np.bincount(plane.ravel(), minlength=256).cumsum() / plane.size
        low, high = np.searchsorted(shares, [0.005, 0.995])
        table = np.rint((np.arange(256) - low) * 255 / max(high - low, 1)).clip(0, 255)
        planes.append(cv2.LUT(plane, table.astype(np.uint8)))
    stretched: Array = cv2.merge(planes)
    return stretched


def stretch_and_clahe(rgb: Picture) -> Picture:
    """The stretch, and then CLAHE on lightness, with a limit of 2 and 8x8 tiles."""
    lightness, a, b = cv2.split(cv2.cvtColor(stretch(rgb), cv2.COLOR_RGB2LAB))
    equalised: Array = cv2.cvtColor(cv2.merge([cv2.createCLAHE(2.0, (8, 8)).apply(lightness), a, b]), cv2.COLOR_LAB2RGB)
    return equalised
