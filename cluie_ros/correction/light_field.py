"""A survey's model of the light: how the lamps and the backscatter vary over the frame, and with range."""

from dataclasses import dataclass

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.pixels import resize, resize_area
from cluie_ros.correction.fitting import Correction

Range = float | Array | None  # in metres: the camera's altitude, or a depth image in which 0 is unknown
FINE = 4  # samples across a cell, at which a depth image is read
NEAR_REACH = 5  # of those samples. A near thing's range holds so far round it, or it would glow with the far gain
RANGE_BLUR = 2.0  # cells


@dataclass(frozen=True, eq=False)
class LightField:
    """A colour becomes (colour - backscatter) * gain. With one range it holds for any."""

    ranges: Array  # (knots,), rising
    gains: Array  # (knots, cells, cells, 3)
    backscatter: Array  # likewise
    usual_range: float  # for a frame that has none: the nearest that was seen, so that nothing burns out

    def grids(self, matrix: Correction) -> Array:
        """A correction for each knot, which ends in `matrix`. Black stays black."""
        slopes = matrix[0, 0, :, :3] * self.gains[..., None, :]
        offsets = matrix[0, 0, :, 3] - (slopes * self.backscatter[..., None, :]).sum(axis=-1)
        return np.concatenate([slopes, offsets.clip(max=0)[..., None]], axis=-1).astype(np.float32)

    def between(self, grids: Array, distance: Range) -> Correction:
        return self.at_logs(grids, log_ranges(distance, grids.shape[1]))

    def at_logs(self, grids: Array, logs: Array | None) -> Correction:
        if len(self.ranges) == 1:
            only: Correction = grids[0]
            return only
        cells = grids.shape[1]
        wanted = np.log(self.usual_range) if logs is None else logs
        place = np.interp(wanted, np.log(self.ranges), np.arange(len(self.ranges)))
        below = np.minimum(place, len(self.ranges) - 2).astype(int)
        where = tuple(np.indices((cells, cells))) if place.ndim else ()
        nearer, further = grids[(below, *where)], grids[(below + 1, *where)]
        mixed: Correction = nearer + np.asarray(place - below, np.float32)[..., None, None] * (further - nearer)
        return mixed


def known_samples(depth: Array, side: int) -> Array:
    """The logarithm of a depth image at `side` x `side`, with NaN where it is unknown."""
    samples = resize(depth.astype(np.float32, copy=False), side, side, cv2.INTER_NEAREST_EXACT)
    logs: Array = np.log(np.where(np.isfinite(samples) & (samples > 0), samples, np.nan))
    return logs


def log_ranges(distance: Range, cells: int) -> Array | None:
    """One number, or a smooth one for each cell. Holes are filled from around them. None if nothing is known."""
    if not isinstance(distance, np.ndarray):
        return np.log(np.asarray(distance)) if distance is not None and 0 < distance < np.inf else None
    logs = known_samples(distance, FINE * cells)
    if np.isnan(logs).all():
        return None
    nearest = cv2.erode(_filled(logs), np.ones((NEAR_REACH, NEAR_REACH), np.uint8))
    return cv2.GaussianBlur(resize_area(nearest, cells, cells), (0, 0), RANGE_BLUR, borderType=cv2.BORDER_REPLICATE)


def _filled(values: Array) -> Array:
    """Each hole from a copy of half the size, whose own holes are filled likewise."""
    known, side = ~np.isnan(values), len(values)
    if known.all():
        return values
    half = -(-side // 2)
    total, share = (resize_area(each.astype(np.float32), half, half) for each in (np.where(known, values, 0), known))
    coarse = _filled(np.where(share > 0, total / np.maximum(share, 1e-6), np.nan).astype(np.float32))
    return np.where(known, values, resize(coarse, side, side, cv2.INTER_LINEAR))
