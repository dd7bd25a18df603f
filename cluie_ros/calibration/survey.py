"""Learns how the light varies over the frame and with range, on the rule that the seabed is alike all over on average.

Each cell's mean colour gives the light there. Its contrast gives the backscatter, which adds light and no detail.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.pixels import resize, resize_area
from cluie_ros.calibration.calibrate import Errors
from cluie_ros.correction.fitting import Correction, apply_matrix
from cluie_ros.correction.grid import IDENTITY, shrink
from cluie_ros.correction.light_field import LightField, Range, known_samples, log_ranges
from cluie_ros.correction.maps import LIGHT_DECIMALS
from cluie_ros.metrics.chart import colour_errors

CELLS, SAMPLES = 32, 96  # across a frame
SPACING = 4  # a sample is the mean of one part in so many of its width, so that gravel keeps its contrast at any range
LEAST_IMAGES = 5
STANDING = 0.7  # the share of the images' detail that their mean keeps, from which the camera never moved
LEAST_SPAN = 1.15  # the furthest range over the nearest, from which the change with range is learned
KNOTS = 9
BLACK = 0.02  # added before a logarithm is taken
LEAST_BLUR, BROAD_BLUR = 0.5, 4.0  # in cells
PATTERN_BLUR = 20  # cells, for each unit of noise that the seabed leaves in the pattern
MOST_BACKSCATTER = 0.6  # as a share of a cell's mean
DOUBT = 5.0  # standard errors; overlapping images are not so many separate ones
LEAST_GAIN, MOST_GAIN = 0.25, 5.0
OUTLIER, ROUNDS = 1.0, 6  # a cell that is brighter than expected by more than this share pulls no harder
MOST_BURNT = 0.003  # the share of the survey's pixels
REGIONS = 8  # across a frame, whose colours are compared for the printed figure


class Glimpse(NamedTuple):
    """All that is kept of an image."""

    samples: Array  # (SAMPLES, SAMPLES, 3), in 8 bits
    logs: Array | None  # (CELLS, CELLS): the logarithm of the range, as the map will be given it
    known: Array | float = 1.0  # the share of each cell that has a range

    @classmethod
    def of(cls, frame: AnyFrame, distance: Range) -> "Glimpse":
        samples = shrink(frame, SAMPLES * SPACING)[SPACING // 2 :: SPACING, SPACING // 2 :: SPACING].copy()
        if (logs := log_ranges(distance, CELLS)) is None:
            return cls(samples, None)
        if not isinstance(distance, np.ndarray):
            return cls(samples, np.full((CELLS, CELLS), logs, np.float32))
        return cls(
            samples, logs, resize_area(np.isfinite(known_samples(distance, SAMPLES)).astype(np.float32), CELLS, CELLS)
        )

    def evened(self, light: LightField, grids: Array) -> Array:
        """Its samples under that light's correction, in 0..1."""
        grid = light.at_logs(grids, self.logs)
        fine = resize(grid.reshape(CELLS, CELLS, 12), SAMPLES, SAMPLES, cv2.INTER_LINEAR).reshape(
            SAMPLES, SAMPLES, 3, 4
        )
        evened: Array = (
            (fine[..., :3] * (self.samples[..., None, :] / np.float32(255))).sum(axis=-1) + fine[..., 3]
        ).clip(0)
        return evened


def check(glimpses: Sequence[Glimpse]) -> None:
    if len(glimpses) < LEAST_IMAGES:
        raise CluieError(
            f"there are too few images to tell the lamps' pattern from the seabed's: {len(glimpses)}, "
            f"where a survey map needs {LEAST_IMAGES}, and is best from 50"
        )
    lumas = (np.log(each.samples @ LUMA / 255 + BLACK).astype(np.float32) for each in glimpses)
    fine = (
        luma - cv2.GaussianBlur(luma, (0, 0), 1.5) for luma in (cv2.GaussianBlur(each, (0, 0), 0.8) for each in lumas)
    )
    details = np.array([each[4:-4, 4:-4].clip(-0.1, 0.1) for each in fine])
    if np.square(details.mean(axis=0)).mean() >= STANDING * np.square(details).mean():
        raise CluieError(
            "the camera never moved, so the scene can't be told from the lamps' pattern; use images from along the "
            "track, or --mask for text that is burnt in"
        )


def _smoothed(values: Array, blur: float) -> Array:
    """Slopes go on past the edges, where a lamp's light falls fastest."""
    margin = min(int(3 * blur) + 1, CELLS - 1)
    padded = np.pad(values, [(margin, margin), (margin, margin), (0, 0)], "reflect", reflect_type="odd")
    return cv2.GaussianBlur(padded, (0, 0), blur)[margin:-margin, margin:-margin].reshape(values.shape)


def _broad(total: Array, weight: Array) -> Array:
    both = (cv2.GaussianBlur(each, (0, 0), BROAD_BLUR, borderType=cv2.BORDER_REFLECT) for each in (total, weight))
    smooth_total, smooth_weight = map(np.atleast_3d, both)
    broad: Array = smooth_total / (smooth_weight + 0.1 * weight.mean() + 1e-9)
    return broad


class _Trend:
    """The logarithm of the mean of (images, CELLS, CELLS, 3) values, given as logarithms.

    It is a curve in range, plus a pattern over the frame, plus each part's own slope in range.
    """

    def __init__(self, values: Array, places: Array, weights: Array, degree: int) -> None:
        self._degree = degree
        self._pattern = self._slopes = np.zeros((CELLS, CELLS, 3))
        powers, weights, places = self._powers(places).reshape(-1, degree + 1), weights[..., None], places[..., None]
        weighted, wanted, blur = (powers * weights.reshape(-1, 1)).T, values, BROAD_BLUR
        for _ in range(ROUNDS):
            rest = wanted - self._pattern - self._slopes * places
            self._curve = np.linalg.solve(weighted @ powers + 1e-3 * np.eye(degree + 1), weighted @ rest.reshape(-1, 3))
            rest = wanted - (powers @ self._curve).reshape(values.shape)
            total, weight = (weights * (rest - self._slopes * places)).sum(axis=0), weights.sum(axis=0)
            unknown = (len(values) - weight) * _broad(total, weight)  # where a depth image has a hole
            self._pattern = _smoothed((total + unknown) / len(values), blur)
            rest -= self._pattern
            self._slopes = _broad((weights * rest * places).sum(axis=0), (weights * places**2).sum(axis=0))
            errors = values - self.at(places[..., 0])
            wanted = values - errors + np.expm1(errors).clip(max=OUTLIER)
            scene_noise = (errors - errors.mean(axis=(1, 2), keepdims=True)).std() / np.sqrt(len(values))
            blur = float(np.clip(PATTERN_BLUR * scene_noise, LEAST_BLUR, BROAD_BLUR))

    def _powers(self, places: Array) -> Array:
        return np.stack([places**power for power in range(self._degree + 1)], axis=-1)

    def at(self, places: Array) -> Array:
        """`places` are (..., CELLS, CELLS), or broadcast to that."""
        values: Array = self._powers(places) @ self._curve + self._pattern + self._slopes * places[..., None]
        return values


def _by_cell(samples: Array) -> tuple[Array, Array]:
    """The mean, and the mean square."""
    colours = samples.astype(np.float32) / 255
    return resize_area(colours, CELLS, CELLS), resize_area(colours**2, CELLS, CELLS)


def _contrasts(means: Array, squares: Array, expected: Array) -> Array:
    """The logarithm of the spread about the expected colour, as a share of it. No size of stone is favoured."""
    expected = (
        expected * (means.mean(axis=(1, 2)) / expected.mean(axis=(1, 2)).clip(1e-3))[:, None, None]
    )  # for exposure
    variances = (squares - 2 * means * expected + expected**2).clip(1e-6) / np.square(expected.clip(BLACK))
    return np.log([cv2.GaussianBlur(each, (0, 0), BROAD_BLUR) for each in variances]) / 2


def learn(glimpses: Sequence[Glimpse]) -> LightField:
    """Where enough of the images have a range, those with none are left out."""
    ranged = [each for each in glimpses if each.logs is not None]
    used = ranged if len(ranged) >= min(LEAST_IMAGES, len(glimpses)) else list(glimpses)
    logs = np.array([np.zeros((CELLS, CELLS)) if used is not ranged else each.logs for each in used])
    weights = np.array([np.broadcast_to(each.known, (CELLS, CELLS)) for each in used], np.float32)
    near, far = np.quantile(logs, [0.01, 0.99])
    degree = 0 if far - near < np.log(LEAST_SPAN) else 1 if far - near < np.log(1.6) or len(used) < 12 else 2
    middle = logs.mean()
    places = (logs.clip(near, far) - middle) * bool(degree)
    means, squares = (np.array(each) for each in zip(*(_by_cell(each.samples) for each in used), strict=True))

    light = _Trend(np.log(means + BLACK), places, weights, degree)
    contrasts = _contrasts(means, squares, np.exp(light.at(places)) - BLACK)
    contrast = _Trend(contrasts, places, weights, min(degree, 1))
    # Sand has less contrast than stones, so a lack of it counts as backscatter only past what chance would give.
    chance = DOUBT * (contrasts - contrast.at(places)).std(axis=(0, 1, 2)) / np.sqrt(len(used))

    knots = np.linspace(near, far, KNOTS) if degree else np.array([middle])
    at_knots = (knots - middle)[:, None, None]
    expected = (np.exp(light.at(at_knots)) - BLACK).clip(BLACK / 4)
    clearest = np.quantile(contrast.at(places), 0.9, axis=(0, 1, 2))
    share = (1 - np.exp(contrast.at(at_knots) - clearest + chance)).clip(0, MOST_BACKSCATTER)
    share = np.minimum.accumulate(share[::-1])[::-1]  # more water never gives less
    # The survey is brought to the colour that it has where it is well lit, so that little of it is made darker.
    wanted = np.quantile(np.exp(light.at(places)) - BLACK, 0.7, axis=(0, 1, 2)).clip(BLACK / 4)
    direct = expected * (1 - share)
    gains = (wanted / direct).clip(LEAST_GAIN, MOST_GAIN)
    backscatter = (expected - wanted / gains).clip(0, expected * share)
    ranges, usual = np.exp(knots), np.exp(knots[np.argmin(gains.mean(axis=(1, 2, 3)))])
    if degree:  # nearer than was ever seen, the light goes on rising
        steepness = (gains[0] / gains[1]).clip(max=1) ** (np.log(2) / (knots[1] - knots[0]))
        ranges, gains = np.append(ranges[0] / 2, ranges), np.concatenate([[gains[0] * steepness.clip(0.4)], gains])
        backscatter = np.concatenate([backscatter[:1], backscatter])
    ranges, gains, backscatter = (each.round(LIGHT_DECIMALS) for each in (ranges, gains, backscatter))
    return LightField(ranges, gains, backscatter, round(float(usual), LIGHT_DECIMALS))


def evened(glimpses: Sequence[Glimpse], light: LightField) -> Array:
    grids = light.grids(IDENTITY)
    return np.array([each.evened(light, grids) for each in glimpses])


def within_white(matrix: Correction, glimpses: Sequence[Glimpse], light: LightField) -> Correction:
    """Darkened, if it would burn out more of the survey than the camera did."""
    colours, unburnt = evened(glimpses, light), np.array([each.samples.max(axis=2) < 250 for each in glimpses])
    brightest = np.quantile(apply_matrix(matrix, colours[unburnt]).max(axis=1), 1 - MOST_BURNT) if unburnt.any() else 1
    darkened: Correction = (matrix / max(brightest, 1)).astype(np.float32)
    return darkened


def _unevenness(images: Array, mean: Array) -> float:
    """At that mean colour, so that a brighter result isn't judged the harder."""
    regions = np.array([resize_area(each.astype(np.float32), REGIONS, REGIONS) for each in images]).reshape(-1, 3)
    regions = (regions * mean / (regions.mean(axis=0) + 1e-6)).clip(0, 255)
    return float(colour_errors(regions, np.broadcast_to(regions.mean(axis=0), regions.shape)).mean())


def gain_on_unseen(glimpses: Sequence[Glimpse]) -> Errors:
    """The mean CIEDE2000 of the images' regions from their common colour. Each half is evened by the other's map."""
    halves = glimpses[::2], glimpses[1::2]
    raw = np.array([each.samples for each in glimpses])
    mean = raw.mean(axis=(0, 1, 2))
    after = np.mean([_unevenness(evened(half, learn(other)), mean) for half, other in (halves, halves[::-1])])
    return Errors(_unevenness(raw, mean), float(after))
