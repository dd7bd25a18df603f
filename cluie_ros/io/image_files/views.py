"""Images laid out for people to compare."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.pixels import resize_area


def split_view(left: Pixels, right: Pixels, out: Pixels) -> None:
    """The left half of one image and the right half of the other, with a white line between."""
    middle = left.shape[1] // 2
    out[:, :middle], out[:, middle:] = left[:, :middle], right[:, middle:]
    out[:, middle] = 255


def fit_width(image: Pixels, limit: int) -> Pixels:
    """Scaled down, if need be, to at most `limit` pixels wide."""
    height, width, _ = image.shape
    return image if width <= limit else resize_area(image, limit, max(1, round(height * limit / width)))


def labelled(image: Pixels, text: str) -> Pixels:
    """A copy with `text` in its top left corner."""
    image = image.copy()
    scale = max(0.4, image.shape[1] / 1200)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    image[: height + below + 8, : width + 10] //= 4
    cv2.putText(image, text, (5, height + 5), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return image


def side_by_side(raw: Pixels, enhanced: Pixels, note: str = "") -> Pixels:
    return np.hstack([labelled(raw, f"raw{note}"), labelled(enhanced, f"enhanced{note}")])
