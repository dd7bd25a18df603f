"""Size limits, checked before memory is taken."""

import numpy as np

from cluie_ros.base.errors import FrameError

MAX_SIDE = 16384
MAX_PIXELS = 1 << 26  # 67 megapixels: two 8K frames
MAX_NETWORK_PIXELS = 1 << 23  # a 4K frame; the network takes about 1 kB a pixel
MIN_SIZE, MAX_SIZE = 16, 1024  # the side of the square that the network sees


def check_frame_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise FrameError(f"the image is {width}x{height}; expected at least one pixel")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise FrameError(
            f"the image is {width}x{height}, past the limit of {MAX_SIDE} a side and {MAX_PIXELS:,} pixels; "
            "scale it down"
        )


def check_image(image: object) -> None:
    if not isinstance(image, np.ndarray):
        raise FrameError(f"got {type(image).__name__}; expected an HxWx3 array of uint8")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise FrameError(f"got a {image.dtype} array of shape {image.shape}; expected HxWx3 uint8")
    check_frame_size(image.shape[1], image.shape[0])
