"""Images that the tests draw themselves."""

import functools

import numpy as np

from cluie_ros.water.dive import Dive

dive = functools.cache(Dive)


def scene(width=160, height=120, time=0.0):
    return dive(width, height).frame(time)


def noisy(image, levels, seed=0):
    noise = np.random.default_rng(seed).normal(0, levels, image.shape)
    return np.rint(image + noise).clip(0, 255).astype(np.uint8)


def flat(colour, width=64, height=48):
    return np.full((height, width, 3), colour, np.uint8)


def psnr(a, b):
    """Of floats in 0..1, or of 8-bit images."""
    peak = 255 if np.asarray(a).dtype == np.uint8 else 1
    return 10 * np.log10(peak**2 / (np.mean(np.square(np.asarray(a, np.float64) - np.asarray(b))) + 1e-20))


def gap(a, b):
    return np.abs(np.asarray(a, np.float64) - np.asarray(b)).max()
