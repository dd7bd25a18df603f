"""Fiducial markers: found by OpenCV's detector at its defaults, and laid into pictures to be found."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Picture
from cluie_ros.base.errors import CluieError

# Each holds the smaller dictionaries of its kind too.
FAMILIES = ("APRILTAG_36h11", "APRILTAG_25h9", "4X4_1000", "5X5_1000", "6X6_1000", "ARUCO_ORIGINAL")
SURE_FAMILIES = ("APRILTAG_36h11", "6X6_1000")  # with too many bits to be found by chance
LAID_FAMILY = FAMILIES[0]
TRANSMISSIONS = np.geomspace(0.5, 0.045, 6)
SIDE, QUIET_ZONE = 64, 8  # pixels
BLUR, NOISE = 1.0, 2.0  # pixels; levels

Marker = tuple[str, int]  # family and number

aruco: Any = getattr(cv2, "aruco", None)  # before 4.7 it had other names, and only some builds had it


def _dictionary(family: str) -> Any:
    return aruco.getPredefinedDictionary(getattr(aruco, f"DICT_{family}"))


def find_markers(rgb: Picture, families: Iterable[str] = FAMILIES) -> set[Marker]:
    grey, found = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), set[Marker]()
    for family in families if aruco else ():
        if hasattr(aruco, "ArucoDetector"):
            numbers = aruco.ArucoDetector(_dictionary(family)).detectMarkers(grey)[1]
        else:
            numbers = aruco.detectMarkers(grey, _dictionary(family))[1]
        found |= {(family, int(number)) for number in ([] if numbers is None else numbers.ravel())}
    return found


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


class MarkerCount:
    """Seabed can pass for a marker of few bits, so those count only when seen in two searches in a row."""

    def __init__(self) -> None:
        self.different: dict[str, set[Marker]] = defaultdict(set)  # by method
        self._earlier: set[Marker] = set()

    def count(self, pictures: Mapping[str, Picture]) -> dict[str, int]:
        """In one frame, as each method shows it."""
        found = {method: find_markers(picture) for method, picture in pictures.items()}
        sure = {name: {m for m in each if m[0] in SURE_FAMILIES or m in self._earlier} for name, each in found.items()}
        self._earlier = set[Marker]().union(*found.values())
        for method, each in sure.items():
            self.different[method] |= each
        return {method: len(each) for method, each in sure.items()}
