"""A camera that sets its own exposure, gets the white balance only partly right, and clips."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import LUMA, Array, to_floats, to_pixels
from cluie_ros.water.fields import clouds, log_uniform

GAMMA = 2.2
SHORT_OF_RED = 0.45  # linear red over green
CODEC_BLOTCHES = np.array([[0.7, 0.7, 0.7], [1.2, -0.6, 0], [0, -0.3, 1.4]], np.float32)  # luma, Cr and Cb
VIVID_SHARE = 0.2  # of the views that are short of red


@dataclass(frozen=True)
class SimulatedCamera:
    matrix: Array  # 3x3, on linear light: exposure, white balance and colour matrix
    lift: float  # of black
    punch: float = 0.0  # the share of an S-curve in its tones
    vividness: float = 1.0  # saturation after the tone curve, under which a weak red dies in the light parts first

    @classmethod
    def metering(cls, radiance: Array, primaries: Array, lamps: bool, rng: Generator) -> "SimulatedCamera":
        """`primaries` are the sensor's raw colours of a pure red, green and blue in air, one to a column."""
        means = np.array(cv2.mean(radiance)[:3]) + 1e-6
        balance = rng.uniform(0.5, 1) if rng.random() < (0.45 if lamps else 0.2) else rng.uniform(0, 0.3)
        gains = (means @ LUMA / means) ** balance * np.exp(rng.normal(0, 0.03 + 0.12 * balance, 3))
        mean = rng.uniform(0.28, 0.62) if rng.random() < 0.85 else rng.uniform(0.1, 0.3)
        exposure = mean**GAMMA / ((means * gains) @ LUMA)
        brightest = np.quantile(radiance[::2, ::2] @ (gains * LUMA), 0.97)
        exposure = min(exposure, rng.uniform(0.6, 1.8) / (brightest + 1e-6))
        # The maker's colour matrix is meant for air. Under water it drives a weak red to zero.
        unmixing = np.eye(3) + rng.uniform(0.15, 1) * (np.linalg.inv(primaries) - np.eye(3))
        matrix = unmixing * (gains * exposure)
        red, green, _ = matrix @ means
        vivid = rng.random() < (VIVID_SHARE if red < SHORT_OF_RED * green else VIVID_SHARE / 3)
        punch = rng.uniform(0, 0.5) if rng.random() < 0.4 else 0
        return cls(
            matrix.astype(np.float32), max(0, rng.normal(0, 0.03)), punch, rng.uniform(1.05, 1.6) if vivid else 1
        )

    def develop(self, radiance: Array) -> Array:
        linear = np.clip(cv2.transform(radiance, self.matrix), 0, 1)
        # The offset keeps the curve's slope finite at black.
        tones = (cv2.pow(linear + 0.003, 1 / GAMMA) - 0.003 ** (1 / GAMMA)) / (1 - 0.003 ** (1 / GAMMA))
        if self.punch:
            tones = tones + np.float32(self.punch) * tones * (1 - tones) * (2 * tones - 1)
        if self.vividness != 1:
            tones = np.clip(cv2.transform(tones, self.vividness * np.eye(3) + (1 - self.vividness) * LUMA), 0, 1)
        lifted: Array = self.lift + (1 - self.lift) * tones
        return lifted


def record(image: Array, rng: Generator) -> Array:
    """With noise, and at times compression. A small image stands for a shrunk frame, which has less of both."""
    side = len(image)
    noisy: Array = image + rng.standard_normal(image.shape, np.float32) * (log_uniform(rng, 0.2, 2) * side / 51000)
    if rng.random() < 0.5:  # a video codec leaves faint blotches, of colour too
        knots = rng.standard_normal((*rng.integers(12, 48, 2), 3), np.float32)
        noisy += cv2.resize(knots @ CODEC_BLOTCHES, (side, side)) * np.float32(rng.uniform(0.2, 1.2) / 255)
    if rng.random() < 0.25:  # with too few bits, smooth water breaks into bands
        band = np.float32(rng.uniform(1, 3) / 255)
        noisy += band * np.rint(image / band) - image
    if rng.random() < 0.15:  # each column of a sensor has its own offset
        noisy += rng.normal(0, rng.uniform(0.2, 0.9) / 255, (side, 1)).astype(np.float32)
    if image[..., 0].min() < 0.02 and rng.random() < 0.5:  # a dead red keeps a floor, which says nothing of the scene
        floor = rng.uniform(0, 0.035) * (1 + rng.uniform(0, 0.6) * clouds(side, rng, 8, 4, 0.8))
        noisy[..., 0] = np.maximum(noisy[..., 0], floor)
    if side < 128 or rng.random() < 0.75:
        return noisy
    packed = cv2.imencode(".jpg", to_pixels(noisy[..., ::-1]), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])
    return to_floats(np.asarray(cv2.imdecode(packed[1], cv2.IMREAD_COLOR))[..., ::-1])
