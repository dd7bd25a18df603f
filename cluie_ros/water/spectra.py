"""Spectra of water, of surfaces and of a camera's sensor, in 25 nm bands.

Three numbers a colour can't say that a yellow buoy stays brighter than a green one once the red light is gone.
"""

import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array

WAVELENGTHS = np.arange(400, 701, 25)  # nm
# Diffuse attenuation, a metre, from the open ocean to a harbour: N. G. Jerlov, Marine Optics (1976), table XXVII.
JERLOV = {
    "I": (0.028, 0.022, 0.019, 0.018, 0.027, 0.043, 0.063, 0.089, 0.235, 0.305, 0.36, 0.42, 0.56),
    "II": (0.096, 0.081, 0.068, 0.062, 0.07, 0.076, 0.089, 0.115, 0.26, 0.335, 0.4, 0.465, 0.61),
    "III": (0.185, 0.16, 0.135, 0.116, 0.115, 0.116, 0.12, 0.148, 0.295, 0.375, 0.445, 0.52, 0.66),
    "1C": (0.51, 0.36, 0.25, 0.17, 0.14, 0.13, 0.12, 0.15, 0.3, 0.37, 0.45, 0.51, 0.65),
    "3C": (0.78, 0.54, 0.39, 0.29, 0.22, 0.2, 0.19, 0.21, 0.33, 0.4, 0.46, 0.56, 0.71),
    "5C": (1.1, 0.78, 0.56, 0.43, 0.36, 0.31, 0.3, 0.33, 0.4, 0.48, 0.54, 0.65, 0.8),
    "7C": (1.6, 1.2, 0.89, 0.71, 0.58, 0.49, 0.46, 0.46, 0.48, 0.54, 0.63, 0.78, 0.92),
    "9C": (2.4, 1.9, 1.6, 1.23, 0.99, 0.78, 0.63, 0.58, 0.6, 0.65, 0.76, 0.92, 1.1),
}
NEIGHBOURS_CHANCES = 0.42, 0.17, 0.14, 0.11, 0.08, 0.05, 0.03  # of a water between each type and the next
PEAKS, WIDTHS = np.array([603, 533, 462]), np.array([28, 38, 30])  # nm; typical of a Bayer filter behind an IR cut


def across_bands(rgb: Array) -> Array:
    """A smooth spectrum that passes through three values at the sensor's peaks."""
    return np.interp(WAVELENGTHS, PEAKS[::-1], rgb[::-1]).astype(np.float32)


def absorption(rng: Generator) -> Array:
    """How much faster each band dies than the one that reaches furthest. The worse of red and blue is about 1."""
    types = np.array(list(JERLOV.values()))
    first = rng.choice(len(NEIGHBOURS_CHANCES), p=NEIGHBOURS_CHANCES)
    attenuation = types[first] + rng.random() * (types[first + 1] - types[first])
    excess = attenuation - attenuation.min()
    excess /= np.interp([460, 612], WAVELENGTHS, excess).max()
    varied: Array = (np.minimum(excess, 2) + 0.05) * across_bands(np.exp(rng.normal(0, 0.15, 3)))
    return varied.astype(np.float32)


def pigments(rng: Generator) -> Array:
    """(3, bands): the reflectance of a pure red, green and blue. They sum to white, and their edges vary."""
    past_blue = 1 / (1 + np.exp((rng.uniform(485, 510) - WAVELENGTHS) / 10))
    past_green = 1 / (1 + np.exp((rng.uniform(572, 595) - WAVELENGTHS) / 10))
    return np.array([past_green, past_blue - past_green, 1 - past_blue], np.float32)


def sensitivities(rng: Generator) -> Array:
    """(bands, 3): a sensor's curves, as Gaussians with a leak. White light gives 1 in each channel."""
    peaks, widths = PEAKS + rng.normal(0, 5, 3), WIDTHS * rng.uniform(0.85, 1.15, 3)
    curves = np.exp(-0.5 * ((WAVELENGTHS[:, None] - peaks) / widths) ** 2) + rng.uniform(0, 0.04)
    normalised: Array = (curves / curves.sum(axis=0)).astype(np.float32)
    return normalised
