"""Fits the map, and judges it on colours that the fit has not seen."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.calibration.alignment import Overlay, align
from cluie_ros.calibration.detection import ChartFinder
from cluie_ros.calibration.grey import fit_greys
from cluie_ros.calibration.sighting import BURNT, Sighting
from cluie_ros.calibration.tone import ToneFit, redness, uncharted_water
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.fitting import apply_matrix, fit_matrix
from cluie_ros.metrics.chart import colour_errors

CHANNELS = np.array(["red", "green", "blue"])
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
MOSTLY_BURNT = 0.4  # the share of clipped patches from which each counts in full, as much of the scene will be so too
CURVES_NEEDED, CURVES_GAIN = 2.5, 0.9  # curves are tried from this error on, and kept if they leave this share of it
STAINED = 0.03  # the redness of open water under a matrix, from which curves are kept in any case
MOST_FOLDS = 24
DEAD = 0.06  # a channel's signal over the strongest's, below which it holds nothing


class Errors(NamedTuple):
    """The mean CIEDE2000, on colours that were left out of the fit."""

    before: float
    after: float


class Calibration(NamedTuple):
    colour_map: ColourMap
    errors: Errors
    method: dict[str, str]  # for the record of what made an output
    warnings: tuple[str, ...] = ()


def _fit_chart(seen: Array, true: Array, weights: Array) -> ColourMap:
    """A matrix, under which a burnt highlight stays white."""
    matrix = fit_matrix(seen, true, weights, MIXING_RIDGE)
    firm = np.append(weights, FIRM_WEIGHT * weights.mean() * len(weights) / 24)
    pinned = fit_matrix(np.vstack([seen, np.ones(3)]), np.vstack([true, np.ones(3)]), firm, MIXING_RIDGE)
    return ColourMap(np.where((apply_matrix(matrix, np.ones(3)) < 1)[:, None], pinned, matrix))


def _fit_robustly(raw: Array, wanted: Array) -> ColourMap:
    """By Tukey's weights, so that a fish that has moved has no say."""
    weights = np.ones(len(raw))
    for _ in range(ROBUST_ROUNDS):
        matrix = fit_matrix(raw, wanted, weights, MIXING_RIDGE)
        errors = np.linalg.norm(apply_matrix(matrix, raw).clip(0, 1) - wanted, axis=1)
        weights = np.square((1 - np.square(errors / (MOVED * np.median(errors) + 0.005))).clip(0))
    return ColourMap(matrix)


def _cross_validate(seen: Array, true: Array, folds: Array, fit: Callable[[Array], ColourMap]) -> Errors:
    """`fit` is given which colours it may use."""
    mapped = np.empty_like(seen)
    for fold in np.unique(folds):
        mapped[folds == fold] = fit(folds != fold).of_colours(seen[folds == fold]).clip(0, 1)
    return Errors(*(float(colour_errors(255 * each, 255 * true).mean()) for each in (seen, mapped)))


def _expect_good(errors: Errors, causes: Sequence[str] = ()) -> None:
    if errors.after > max(CLOSE_ENOUGH, min(MOST_LEFT * errors.before, WORST_ERROR)):
        usual = "use images from one distance, in even light, with a locked exposure and white balance"
        raise CluieError(
            f"one map explains too little: the error goes only from {errors.before:.1f} to {errors.after:.1f}; "
            + "; ".join(causes or [usual])
        )


def _burnt_channels(colours: Array, of_what: str, least: float) -> tuple[str, ...]:
    """Those that are clipped in more than the share `least` of the colours."""
    shares = (colours >= BURNT).mean(axis=0)
    return tuple(
        f"{name} is burnt out in {share:.0%} of {of_what}, so lighter colours can't be right; lower the exposure"
        for name, share in zip(CHANNELS, shares, strict=True)
        if share > least
    )


def _expect_every_channel(seen: Array, true: Array) -> None:
    signals = np.diag(np.linalg.lstsq(np.column_stack([true, np.ones(len(true))]), seen, rcond=None)[0])
    if dead := " or ".join(CHANNELS[signals < DEAD * signals.max()]):
        raise CluieError(
            f"the chart was found, but the camera recorded no {dead} from it, and no map can bring that back; "
            "light it with a lamp or come nearer, or use --chart grey for the white balance alone"
        )


def from_charts(sightings: Sequence[Sighting], rgb: Pixels | None) -> Calibration:
    """The sightings agree with one another, and `rgb` is the image of one of them. Without it there are no curves."""
    chart, shown = sightings[0].chart, np.array([each.shown for each in sightings])
    patches = np.flatnonzero(shown.any(axis=0))
    seen, even = (
        np.array([np.median(colours[shown[:, patch], patch], axis=0) for patch in patches])
        for colours in (
            np.array([each.colours for each in sightings]),
            np.array([each.evenly_lit for each in sightings]),
        )
    )
    true, folds = chart.true[patches], np.arange(len(patches)) % MOST_FOLDS
    _expect_every_channel(even, true)
    is_burnt = seen.max(axis=1) >= BURNT
    burnt_weight = min(is_burnt.mean() / MOSTLY_BURNT, 1) ** 2
    weights = np.where(is_burnt, burnt_weight, np.where(chart.neutral[patches], NEUTRAL_WEIGHT, 1.0))

    def fit_plainly(chosen: Array) -> ColourMap:
        return _fit_chart(even[chosen], true[chosen], weights[chosen])

    fit: Callable[[Array], ColourMap] = fit_plainly
    errors = _cross_validate(seen, true, folds, fit)
    water = np.empty((0, 3)) if rgb is None else uncharted_water(rgb, seen)
    is_stained = (redness(fit(folds >= 0).of_colours(water)) > STAINED).any()
    if rgb is not None and (errors.after > CURVES_NEEDED or is_stained):
        with_curves = ToneFit(even, true, weights, water).fit
        curved = _cross_validate(seen, true, folds, with_curves)
        if is_stained or curved.after < CURVES_GAIN * errors.after:
            fit, errors = with_curves, curved
    warnings = _burnt_channels(seen, "the patches", least=0.05)
    _expect_good(errors, warnings)
    return Calibration(fit(folds >= 0), errors, {"correction": "calibrated on a chart"}, warnings)


def from_greys(readings: Array) -> Calibration:
    """`readings` is (images, rows, columns, 3). The error is the distance from a grey of the same luma."""
    colours, (_, rows, columns) = readings.reshape(-1, 3), np.indices(readings.shape[:3]).reshape(3, -1)
    is_left_out = (rows + columns) % 2 == 1
    fitted, unseen = fit_greys(colours), colours[is_left_out]
    both = unseen, fit_greys(colours[~is_left_out]).colour_map.of_colours(unseen).clip(0, 1)
    errors = Errors(
        *(float(colour_errors(255 * each, 255 * (each @ LUMA)[:, None].repeat(3, 1)).mean()) for each in both)
    )
    if errors.after > CLOSE_ENOUGH:
        raise CluieError(f"what lies within --corners isn't all grey: {errors.after:.1f} CIEDE2000 of colour is left")
    warnings = [
        f"the camera recorded almost no {name}, so that is made from another channel"
        for name in CHANNELS[fitted.borrowed]
    ]
    method = {"correction": f"calibrated on {'two greys' if fitted.has_two else 'one grey'}"}
    return Calibration(fitted.colour_map, errors, method, (*warnings, *_burnt_channels(colours, "the grey", least=0.3)))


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
    _expect_good(errors)
    return Calibration(_fit_robustly(raw, wanted), errors, {"correction": "calibrated on a reference"})


def calibrate_image(rgb: Pixels, reference: Pixels | None) -> Calibration:
    if reference is None:
        finder = ChartFinder()
        if not (sighting := finder.find(rgb)):
            raise CluieError(finder.complaint())
        return from_charts([sighting], rgb)
    return from_overlays([overlay] if (overlay := align(rgb, reference)) else [])
