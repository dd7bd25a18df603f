"""Steadiness: what changes between frames once their motion is taken out."""

from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.pixels import resize_area

MIN_SIDE = 32  # what DIS flow needs
REGIONS_ACROSS = 16
ROUND_TRIP = 1.0  # pixels by which flow there and back may miss, before a pixel counts as hidden
MIN_SEEN = 0.25  # of an image or a region


class Motion:
    """The flow between two raw frames. Every method is judged with the same, so none gains by spoiling it."""

    def __init__(self, before: Pixels, after: Pixels) -> None:
        greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (before, after)]
        engine = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        none: Any = None
        back, forth = engine.calc(greys[1], greys[0], none), engine.calc(greys[0], greys[1], none)
        rows, columns = np.indices(after.shape[:2], np.float32)
        self._sources: Array = np.dstack([columns, rows]) + back
        inside = self._warp(np.ones(after.shape[:2], np.float32)) > 0.999
        self._seen = inside & (cv2.magnitude(*cv2.split(back + self._warp(forth))) < ROUND_TRIP)

    def _warp(self, values: Array) -> Array:
        return cv2.remap(values, self._sources[..., 0], self._sources[..., 1], cv2.INTER_LINEAR)

    def residue(self, before: Pixels, after: Pixels) -> dict[str, float]:
        """In levels: `change` pixel by pixel, which includes noise, and `flicker` of the regions' means."""
        if self._seen.mean() < MIN_SEEN:
            return {}
        seen = self._seen.astype(np.float32)
        difference = (after - self._warp(before.astype(np.float32))) * seen[..., None]
        grid = REGIONS_ACROSS, max(1, round(REGIONS_ACROSS * after.shape[0] / after.shape[1]))
        shares = resize_area(seen, *grid)
        counted = shares >= MIN_SEEN * 0.99
        regions = resize_area(difference, *grid)[counted] / shares[counted][:, None]
        return {"change": float(np.abs(difference).mean() / seen.mean()), "flicker": float(np.abs(regions).mean())}


def local_contrast(image: Pixels) -> float:
    """In levels: how far pixels lie from their surroundings. A gain raises this and the residue alike."""
    samples, side = image.astype(np.float32), 2 * (image.shape[1] // (2 * REGIONS_ACROSS)) + 3
    return float(np.abs(samples - cv2.blur(samples, (side, side))).mean())
