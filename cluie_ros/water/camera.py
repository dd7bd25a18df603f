"""A camera that sets its own exposure, gets the white balance only partly right, and clips."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.arrays import LUMA, Array, to_floats, to_picture
from cluie_ros.water.fields import log_uniform

GAMMA = 2.2


@dataclass(frozen=True)
class Camera:
    matrix: Array  # 3x3, on linear light: exposure, white balance and saturation
    lift: float  # of black

    @classmethod
    def metering(cls, radiance: Array, lamps: bool, rng: Generator) -> "Camera":
        means = np.array(cv2.mean(radiance)[:3]) + 1e-6
        balance = rng.uniform(0.5, 1) if rng.random() < (0.45 if lamps else 0.2) else rng.uniform(0, 0.3)
        gains = (means @ LUMA / means) ** balance * np.exp(rng.normal(0, 0.03 + 0.12 * balance, 3))
        mean = rng.uniform(0.25, 0.58) if rng.random() < 0.85 else rng.uniform(0.1, 0.3)
        exposure = mean**GAMMA / ((means * gains) @ LUMA)
        brightest = np.quantile(radiance[::2, ::2] @ (gains * LUMA), 0.97)
        exposure = min(exposure, rng.uniform(0.6, 1.5) / (brightest + 1e-6))
        saturation = 1 + max(0, rng.normal(0.04, 0.1))  # past 1 it drives a weak red to zero, as real cameras do
        matrix = (saturation * np.eye(3) + (1 - saturation) * LUMA) * (gains * exposure)
        return cls(matrix.astype(np.float32), max(0, rng.normal(0, 0.03)))

    def develop(self, radiance: Array) -> Array:
        linear = np.clip(cv2.transform(radiance, self.matrix), 0, 1)
        # The offset keeps the curve's slope finite at black.
        tones = (cv2.pow(linear + 0.003, 1 / GAMMA) - 0.003 ** (1 / GAMMA)) / (1 - 0.003 ** (1 / GAMMA))
        lifted: Array = self.lift + (1 - self.lift) * tones
        return lifted


def record(picture: Array, rng: Generator) -> Array:
    """With noise, and at times compression. A small picture stands for a shrunk frame, which has less of both."""
    side = len(picture)
    noisy: Array = picture + rng.standard_normal(picture.shape, np.float32) * (log_uniform(rng, 0.2, 2) * side / 51000)
    if side < 128 or rng.random() < 0.75:
        return noisy
    packed = cv2.imencode(".jpg", to_picture(noisy[..., ::-1]), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])
    return to_floats(np.asarray(cv2.imdecode(packed[1], cv2.IMREAD_COLOR))[..., ::-1])
