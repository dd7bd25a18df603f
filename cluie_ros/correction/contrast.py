"""Local contrast, folded into a correction. It describes one frame's content, so it is never smoothed over time."""

import math

import numpy as np

from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.pixels import resize_area
from cluie_ros.correction.grid import Correction, shrink
from cluie_ros.kernels.native.library import call

SIDE, CELLS = 128, 32  # as in plugins/cpu/contrast.cpp
SENSOR_NOISE = 4.0  # levels in one pixel, which shrinking averages away
CODEC_NOISE = 0.6  # levels that it doesn't


def with_contrast(correction: Correction, frame: AnyFrame, amount: float) -> Correction:
    """`amount` goes from 0, which adds nothing, to 1."""
    if amount <= 0:
        return correction
    maps = np.empty((CELLS, CELLS, 3, 4), np.float32)
    if len(correction) in (1, CELLS):
        maps[...] = correction
    else:
        maps[...] = resize_area(correction.reshape(*correction.shape[:2], 12), CELLS, CELLS).reshape(maps.shape)
    averaged = math.prod(max(1.0, length / SIDE) for length in frame.shape)
    noise = math.hypot(CODEC_NOISE, SENSOR_NOISE / math.sqrt(averaged))
    call("cluie_add_contrast", shrink(frame, SIDE), maps, float(amount), noise)
    return maps
