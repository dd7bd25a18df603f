"""Reads a chart's patches within four corners, and judges how well they agree with its true colours."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Pixels
from cluie_ros.calibration.charts import Chart

SAMPLES = 9  # across the part of a patch that is read
READ_SHARE = 0.4  # of a patch's side
BURNT = 253 / 255
LEAST_EXPLAINED = 0.85  # of the patches' variance, by a box that is taken for the chart
LEAST_LIKENESS = 0.6
MOST_HIDDEN = 0.3  # the share of the patches that may be hidden or in a shadow
OUTLIER = 4.0  # times the median error
SMALL_ERROR = 0.3  # of the patches' spread, which is never an outlier
SLOPE_RIDGE, TRIMMING_ROUNDS = 1e-3, 3


class Sighting(NamedTuple):
    chart: Chart
    corners: Array  # (4, 2), from the corner of the first patch along the top row
    colours: Array  # (patches, 3), as seen
    evenly_lit: Array  # the same, under the light at the chart's centre
    shown: Array  # (patches,), false for those that are hidden or in a shadow
    explained: float
    likeness: float

    @property
    def usable(self) -> Array:
        usable: Array = self.shown & (self.colours.max(axis=1) < BURNT)
        return usable


def on_image(corners: Array, places: Array) -> Array:
    """`places` are (..., 2), as shares of the chart."""
    unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    transform = cv2.getPerspectiveTransform(unit, corners.astype(np.float32))
    return cv2.perspectiveTransform(places.reshape(1, -1, 2).astype(np.float32), transform).reshape(places.shape)


def pixels_at(rgb: Pixels, corners: Array, places: Array) -> Array | None:
    """In 0..1. None if one lies outside the image."""
    x, y = np.moveaxis(np.rint(on_image(corners, places)), -1, 0)
    if not (x.min() >= 0 and y.min() >= 0 and x.max() < rgb.shape[1] and y.max() < rgb.shape[0]):
        return None
    pixels: Array = rgb[y.astype(int), x.astype(int)] / 255
    return pixels


def _read(rgb: Pixels, corners: Array, chart: Chart) -> Array | None:
    """Each patch's median."""
    square = np.indices((SAMPLES, SAMPLES)).reshape(2, -1).T / (SAMPLES - 1) - 0.5
    pixels = pixels_at(rgb, corners, chart.places[:, None] + square * READ_SHARE / chart.shape[::-1])
    return None if pixels is None else np.median(pixels, axis=1)


def _model(chart: Chart, colours: Array, inliers: Array) -> tuple[Array, Array]:
    """What each patch should look like, and the part of that which is a slope of the light or of the haze.

    It goes from the true colours to those seen, and so holds where a channel is dead. `inliers` is (tries, patches).
    """
    offsets, count = chart.places - 0.5, len(colours)
    shared = np.hstack([chart.true, np.ones((count, 1)), offsets, offsets * (chart.true @ LUMA)[:, None]])
    terms = np.stack([np.column_stack([curve, shared]) for curve in chart.true.T**2])  # for each channel
    weighted = terms * (inliers[:, None] & (colours.T < BURNT))[..., None]
    ridge = np.diag([SLOPE_RIDGE, 1e-6, 1e-6, 1e-6, 1e-6, *[SLOPE_RIDGE] * 4])
    solution = np.linalg.solve(weighted.swapaxes(2, 3) @ terms + ridge, weighted.swapaxes(2, 3) @ colours.T[..., None])
    expected, slopes = (terms @ solution)[..., 0], (terms[..., 5:] @ solution[:, :, 5:])[..., 0]
    return np.where(colours.T < BURNT, expected, expected.clip(max=1)).swapaxes(1, 2), slopes.swapaxes(1, 2)


def _shown(chart: Chart, colours: Array) -> Array:
    """By least trimmed squares. A strap hides a whole row, which would pass for uneven light, so each is tried."""
    lines = [chart.cells[:, axis] != line for axis in (0, 1) for line in range(chart.shape[axis])]
    tries, kept = np.array([np.ones(len(colours), bool), *lines]), round(len(colours) * (1 - MOST_HIDDEN))
    for _ in range(TRIMMING_ROUNDS):
        errors = np.linalg.norm(_model(chart, colours, tries)[0] - colours, axis=2)
        tries = errors.argsort(axis=1).argsort(axis=1) < kept
    shown = tries[np.argmin((tries * errors**2).sum(axis=1))]
    for _ in range(TRIMMING_ROUNDS):
        errors = np.linalg.norm(_model(chart, colours, shown[None])[0][0] - colours, axis=1)
        spread = np.sqrt(colours[shown].var(axis=0).sum())
        shown = shown | (errors < max(OUTLIER * np.median(errors[shown]), SMALL_ERROR * spread))
    return np.asarray(shown)


def _likeness(truth: Array, colours: Array) -> float:
    """The correlation of each channel with its own true values."""
    seen, true = colours - colours.mean(axis=0), truth - truth.mean(axis=0)
    return float((seen * true).sum() / (np.linalg.norm(seen, axis=0) @ np.linalg.norm(true, axis=0) + 1e-9))


def _orientations(box: Array) -> Iterator[Array]:
    """Turned and mirrored."""
    for way in (box, box[::-1]):
        yield from (np.roll(way, turn, axis=0) for turn in range(4))


def sight(rgb: Pixels, box: Array, chart: Chart) -> Sighting | None:
    """`box` is four corners, in their order round it. None if it doesn't hold that chart."""
    readings = [(turned, read) for turned in _orientations(box) if (read := _read(rgb, turned, chart)) is not None]
    if not readings:
        return None
    corners, colours = max(readings, key=lambda reading: _likeness(chart.true, reading[1]))
    shown = _shown(chart, colours)
    expected, slopes = (each[0] for each in _model(chart, colours, shown[None]))
    even = np.where(colours < BURNT, colours - slopes, colours)
    explained = 1 - np.square(expected - colours)[shown].mean(axis=0).sum() / (even[shown].var(axis=0).sum() + 1e-6)
    # A model with so many terms fits some wrong boxes too, but not with each channel rising with its own.
    if explained < LEAST_EXPLAINED or _likeness(chart.true[shown], even[shown]) < LEAST_LIKENESS:
        return None
    return Sighting(chart, corners, colours, even, shown, float(explained), _likeness(chart.true, colours))
