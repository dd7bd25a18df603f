"""White balance from a slate or a card, and the haze too where there are two greys."""

from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Pixels
from cluie_ros.calibration.detection import in_order
from cluie_ros.calibration.sighting import pixels_at
from cluie_ros.correction.colour_map import ColourMap

SAMPLES, MARGIN = 48, 0.08  # across what lies within the corners, and the share of it that is too near its edge
ENDS = 0.12  # the share of the samples that stands for the lightest grey, and for the darkest
TWO_GREYS = 0.75  # the darkest's luma over the lightest's, below which they are two
BRIGHTEST = 0.95
WEAK = 0.15, 0.4  # a channel's signal over the strongest's, between which ever less of it is made from that one


class GreyFit(NamedTuple):
    colour_map: ColourMap
    has_two: bool
    borrowed: Array  # (3,), true for a channel that is mostly made from the strongest


def read_greys(rgb: Pixels, corners: Array) -> Array | None:
    """(SAMPLES, SAMPLES, 3). None if the corners lie outside the image."""
    steps = np.linspace(MARGIN, 1 - MARGIN, SAMPLES)
    return pixels_at(rgb, in_order(corners), np.stack(np.meshgrid(steps, steps), axis=-1))


def fit_greys(colours: Array) -> GreyFit:
    """Their true lightness is unknown, so the lightest keeps its brightest channel's, and the least haze is taken."""
    ordered, count = colours[np.argsort(colours @ LUMA)], max(1, round(ENDS * len(colours)))
    darkest, lightest = np.median(ordered[:count], axis=0), np.median(ordered[-count:], axis=0)
    has_two = bool(darkest @ LUMA < TWO_GREYS * (lightest @ LUMA))
    if not has_two:
        darkest, lightest = np.zeros(3), np.median(colours, axis=0)
    light = lightest - darkest
    strongest = 1 if light[1] > WEAK[1] * light.max() else int(np.argmax(light))  # green, where it will do
    # A camera drives a weak red to zero in its palest things first, so raising that would turn all else pink.
    own = np.interp(light / (light.max() + 1e-6), WEAK, [0, 1])
    slopes = np.diag(own / np.maximum(light, 1e-3))
    slopes[:, strongest] += (1 - own) / max(light[strongest], 1e-3)
    haze = slopes @ darkest
    matrix = np.column_stack([slopes, haze.min() - haze]) * min(lightest.max(), BRIGHTEST) / (1 + haze.min())
    return GreyFit(ColourMap(matrix.astype(np.float32)[None, None]), has_two, own < 0.5)
