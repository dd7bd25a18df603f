"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pixels = NDArray[np.uint8]  # (H, W, 3), RGB unless said otherwise
Floats = NDArray[np.float32]

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def to_floats(image: Pixels) -> Floats:
    return image.astype(np.float32) * np.float32(1 / 255)


def to_pixels(floats: Array) -> Pixels:
    image: Pixels = np.rint(np.clip(floats, 0, 1) * 255).astype(np.uint8)
    return image
