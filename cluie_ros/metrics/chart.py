"""A 24-patch colour chart, laid into an image under that image's own water."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_pixels

# The sRGB values that are published for the classic ColorChecker, row by row.
PATCHES = np.frombuffer(
    bytes.fromhex(
        "735244 c29682 627a9d 576c43 8580b1 67bdaa d67e2c 505ba6 c15a63 5e3c6c 9dbc40 e0a32e"
        "383d96 469449 af363c e7c71f bb5695 0885a1 f3f3f2 c8c8c8 a0a0a0 7a7a79 555555 343434"
    ),
    np.uint8,
).reshape(4, 6, 3)
PATCH, BORDER = 26, 3  # pixels
TRANSMISSION = 0.65


def _place(image: Pixels) -> tuple[slice, slice]:
    top, left = (image.shape[0] - 4 * PATCH) // 2, (image.shape[1] - 6 * PATCH) // 2
    return slice(top, top + 4 * PATCH), slice(left, left + 6 * PATCH)


def lay_chart(rgb: Pixels) -> Pixels:
    """The mean colour of what the chart covers stands for both the light's colour and the haze."""
    place, laid = _place(rgb), rgb.copy()
    water = rgb[place].mean(axis=(0, 1)) / 255
    inside = np.pad(np.ones((PATCH - 2 * BORDER,) * 2), BORDER)
    face = np.kron(PATCHES / 255, inside[..., None])
    laid[place] = to_pixels(TRANSMISSION * face * water / 0.5 + (1 - TRANSMISSION) * water)
    return laid


def chart_error(result: Pixels) -> float:
    """The mean CIEDE2000 of the patches."""
    core = slice(2 * BORDER, -2 * BORDER)
    seen = result[_place(result)].reshape(4, PATCH, 6, PATCH, 3)[:, core, :, core].mean(axis=(1, 3))
    return float(colour_errors(seen, PATCHES).mean())


def colour_errors(seen: Array, true: Array) -> Array:
    """The CIEDE2000 of each pair of sRGB colours, which are in levels."""
    from skimage.color import deltaE_ciede2000

    errors: Array = deltaE_ciede2000(to_lab(true), to_lab(seen))
    return errors


def to_lab(levels: Array) -> Array:
    colours = (levels / 255).astype(np.float32).reshape(1, -1, 3)
    return cv2.cvtColor(colours, cv2.COLOR_RGB2LAB).reshape(levels.shape)
