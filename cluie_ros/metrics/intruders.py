"""The five things that the intrusion measure draws into an image. Training never sees these very shapes."""

from collections.abc import Callable

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels

BUOY_SHARE = 0.03  # of the area


def _polygons(cover: Array, *shapes: list[tuple[float, float]]) -> None:
    corners = [np.rint(np.array(shape) * cover.shape[::-1]).astype(np.int32) for shape in shapes]
    cv2.fillPoly(cover, corners, (255,))


def _text(cover: Array) -> None:
    height, width = cover.shape
    scale = width / 1000
    for line, row in (("DEPTH 42.7 m  HDG 213  ALT 1.8 m", 0.08), ("2025-06-14 10:32:07  DIVE 12", 0.95)):
        origin = round(0.03 * width), round(row * height)
        cv2.putText(cover, line, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,), max(1, round(3 * scale)))


def _bars(cover: Array) -> None:
    bar = round(0.05 * cover.shape[1])
    cover[:, :bar] = cover[:, -bar:] = 255


def _arm(cover: Array) -> None:
    _polygons(cover, [(1, 1), (0.85, 1), (0.64, 0.68), (0.7, 0.6), (1, 0.88)])


def _jaws(cover: Array) -> None:
    left = [(0.33, 1), (0.35, 0.8), (0.44, 0.68), (0.42, 0.84), (0.44, 1)]
    _polygons(cover, left, [(1 - x, y) for x, y in left])


def _buoy(cover: Array) -> None:
    height, width = cover.shape
    radius = round(np.sqrt(BUOY_SHARE * cover.size / np.pi))
    cv2.circle(cover, (round(0.7 * width), round(0.35 * height)), radius, (255,), -1)


INTRUDERS: dict[str, tuple[Callable[[Array], None], tuple[int, int, int]]] = {
    "text": (_text, (255, 255, 255)),
    "bars": (_bars, (0, 0, 0)),
    "arm": (_arm, (215, 215, 205)),
    "jaws": (_jaws, (12, 12, 14)),
    "buoy": (_buoy, (240, 205, 30)),
}


def intrude(rgb: Pixels, name: str) -> tuple[Pixels, Array]:
    """The image with the intruder in it, and each pixel's distance from the intruder."""
    draw, colour = INTRUDERS[name]
    cover = np.zeros(rgb.shape[:2], np.uint8)
    draw(cover)
    share = cover[..., None] / np.float32(255)
    distance = cv2.distanceTransform((cover == 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.rint(rgb + share * (np.array(colour, np.float32) - rgb)).astype(np.uint8), distance
