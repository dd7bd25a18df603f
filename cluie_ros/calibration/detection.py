"""Finds a chart. OpenCV proposes boxes, some of them wrong, and each is judged by how well it fits."""

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_floats, to_pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.calibration.charts import CHARTS, COLORCHECKER, NAMES, Chart
from cluie_ros.calibration.sighting import Sighting, sight
from cluie_ros.io.image_files.views import fit_width

SEARCH_WIDTH = 1280
GOOD = 0.97  # the share that a sighting explains, from which no better one is sought
MOVED = 0.02  # the rise in what it leaves unexplained, from which a chart is no longer at its last corners
DETECTED_SHAPE = 4, 6

Search = Callable[[Pixels], list[Array]]


def _without_haze(rgb: Pixels, share: float) -> Pixels:
    """Each channel less its surroundings' mean, over their spread. The detector needs that in murky water."""
    image, side = to_floats(rgb), (round(share * rgb.shape[1]) | 1,) * 2
    detail = image - cv2.blur(cv2.blur(image, side), side)
    spread = np.sqrt(cv2.blur(cv2.blur(np.square(detail), side), side).clip(0))
    return to_pixels(0.5 + 0.22 * detail / (spread + 0.004))


def _boxes(rgb: Pixels, haze_share: float = 0) -> list[Array]:
    if not hasattr(cv2, "mcc"):
        raise CluieError(f"OpenCV {cv2.__version__} has no chart detector; install OpenCV 5, or give --corners")
    mcc: Any = cv2.mcc
    detector = mcc.CCheckerDetector_create()
    bgr = np.ascontiguousarray((_without_haze(rgb, haze_share) if haze_share else rgb)[..., ::-1])
    # OpenCV 4's contrib module takes the kind of chart here.
    found = detector.process(bgr) if hasattr(detector, "setColorChartType") else detector.process(bgr, mcc.MCC24)
    return [np.array(chart.getBox()).reshape(4, 2) for chart in (detector.getListColorChecker() if found else ())]


def _boxes_in_halves(rgb: Pixels) -> list[Array]:
    """The detector takes two charts that lie close together for one."""
    height, width = (length // 2 for length in rgb.shape[:2])
    halves = {(0, 0): rgb[:height], (0, height): rgb[height:]}
    if width > height:
        halves = {(0, 0): rgb[:, :width], (width, 0): rgb[:, width:]}
    return [box + origin for origin, half in halves.items() for box in _boxes(half, 0.2)]


def in_order(corners: Array) -> Array:
    """Round their centre."""
    offsets = corners - corners.mean(axis=0)
    ordered: Array = corners[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
    return ordered


class ChartFinder:
    """For one camera's frames in turn: it tries the last corners first, and then whatever last found the chart."""

    def __init__(self, chart: Chart = COLORCHECKER, corners: Array | None = None, quick: bool = False) -> None:
        if corners is None and chart.shape not in (DETECTED_SHAPE, DETECTED_SHAPE[::-1]):
            raise CluieError(f"only a chart of 4 by 6 patches is found unaided; give --corners for {chart.name}")
        self._other_chart: Chart | None = None  # that was seen in the place of the one asked for
        self._chart = chart
        self._corners = corners
        self._last: Sighting | None = None
        shares = (0.2, 0) if quick else (0.2, 0, 0.1, 0.4)
        self._searches: list[Search] = [functools.partial(_boxes, haze_share=share) for share in shares]
        if not quick:
            self._searches.append(_boxes_in_halves)

    def find(self, rgb: Pixels) -> Sighting | None:
        if self._corners is not None:
            return self._judged(rgb, in_order(self._corners))
        last = self._last
        again = sight(rgb, last.corners, self._chart) if last else None
        if last and again and again.explained > last.explained - MOVED and again.shown.sum() >= last.shown.sum():
            return again
        self._last = self._search(rgb)
        return self._last

    def complaint(self) -> str:
        """For when nothing was found."""
        if self._other_chart:
            cause = f"the chart is no {self._chart.name}, and looks like a {self._other_chart.name}"
        elif self._corners is not None:
            cause = f"what lies within --corners is no {self._chart.name}, or too much of it is hidden"
        else:
            cause = f"no {self._chart.name} was found; shoot it closer, or say where it is with --corners"
        return f"{cause}. --chart takes {NAMES}"

    def _search(self, rgb: Pixels) -> Sighting | None:
        small, best = fit_width(rgb, SEARCH_WIDTH), None
        for place, search in enumerate(self._searches):
            for sighting in (self._judged(rgb, box * (rgb.shape[1] / small.shape[1])) for box in search(small)):
                if sighting and (not best or sighting.explained > best.explained):
                    best = sighting
            if best and best.explained >= GOOD:
                self._searches.insert(0, self._searches.pop(place))
                break
        return best

    def _judged(self, rgb: Pixels, box: Array) -> Sighting | None:
        """The box must suit this chart better than any other that is known."""
        sightings = filter(None, (sight(rgb, box, chart) for chart in dict.fromkeys([self._chart, *CHARTS.values()])))
        best = max(sightings, key=lambda each: each.likeness, default=None)
        if best and best.chart is not self._chart and self._chart.name in CHARTS:
            self._other_chart = best.chart
            return None
        return best if not best or best.chart is self._chart else sight(rgb, box, self._chart)
