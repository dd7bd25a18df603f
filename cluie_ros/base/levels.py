"""The constants of the fenced levels, which docs/operators.md defines. Weights depend on every one of them.

plugins/cpu/fence.cpp holds the same values, and the tests hold each back end to the others.
"""

import numpy as np

from cluie_ros.base.arrays import Floats

CELLS = 64  # a side of the copy that is metered
EDGE, EDGE_RAMP = 0.05, 0.07  # shares of a side: the frame's rim has no say
BLACK, BLACK_RAMP = 0.07, 0.04  # nor has a black cell
PALE, PALE_RAMP = 0.6, 0.2  # a pale one has little until the first fence is known
AXES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0], [0, 1, -1]], np.float32)  # along which colours are fenced
ROUNDS = 4
FENCE, FENCE_RAMP, LEAST_DEVIATION = 6.2, 2.0, 0.015  # the first two in mean deviations
LEAST_SAY = 1e-3  # keeps the sums above zero where every cell is ruled out
REACH_DOWN, REACH_UP, MARGIN, LEAST_RANGE = 1.95, 2.7, 0.012, 0.2
DETAIL_CAP, FADE_START, FADE_WIDTH = 0.7 / 255, 0.11 / 255, 0.15 / 255
OUTER_SLOPE = 0.125  # of the curve beyond the range, which so keeps some detail


def pooling(length: int) -> Floats:
    """(CELLS, length): each cell's mean over the pixels that it touches."""
    cell, pixel = np.ogrid[:CELLS, :length]
    inside = (pixel >= cell * length // CELLS) & (pixel < -(-(cell + 1) * length // CELLS))
    shares: Floats = (inside / inside.sum(axis=1, keepdims=True)).astype(np.float32)
    return shares


def window() -> Floats:
    """(CELLS, CELLS): the say that each cell has by its place."""
    places = (np.arange(CELLS) + 0.5) / CELLS
    ramp = np.clip((np.minimum(places, 1 - places) - EDGE) / EDGE_RAMP, 0, 1)
    return np.outer(ramp, ramp).astype(np.float32)
