"""Fits a correction to the network's result. The worker needs only this, and so does without OpenCV's memory."""

import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Floats, Pixels, to_floats
from cluie_ros.kernels.native.library import call

Correction = Floats

MAX_CELLS, MIN_CELL_SIDE = 32, 4
# Variances, in 0..1 colours, below which a fit trusts its prior more than its pixels.
GLOBAL_RIDGE, LOCAL_RIDGE = 1e-4, 5e-5
# The same, for the terms of a lone matrix that mix channels. Large ones magnify a drift in white balance into rust.
MIXING_RIDGE = 1e-2
GREY_TOLERANCE = 2  # levels by which a codec sets a grey camera's channels apart


def grey_if_it_was(raw: Pixels, enhanced: Floats) -> Floats:
    """A camera that recorded no colour is given none, whatever its frames are encoded as."""
    green = raw[..., 1].astype(np.int16)
    if any(np.abs(raw[..., channel] - green).max() > GREY_TOLERANCE for channel in (0, 2)):
        return enhanced
    grey: Floats = (enhanced @ LUMA)[..., None].repeat(3, axis=2)
    return grey


def fit(small: Pixels, enhanced: Floats, local: bool = True) -> Correction:
    """The correction that takes the square `small` closest to `enhanced`; one map for all of it unless `local`."""
    if small.shape != enhanced.shape or small.shape != (len(small), len(small), 3):
        raise ValueError(f"fit got shapes {small.shape} and {enhanced.shape}; expected two equal RGB squares")
    enhanced = grey_if_it_was(small, enhanced)
    if not local:
        return fit_matrix(to_floats(small).reshape(-1, 3), enhanced.reshape(-1, 3))
    cells = max(1, min(MAX_CELLS, len(small) // MIN_CELL_SIDE))
    correction = np.empty((cells, cells, 3, 4), np.float32)
    inputs = np.ascontiguousarray(small, np.uint8), np.ascontiguousarray(enhanced, np.float32)
    call("cluie_fit", *inputs, len(small), cells, GLOBAL_RIDGE, LOCAL_RIDGE, correction)
    return correction


def fit_matrix(
    raw: Array, wanted: Array, weights: Array | None = None, mixing_ridge: float = MIXING_RIDGE
) -> Correction:
    """One 3x4 matrix, from (N, 3) colours in 0..1. It is drawn toward the identity, and black stays black."""
    both = np.hstack([raw, wanted]).astype(np.float64)
    means = np.average(both, axis=0, weights=weights)
    covariance = np.cov(both, rowvar=False, aweights=weights, bias=True)
    about_black = covariance + np.outer(means, means)
    matrix = np.zeros((3, 4))
    for channel, identity in enumerate(np.eye(3)):
        ridge = np.where(identity, min(GLOBAL_RIDGE, mixing_ridge), mixing_ridge)
        free, pinned = (
            np.linalg.solve(moments[:3, :3] + np.diag(ridge), moments[:3, 3 + channel] + ridge * identity)
            for moments in (covariance, about_black)
        )
        offset = means[3 + channel] - free @ means[:3]
        matrix[channel] = [*free, offset] if offset <= 0 else [*pinned, 0]
    return matrix.astype(np.float32)[None, None]


def apply_matrix(correction: Correction, colours: Array) -> Array:
    """To (..., 3) colours in 0..1, with no clipping."""
    mapped: Array = colours @ correction[0, 0, :, :3].T + correction[0, 0, :, 3]
    return mapped
