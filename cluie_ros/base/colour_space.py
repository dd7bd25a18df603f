"""Takes pixels to and from the working space, sRGB. The network is trained in it, and every map is fitted in it."""

import functools
from typing import Literal, NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import Array

WHITE = 65535  # of the working space's samples
Curve = Literal["sRGB", "HLG", "PQ"] | float  # a number is a power, which gives linear light

# From XYZ under D50, which ICC profiles and makers' Lab tables use, to linear sRGB.
FROM_XYZ = np.array([[3.13386, -1.61687, -0.49061], [-0.97877, 1.91614, 0.03345], [0.07195, -0.22899, 1.40524]])
D50 = np.array([0.96422, 1, 0.82521])
# By the codes of ITU-T H.273, which video and PNG share. Primaries are the matrices to linear sRGB.
CODED_CURVES: dict[int, Curve] = {8: 1.0, 16: "PQ", 18: "HLG"}
CODED_PRIMARIES = {
    9: (1.6605, -0.5876, -0.0729, -0.1246, 1.1329, -0.0083, -0.0182, -0.1006, 1.1188),  # BT.2020
    12: (1.2249, -0.2249, 0.0, -0.0421, 1.0421, 0.0, -0.0196, -0.0786, 1.0982),  # Display P3
}
SRGB_PRIMARIES_CODE, SRGB_CURVE_CODE = 1, 13
HDR_WHITE = 203  # cd/m2, by ITU-R BT.2408; three quarters of HLG's signal
KNEE = 0.8  # of that white, from which HDR's highlights are rolled off


def to_light(tones: Array) -> Array:
    return np.where(tones <= 0.04045, tones / 12.92, ((tones + 0.055) / 1.055) ** 2.4)


def to_tones(light: Array) -> Array:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def from_lab(lab: Array) -> Array:
    """(N, 3) under D50, to sRGB in 0..1. What lies outside sRGB is clipped."""
    lightness = (lab[:, :1] + 16) / 116
    roots = lightness + lab[:, [1, 0, 2]] * [1 / 500, 0, -1 / 200]
    xyz = D50 * np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * 108 / 841)
    return to_tones((xyz @ FROM_XYZ.T).clip(0, 1))


def _hdr_luminance(curve: Curve, signal: Array) -> Array:
    """In cd/m2, by ITU-R BT.2100. HLG is shown at a peak of 1000, channel by channel."""
    if curve == "HLG":
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return np.asarray(1000 * scene**1.2)
    power = signal ** (1 / 78.84375)
    luminance: Array = 10000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return luminance


@functools.lru_cache(maxsize=8)
def _light_table(curve: Curve, peak: int) -> Array:
    """For every 16-bit sample."""
    signal = (np.arange(WHITE + 1) / peak).clip(0, 1)
    if curve in ("HLG", "PQ"):
        light = _hdr_luminance(curve, signal) / HDR_WHITE
        over = (light - KNEE).clip(0) / (1 - KNEE)
        return np.asarray(np.minimum(light, KNEE) + (1 - KNEE) * over / (1 + over), np.float32)
    return (to_light(signal) if curve == "sRGB" else signal ** float(curve)).astype(np.float32)


@functools.lru_cache(maxsize=8)
def _sample_table(curve: Curve, peak: int) -> Array:
    """Its inverse, by the square root of the light in 16 bits, so that the shadows keep their steps."""
    light = np.linspace(0, 1, WHITE + 1) ** 2
    return np.rint(np.interp(light, _light_table(curve, peak)[: peak + 1], np.arange(peak + 1))).astype(np.uint16)


def _converted(samples: Array, lights: Array, matrix: Array | None, back: Array) -> Array:
    converted = np.empty(samples.shape, np.uint16)
    rows = max(1, 100_000 // samples.shape[1])  # so that the floats stay in the cache
    for top in range(0, len(samples), rows):
        light = lights.take(samples[top : top + rows])
        if matrix is not None and samples.shape[2] == 3:
            light = cv2.transform(light, matrix)
        converted[top : top + rows] = back.take((np.sqrt(light.clip(0, 1)) * WHITE + 0.5).astype(np.uint16))
    return converted


class ColourSpace(NamedTuple):
    """Any but the working space. Samples are (H, W, 1 or 3), and `peak` is their largest value."""

    curve: Curve
    primaries: tuple[float, ...] | None = None

    @classmethod
    def coded(cls, primaries: int, curve: int) -> "ColourSpace | None":
        """None for ordinary video, which viewers show much as they do sRGB."""
        if primaries not in CODED_PRIMARIES and curve not in CODED_CURVES:
            return None
        return cls(CODED_CURVES.get(curve, "sRGB"), CODED_PRIMARIES.get(primaries))

    def to_working(self, samples: Array, peak: int) -> Array:
        matrix = None if self.primaries is None else np.reshape(self.primaries, (3, 3))
        return _converted(samples, _light_table(self.curve, peak), matrix, _sample_table("sRGB", WHITE))

    def from_working(self, samples: Array, peak: int) -> Array:
        matrix = None if self.primaries is None else np.linalg.inv(np.reshape(self.primaries, (3, 3)))
        return _converted(samples, _light_table("sRGB", WHITE), matrix, _sample_table(self.curve, peak))
