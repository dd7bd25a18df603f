"""Fits a curve for each channel together with the matrix, for a camera whose tones no matrix can undo."""

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Pixels, to_floats
from cluie_ros.base.pixels import resize
from cluie_ros.correction.colour_map import ColourMap, through_curves

KNOTS = 33
BENDS = 5  # for each curve: three over the patches' range, one below it and one above it
BEND_COST, DIFFERENCE_COST, MIXING_COST = 0.02, 0.03, 0.02
END_WEIGHT, WATER_WEIGHT = 2.0, 0.7
END_MARGIN = 0.02  # by which black and white are aimed past their ends
HUBER = 0.1  # the error from which a patch pulls no harder
ROUNDS, NUDGE = 14, 1e-4
WATER_SHADES = 24
UNCHARTED = 2.5  # deviations from the patches' mean, from which the chart says little of a colour
# Lightness, red against green, and yellow against blue.
_OPPONENT = np.array([LUMA, [1, -1, 0], [0.4, 0.4, -0.8]])


def uncharted_water(rgb: Pixels, patches: Array) -> Array:
    """Shades of the image's smooth parts that are short of red, and unlike any patch. Open water is among them."""
    small = to_floats(resize(rgb, 96, 96, cv2.INTER_NEAREST))
    steps = (np.abs(np.diff(small, axis=0)[:, 1:]) + np.abs(np.diff(small, axis=1)[1:])).sum(axis=2)
    smooth = small[1:, 1:][steps <= np.median(steps)]
    by_luma = np.array_split(smooth[np.argsort(smooth @ LUMA)], WATER_SHADES)
    shades = np.array([np.median(each, axis=0) for each in by_luma])
    apart = shades - patches.mean(axis=0)
    distances = np.sqrt((apart @ np.linalg.pinv(np.cov(patches.T)) * apart).sum(axis=1))
    water: Array = shades[(shades[:, 0] < 0.9 * shades[:, 1]) & (distances > UNCHARTED)]
    return water


def redness(colours: Array) -> Array:
    """What makes water look purple, pink or maroon."""
    red, green = colours[..., 0], colours[..., 1].clip(0)
    excess: Array = (red - green).clip(0) * (10 * (1.1 - green)).clip(0, 1)  # white hides it
    return excess


class ToneFit:
    """Gauss-Newton, on many sets of parameters at once. `water` holds colours that mustn't turn purple."""

    def __init__(self, seen: Array, true: Array, weights: Array, water: Array) -> None:
        self._true, self._weights, self._count = true, weights, len(seen)
        steps = (np.arange(KNOTS - 1) + 0.5) / (KNOTS - 1)
        low, high = (np.quantile(seen, share, axis=0)[:, None] for share in (0, 1))
        across = 2 * (steps - low) / (high - low + 0.02) - 1
        inside = across.clip(-1, 1)
        # A curve is the running sum of its slopes, whose logarithm is made of these, so it always rises.
        self._shapes = np.stack([inside, inside**2, inside**3, across < -1, across > 1], axis=1)
        probes = np.vstack([seen, [[0.0] * 3, [1.0] * 3], water])
        self._hats = np.stack([through_curves(np.tile(hat, (3, 1)), probes) for hat in np.eye(KNOTS)], axis=-1)

    def _curves(self, parameters: Array) -> Array:
        slopes = np.exp(np.einsum("pcb,cbk->pck", parameters[:, 12:].reshape(-1, 3, BENDS), self._shapes).clip(-6, 6))
        sums = np.pad(slopes.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
        curves: Array = sums / sums[..., -1:]
        return curves

    def _residuals(self, parameters: Array, weights: Array) -> Array:
        matrices, bends = parameters[:, :12].reshape(-1, 3, 4), parameters[:, 12:].reshape(-1, 3, BENDS)
        toned = np.einsum("nck,pck->pnc", self._hats, self._curves(parameters))
        mapped = toned @ matrices[..., :3].swapaxes(1, 2) + matrices[:, None, :, 3]
        patches, black, white, water = np.split(mapped, self._count + np.arange(3), axis=1)
        errors = (patches - self._true) @ _OPPONENT.T
        errors *= (weights / np.sqrt(1 + np.square(errors).sum(axis=2) / HUBER**2))[..., None] ** 0.5
        parts = (
            errors,
            END_WEIGHT * np.stack([black + END_MARGIN, 1 + END_MARGIN - white], axis=1).clip(0),
            WATER_WEIGHT * redness(water),
            BEND_COST * bends * [1, 1, 2, 0.3, 0.3],
            DIFFERENCE_COST * (bends - bends.mean(axis=1, keepdims=True))[..., :3],
            MIXING_COST * matrices[..., :3] * (1 - np.eye(3)),
        )
        return np.hstack([part.reshape(len(parameters), -1) for part in parts])

    def fit(self, chosen: Array) -> ColourMap:
        """To the patches that are `chosen`, and no others."""
        weights, damping = self._weights * chosen, 1e-3
        parameters = np.append(np.eye(3, 4), np.zeros(3 * BENDS))
        nudges = np.vstack([np.zeros(len(parameters)), NUDGE * np.eye(len(parameters))])
        for _ in range(ROUNDS):
            residuals = self._residuals(parameters + nudges, weights)
            slopes = (residuals[1:] - residuals[0]) / NUDGE
            dampings = damping * np.array([0.01, 0.1, 1, 10, 100, 1e4, 1e8])
            normal = slopes @ slopes.T + dampings[:, None, None] * np.eye(len(parameters))
            tries = (
                parameters
                - np.linalg.solve(normal, np.tile(slopes @ residuals[0], (len(dampings), 1))[..., None])[..., 0]
            )
            parameters = tries[np.argmin(np.square(self._residuals(tries, weights)).sum(axis=1))]
        matrix = parameters[:12].reshape(1, 1, 3, 4).astype(np.float32)
        matrix[..., 3] = matrix[..., 3].clip(max=0)
        return ColourMap(matrix, self._curves(parameters[None])[0])
