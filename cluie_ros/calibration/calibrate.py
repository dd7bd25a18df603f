"""Fits the matrix, and judges it on colours that the fit has not seen."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array, Picture
from cluie_ros.base.errors import CluieError
from cluie_ros.calibration.alignment import Overlay, align
from cluie_ros.calibration.detection import BURNT, NEUTRAL, TRUE, Sighting, find_chart
from cluie_ros.correction.fitting import Correction, apply_matrix, fit_matrix
from cluie_ros.metrics.chart import colour_errors

NO_CHART = "no 24-patch chart was found; shoot it closer and unburnt, or say where it is with --corners"
NO_MATCH = "the reference doesn't show the same place; give a graded copy, or a view that overlaps"
NEUTRAL_WEIGHT = 3.0  # a cast shows most in the greys
MIXING_RIDGE = 3e-5
FIRM_WEIGHT = 100.0
BLOCKS = 4  # across an image, each of which is left out in its turn
ROBUST_ROUNDS = 6
MOVED = 4.0  # times the median error, from which a spot has no say
CLOSE_ENOUGH = 6.0  # CIEDE2000; a fit that ends further off must have taken away a fair share of the error
MOST_LEFT = 0.8
WORST_ERROR = 20.0


class Errors(NamedTuple):
    """The mean CIEDE2000, on colours that were left out of the fit."""

    before: float
    after: float


class Calibration(NamedTuple):
    correction: Correction
    errors: Errors
    method: dict[str, str]  # for the record of what made an output


def _fit_chart(seen: Array, true: Array, weights: Array) -> Correction:
    """Black stays black, and a burnt highlight stays white."""
    matrix = fit_matrix(seen, true, weights, MIXING_RIDGE)
    for channel in range(3):
        pinned: list[float] = []
        for _ in range(2):  # pinning one end may loosen the other
            black, white = apply_matrix(matrix, np.array([[0.0] * 3, [1.0] * 3]))[:, channel]
            pinned += [end for end, is_off in ((0.0, black > 0), (1.0, white < 1)) if is_off and end not in pinned]
            if pinned:
                ends = np.repeat(pinned, 3).reshape(-1, 3)
                firm = np.append(weights, [FIRM_WEIGHT * weights.mean() * len(weights) / 24] * len(ends))
                refitted = fit_matrix(np.vstack([seen, ends]), np.vstack([true, ends]), firm, MIXING_RIDGE)
                matrix[0, 0, channel] = refitted[0, 0, channel]
    return matrix


def _fit_robustly(raw: Array, wanted: Array) -> Correction:
    """By Tukey's weights, so that a fish that has moved has no say."""
    weights = np.ones(len(raw))
    for _ in range(ROBUST_ROUNDS):
        matrix = fit_matrix(raw, wanted, weights, MIXING_RIDGE)
        errors = np.linalg.norm(apply_matrix(matrix, raw).clip(0, 1) - wanted, axis=1)
        weights = np.square((1 - np.square(errors / (MOVED * np.median(errors) + 0.005))).clip(0))
    return matrix


def _cross_validate(seen: Array, true: Array, folds: Array, fit: Callable[[Array], Correction]) -> Errors:
    """`fit` is given which colours it may use. Raises if the fit explains little."""
    mapped = np.empty_like(seen)
    for fold in np.unique(folds):
        mapped[folds == fold] = apply_matrix(fit(folds != fold), seen[folds == fold]).clip(0, 1)
    errors = Errors(*(float(colour_errors(255 * each, 255 * true).mean()) for each in (seen, mapped)))
    if errors.after > max(CLOSE_ENOUGH, min(MOST_LEFT * errors.before, WORST_ERROR)):
        raise CluieError(
            f"one colour matrix explains too little: the error goes only from {errors.before:.1f} to "
            f"{errors.after:.1f}; use images from one distance, in even light, with a locked exposure and white balance"
        )
    return errors


def from_charts(sightings: Sequence[Sighting]) -> Calibration:
    if not sightings:
        raise CluieError(NO_CHART)
    patches = np.concatenate([np.flatnonzero(each.usable) for each in sightings])
    seen = np.vstack([each.colours[each.usable] for each in sightings])
    even = np.vstack([each.evenly_lit[each.usable] for each in sightings])
    weights = np.where(NEUTRAL[patches], NEUTRAL_WEIGHT, 1.0)

    def fit(chosen: Array) -> Correction:
        return _fit_chart(even[chosen], TRUE[patches[chosen]], weights[chosen])

    errors = _cross_validate(seen, TRUE[patches], patches, fit)
    return Calibration(fit(patches >= 0), errors, {"correction": "calibrated on a chart"})


def from_overlays(overlays: Sequence[Overlay]) -> Calibration:
    spots = []
    for overlay in overlays:
        height, width = overlay.covered.shape
        rows, columns = np.mgrid[:height, :width]
        blocks = rows * BLOCKS // height * BLOCKS + columns * BLOCKS // width
        usable = overlay.covered & (overlay.raw.max(axis=2) < BURNT)
        spots.append(np.column_stack([overlay.raw[usable], overlay.reference[usable], blocks[usable]]))
    raw, wanted, blocks = np.split(np.vstack([np.empty((0, 7)), *spots]), [3, 6], axis=1)
    if len(np.unique(blocks)) < 2:
        raise CluieError(NO_MATCH)
    errors = _cross_validate(raw, wanted, blocks[:, 0], lambda chosen: _fit_robustly(raw[chosen], wanted[chosen]))
    return Calibration(_fit_robustly(raw, wanted), errors, {"correction": "calibrated on a reference"})


def calibrate_image(rgb: Picture, reference: Picture | None) -> Calibration:
    if reference is None:
        return from_charts([sighting] if (sighting := find_chart(rgb)) else [])
    return from_overlays([overlay] if (overlay := align(rgb, reference)) else [])
