"""Pictures laid out for people to compare."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Picture
from cluie_ros.base.pixels import resize_area


def split_view(left: Picture, right: Picture, out: Picture) -> None:
    """The left half of one picture and the right half of the other, with a white line between."""
    middle = left.shape[1] // 2
    out[:, :middle], out[:, middle:] = left[:, :middle], right[:, middle:]
    out[:, middle] = 255


def fit_width(picture: Picture, limit: int) -> Picture:
    """Scaled down, if need be, to at most `limit` pixels wide."""
    height, width, _ = picture.shape
    return picture if width <= limit else resize_area(picture, limit, max(1, round(height * limit / width)))


def labelled(picture: Picture, text: str) -> Picture:
    """A copy with `text` in its top left corner."""
    picture = picture.copy()
    scale = max(0.4, picture.shape[1] / 1200)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    picture[: height + below + 8, : width + 10] //= 4
    cv2.putText(picture, text, (5, height + 5), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return picture


def side_by_side(raw: Picture, enhanced: Picture, note: str = "") -> Picture:
    return np.hstack([labelled(raw, f"raw{note}"), labelled(enhanced, f"enhanced{note}")])
