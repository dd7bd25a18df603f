"""Finds a 24-patch chart. OpenCV proposes boxes, some of them wrong, and each is judged by how well it fits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Picture, to_floats, to_picture
from cluie_ros.base.errors import CluieError
from cluie_ros.correction.fitting import apply_matrix, fit_matrix
from cluie_ros.io.picture_files.views import fit_width
from cluie_ros.metrics.chart import PATCHES

TRUE = PATCHES.reshape(24, 3) / 255
NEUTRAL = np.arange(24) >= 18
PLACES = (np.indices((4, 6))[::-1].reshape(2, 24).T + 0.5) / [6, 4]  # of each patch's centre, as shares of the chart
SAMPLES = 9  # across the part of a patch that is read
READ_SHARE = 0.4  # of a patch's side
BURNT = 253 / 255
LEAST_EXPLAINED = 0.8  # of the true colours' variance, by a box that is taken for the chart
LEAST_PATCHES = 10
MOST_OUTLIERS = 7  # patches that are hidden or in a shadow
OUTLIER = 3.0  # times the median error
SMALL_ERROR = 0.05  # which is never an outlier
SMALL_RIDGE = 1e-5
SEARCH_WIDTH = 1280


class Sighting(NamedTuple):
    corners: Array  # (4, 2), from the corner of the first patch along the top row
    colours: Array  # (24, 3), as seen
    evenly_lit: Array  # the same, under the light at the chart's centre
    usable: Array  # (24,), false for those that are burnt, hidden or in a shadow
    explained: float


def centres(corners: Array, places: Array = PLACES) -> Array:
    unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    transform = cv2.getPerspectiveTransform(unit, corners.astype(np.float32))
    return cv2.perspectiveTransform(places.reshape(1, -1, 2).astype(np.float32), transform).reshape(places.shape)


def _read(rgb: Picture, corners: Array) -> Array | None:
    """Each patch's median. None if a patch lies outside the image."""
    offsets = (np.indices((SAMPLES, SAMPLES)).reshape(2, -1).T / (SAMPLES - 1) - 0.5) * READ_SHARE / [6, 4]
    x, y = np.rint(centres(corners, PLACES[:, None] + offsets)).transpose(2, 0, 1)
    if not (x.min() >= 0 and y.min() >= 0 and x.max() < rgb.shape[1] and y.max() < rgb.shape[0]):
        return None
    colours: Array = np.median(rgb[y.astype(int), x.astype(int)], axis=1) / 255
    return colours


def _evenly_lit(colours: Array, inliers: Array) -> Array:
    """Takes out a slope of the light across the chart, and one of the veil. The true colours tell those apart."""
    offsets = PLACES - 0.5
    slopes = np.hstack([offsets, offsets * (TRUE @ LUMA)[:, None]])
    terms = np.hstack([TRUE, np.ones((24, 1)), slopes])
    solution = np.linalg.lstsq(terms[inliers], colours[inliers], rcond=None)[0]
    even: Array = colours - slopes @ solution[4:]
    return even


def _judge(rgb: Picture, corners: Array) -> Sighting | None:
    if (colours := _read(rgb, corners)) is None:
        return None
    inliers = np.ones(24, bool)
    while True:
        even = _evenly_lit(colours, inliers)
        matrix = fit_matrix(even[inliers], TRUE[inliers], mixing_ridge=SMALL_RIDGE)
        errors = np.linalg.norm(apply_matrix(matrix, even) - TRUE, axis=1)
        worst = int(np.argmax(errors * inliers))
        if errors[worst] < max(OUTLIER * np.median(errors[inliers]), SMALL_ERROR) or (~inliers).sum() == MOST_OUTLIERS:
            break
        inliers[worst] = False
    # Each channel must rise with its own, or a wrong order of the patches could pass by inverting them.
    if (np.diag(matrix[0, 0]) <= 0).any():
        return None
    explained = 1 - np.square(errors[inliers]).mean() / TRUE[inliers].var(axis=0).sum()
    return Sighting(corners, colours, even, inliers & (colours.max(axis=1) < BURNT), float(explained))


def _orientations(box: Array) -> Iterator[Array]:
    """Turned and mirrored."""
    for way in (box, box[::-1]):
        yield from (np.roll(way, turn, axis=0) for turn in range(4))


def _without_veil(rgb: Picture, share: float) -> Picture:
    """Each channel less its surroundings' mean, over their spread. The detector needs that in murky water."""
    image, side = to_floats(rgb), (round(share * rgb.shape[1]) | 1,) * 2
    detail = image - cv2.blur(cv2.blur(image, side), side)
    spread = np.sqrt(cv2.blur(cv2.blur(np.square(detail), side), side).clip(0))
    return to_picture(0.5 + 0.22 * detail / (spread + 0.004))


def _boxes(rgb: Picture) -> Iterator[Array]:
    if not hasattr(cv2, "mcc"):
        raise CluieError(f"OpenCV {cv2.__version__} has no chart detector; install OpenCV 5, or give --corners")
    mcc: Any = cv2.mcc
    small = fit_width(rgb, SEARCH_WIDTH)
    for share in (None, 0.2, 0.1, 0.4):
        image = _without_veil(small, share) if share else small
        detector = mcc.CCheckerDetector.create()
        bgr = np.ascontiguousarray(image[..., ::-1])
        # OpenCV 4's contrib module takes the kind of chart here.
        found = detector.process(bgr) if hasattr(detector, "setColorChartType") else detector.process(bgr, mcc.MCC24)
        for chart in detector.getListColorChecker() if found else ():
            yield np.array(chart.getBox()).reshape(4, 2) * (rgb.shape[1] / small.shape[1])


def find_chart(rgb: Picture, corners: Array | None = None) -> Sighting | None:
    """`corners` is (4, 2), in any order."""
    if corners is not None:
        offsets = corners - corners.mean(axis=0)
        boxes = [corners[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]]
    else:
        boxes = list(_boxes(rgb))
    judged = filter(None, (_judge(rgb, turned) for box in boxes for turned in _orientations(box)))
    best = max(judged, key=lambda sighting: sighting.explained, default=None)
    return best if best and best.explained >= LEAST_EXPLAINED and best.usable.sum() >= LEAST_PATCHES else None
