"""Fiducial markers: read in a dive, and laid into pictures to be found."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Picture
from cluie_ros.base.errors import CluieError

# Each holds the smaller dictionaries of its kind too. Those with more bits come first, and win where two read one tag.
FAMILIES = (
    *("APRILTAG_36h11", "APRILTAG_36h10", "7X7_1000", "6X6_1000"),
    *("APRILTAG_25h9", "5X5_1000", "ARUCO_ORIGINAL", "APRILTAG_16h5", "4X4_1000"),
)
LAID_FAMILY = FAMILIES[0]
TRANSMISSIONS = np.geomspace(0.5, 0.045, 6)
SIDE, QUIET_ZONE = 64, 8  # pixels
BLUR, NOISE = 1.0, 2.0  # pixels; levels

Marker = tuple[str, int]  # family and number

aruco: Any = getattr(cv2, "aruco", None)  # before 4.7 it had other names, and only some builds had it


def _dictionary(family: str) -> Any:
    return aruco.getPredefinedDictionary(getattr(aruco, f"DICT_{family}"))


def _detect(grey: Array, family: str) -> list[tuple[int, Array]]:
    """By OpenCV's detector at its defaults: each marker's number and its (4, 2) corners."""
    if hasattr(aruco, "ArucoDetector"):
        corners, numbers, _ = aruco.ArucoDetector(_dictionary(family)).detectMarkers(grey)
    else:
        corners, numbers, _ = aruco.detectMarkers(grey, _dictionary(family))
    found = zip([] if numbers is None else numbers.ravel(), corners, strict=True)
    return [(int(number), each.reshape(4, 2)) for number, each in found]


def find_laid_markers(rgb: Picture) -> set[Marker]:
    return {(LAID_FAMILY, number) for number, _ in _detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), LAID_FAMILY)}


def lay_markers(rgb: Picture, seed: int) -> tuple[Picture, set[Marker]]:
    """One AprilTag at each transmission, behind a veil of the colour that it covers. `rgb` is at least 300x200."""
    if not aruco:
        raise CluieError(f"this OpenCV, {cv2.__version__}, has no marker detector; install 4.7 or later")
    rng, scene = np.random.default_rng(seed), rgb.astype(np.float32)
    draw = getattr(aruco, "generateImageMarker", None) or aruco.drawMarker
    for number, transmission in enumerate(rng.permutation(TRANSMISSIONS)):
        tag = np.pad(draw(_dictionary(LAID_FAMILY), number, SIDE), QUIET_ZONE, constant_values=255)[..., None]
        centre = np.array([(1 + number // 3) / 3, (1 + 2 * (number % 3)) / 6]) * rgb.shape[:2]
        top, left = (centre - len(tag) / 2).astype(int)
        place = scene[top : top + len(tag), left : left + len(tag)]
        veil = place.mean(axis=(0, 1))
        place[:] = (1 - transmission) * veil + transmission * tag * veil / (veil.max() + 1)
    seen = cv2.GaussianBlur(scene, (0, 0), BLUR) + rng.normal(0, NOISE, scene.shape)
    return np.rint(seen).clip(0, 255).astype(np.uint8), {(LAID_FAMILY, number) for number in range(len(TRANSMISSIONS))}


def read_markers(rgb: Picture) -> list[Marker]:
    """One for each marker in view, of any family."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    kept: list[tuple[Marker, Array]] = []
    for family in FAMILIES if aruco else ():
        cells = _dictionary(family).markerSize + 2
        for number, corners in _detect(grey, family):
            # Seabed and text spell a short code by chance, but in specks and slivers with under a pixel to a cell.
            is_readable = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).min() >= cells
            middle = tuple(map(float, corners.mean(axis=0)))
            if is_readable and all(cv2.pointPolygonTest(other, middle, False) < 0 for _, other in kept):
                kept.append(((family, number), corners))
    return [marker for marker, _ in kept]


class MarkerCount:
    def __init__(self) -> None:
        self.different: dict[str, set[Marker]] = defaultdict(set)  # by method

    def count(self, pictures: Mapping[str, Picture]) -> dict[str, int]:
        """In one frame, as each method shows it."""
        found = {method: read_markers(picture) for method, picture in pictures.items()}
        for method, each in found.items():
            self.different[method].update(each)
        return {method: len(each) for method, each in found.items()}
