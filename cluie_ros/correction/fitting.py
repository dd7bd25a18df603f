"""Fits a correction to the network's result. The worker needs only this, and so does without OpenCV's memory."""

import numpy as np

from cluie_ros.base.arrays import Floats, Picture
from cluie_ros.kernels.native.library import call

Correction = Floats

MAX_CELLS, MIN_CELL_SIDE = 32, 4
# Variances, in 0..1 colours, below which a fit trusts its prior more than its pixels.
GLOBAL_RIDGE, LOCAL_RIDGE = 1e-4, 3e-4


def fit(small: Picture, enhanced: Floats, local: bool = True) -> Correction:
    """The correction that takes the square `small` closest to `enhanced`; one map for all of it unless `local`."""
    if small.shape != enhanced.shape or small.shape != (len(small), len(small), 3):
        raise ValueError(f"fit got shapes {small.shape} and {enhanced.shape}; expected two equal RGB squares")
    cells = max(1, min(MAX_CELLS, len(small) // MIN_CELL_SIDE)) if local else 1
    correction = np.empty((cells, cells, 3, 4), np.float32)
    inputs = np.ascontiguousarray(small, np.uint8), np.ascontiguousarray(enhanced, np.float32)
    call("cluie_fit", *inputs, len(small), cells, GLOBAL_RIDGE, LOCAL_RIDGE, correction)
    return correction
