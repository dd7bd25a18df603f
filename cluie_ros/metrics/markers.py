"""Fiducial markers: read in a dive, and laid into images to be found."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.errors import CluieError

# Each holds the smaller dictionaries of its kind too. Those with more bits come first, and win where two read one tag.
FAMILIES = (
    *("APRILTAG_36h11", "APRILTAG_36h10", "7X7_1000", "6X6_1000"),
    *("APRILTAG_25h9", "5X5_1000", "ARUCO_ORIGINAL", "APRILTAG_16h5", "4X4_1000"),
)
SIZES = 50, 100, 250, 1000  # of ArUco's dictionaries
CONVINCING = 1000  # bits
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


def find_laid_markers(rgb: Pixels) -> set[Marker]:
    return {(LAID_FAMILY, number) for number, _ in _detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), LAID_FAMILY)}


def lay_markers(rgb: Pixels, seed: int) -> tuple[Pixels, set[Marker]]:
    """One AprilTag at each transmission, behind a haze of the colour that it covers. `rgb` is at least 300x200."""
    if not aruco:
        raise CluieError(f"this OpenCV, {cv2.__version__}, has no marker detector; install 4.7 or later")
    rng, scene = np.random.default_rng(seed), rgb.astype(np.float32)
    draw = getattr(aruco, "generateImageMarker", None) or aruco.drawMarker
    for number, transmission in enumerate(rng.permutation(TRANSMISSIONS)):
        tag = np.pad(draw(_dictionary(LAID_FAMILY), number, SIDE), QUIET_ZONE, constant_values=255)[..., None]
        centre = np.array([(1 + number // 3) / 3, (1 + 2 * (number % 3)) / 6]) * rgb.shape[:2]
        top, left = (centre - len(tag) / 2).astype(int)
        place = scene[top : top + len(tag), left : left + len(tag)]
        haze = place.mean(axis=(0, 1))
        place[:] = (1 - transmission) * haze + transmission * tag * haze / (haze.max() + 1)
    seen = cv2.GaussianBlur(scene, (0, 0), BLUR) + rng.normal(0, NOISE, scene.shape)
    return np.rint(seen).clip(0, 255).astype(np.uint8), {(LAID_FAMILY, number) for number in range(len(TRANSMISSIONS))}


def _readable(grey: Array, family: str) -> list[int]:
    """Seabed and text spell a short code by chance, but in specks and slivers with under a pixel to a cell."""
    cells = _dictionary(family).markerSize + 2
    sides = (
        (number, np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1))
        for number, corners in _detect(grey, family)
    )
    return [number for number, lengths in sides if lengths.min() >= cells]


def _sizes_of(family: str) -> list[str]:
    """A smaller dictionary holds the first codes of a larger one, and can mend more of their bits."""
    return [family.replace("1000", str(size)) for size in SIZES] if family.endswith("_1000") else [family]


class MarkerCount:
    """Counts with the one dictionary that the recording uses. All are tried until that is clear."""

    def __init__(self) -> None:
        self._candidates = list(FAMILIES) if aruco else []
        self._sightings: dict[str, Counter[int]] = defaultdict(Counter)  # of each number, by the largest dictionary
        self._different: dict[tuple[str, str], set[int]] = defaultdict(set)  # by family and method

    def _fitting(self, family: str) -> str:
        """The smallest dictionary of that family which holds the markers that were seen."""
        seen = self._sightings[family]
        highest = max((number for number, count in seen.items() if count > 1), default=max(seen, default=0))
        return next(
            name for name, size in zip(_sizes_of(family), SIZES, strict=False) if size > highest or name == family
        )

    def count(self, images: Mapping[str, Pixels]) -> dict[str, dict[str, int]]:
        """In one frame, by method and then by family."""
        greys = {method: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for method, image in images.items()}
        counts: dict[str, dict[str, int]] = {method: {} for method in images}
        for family in self._candidates:
            found = {method: _readable(grey, family) for method, grey in greys.items()}
            self._sightings[family].update(number for numbers in found.values() for number in numbers)
            if self._sightings[family] and (fitting := self._fitting(family)) != family:
                found = {method: _readable(grey, fitting) for method, grey in greys.items()}
            for method, numbers in found.items():
                counts[method][family] = len(numbers)
                self._different[family, method].update(numbers)
        if (family_in_use := self.family()) and self._evidence(family_in_use) >= CONVINCING:
            self._candidates = [family_in_use]
        return counts

    def _evidence(self, family: str) -> int:
        """The bits that were read. A short code is spelt by chance far more often."""
        return int(self._sightings[family].total() * _dictionary(family).markerSize ** 2)

    def family(self) -> str | None:
        return max((family for family in self._candidates if self._sightings[family]), key=self._evidence, default=None)

    def different(self, method: str) -> int:
        return len(self._different[self.family() or "", method])
