"""Fiducial markers: read in a dive, and laid into pictures to be found."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Picture
from cluie_ros.base.errors import CluieError

# Each holds the smaller dictionaries of its kind too.
FAMILIES = (
    *("APRILTAG_36h11", "APRILTAG_36h10", "APRILTAG_25h9", "APRILTAG_16h5"),
    *("4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL"),
)
SMALLEST = 14  # pixels a side
CLARITY = 5.0  # times by which white less black must exceed the pixels' scatter about the two
_WRONG_CELLS = {4: 0, 5: 0, 6: 1, 7: 2}  # by the cells a side
_SAMPLES = 7  # of a cell, each way; the middle three count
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
    """By OpenCV's detector at its defaults."""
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


@functools.cache
def _codes(family: str) -> Array:
    """(markers, cells, cells): true where a cell inside the border is white."""
    dictionary, draw = _dictionary(family), getattr(aruco, "generateImageMarker", None) or aruco.drawMarker
    side = dictionary.markerSize + 2
    return np.array([draw(dictionary, number, side)[1:-1, 1:-1] > 0 for number in range(len(dictionary.bytesList))])


def _squares(grey: Array) -> Array:
    """(count, 4, 2): the corners of every dark square that OpenCV's detector would try to read."""
    modern = hasattr(aruco, "ArucoDetector")
    settings = aruco.DetectorParameters() if modern else aruco.DetectorParameters_create()
    settings.minMarkerPerimeterRate, settings.minMarkerDistanceRate = 4 * SMALLEST / max(grey.shape), 0.001
    if modern:
        read, _, unread = aruco.ArucoDetector(_dictionary(LAID_FAMILY), settings).detectMarkers(grey)
    else:
        read, _, unread = aruco.detectMarkers(grey, _dictionary(LAID_FAMILY), parameters=settings)
    return np.array([*read, *unread], np.float32).reshape(-1, 4, 2)


def _cells(grey: Array, corners: Array, side: int) -> tuple[float, Array]:
    """How clearly a square is made of side x side black and white cells with a black border, and which are white."""
    ends = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * (_SAMPLES * side) - 0.5
    seen = cv2.warpPerspective(grey, cv2.getPerspectiveTransform(corners, ends), (_SAMPLES * side,) * 2)
    middles = seen.reshape(side, _SAMPLES, side, _SAMPLES)[:, 2:-2, :, 2:-2].astype(np.float32)
    levels = middles.mean(axis=(1, 3))
    white = levels > (levels.min() + levels.max()) / 2
    inner = white[1:-1, 1:-1]
    if inner.sum() != white.sum() or inner.all() or not inner.any():
        return 0.0, inner
    light, dark = levels[white].mean(), levels[~white].mean()
    stray = np.sqrt(np.square(middles - np.where(white, light, dark)[:, None, :, None]).mean())
    return float((light - dark) / (stray + 0.5)), inner


def read_markers(rgb: Picture) -> list[Marker]:
    """One for each marker in view. Seabed can spell a code by chance, but not in cells that are clearly two-toned."""
    grey, found = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), list[tuple[tuple[float, ...], Marker, Array]]()
    for corners in _squares(grey) if aruco else ():
        for side, allowed in _WRONG_CELLS.items():
            clarity, cells = _cells(grey, corners, side + 2)
            for family in (each for each in FAMILIES if clarity >= CLARITY and _codes(each).shape[1] == side):
                wrong = np.min(
                    [(_codes(family) != np.rot90(cells, turns)).sum(axis=(1, 2)) for turns in range(4)], axis=0
                )
                if wrong.min() <= allowed:
                    found.append(
                        ((wrong.min(), FAMILIES.index(family), -clarity), (family, int(wrong.argmin())), corners)
                    )
    kept: list[tuple[Marker, Array]] = []
    for _, marker, corners in sorted(found, key=lambda each: each[0]):
        middle = tuple(map(float, corners.mean(axis=0)))
        if all(cv2.pointPolygonTest(other, middle, False) < 0 for _, other in kept):
            kept.append((marker, corners))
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
