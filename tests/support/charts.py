"""Synthetic colour charts under known water."""

import cv2
import numpy as np

from cluie_ros.base.arrays import to_pixels
from cluie_ros.calibration.charts import COLORCHECKER

from support.images import dive, noisy

WIDTH, HEIGHT = 640, 480
TRANSMISSION, HAZE = np.array([0.22, 0.6, 0.5]), np.array([0.01, 0.09, 0.08])  # in linear light
OTHER_COLOURS = np.random.default_rng(0).integers(50, 220, (8, 8, 3)).astype(np.uint8)


def under_water(rgb, light=1.0):
    return to_pixels(((rgb / 255) ** 2.2 * light * TRANSMISSION + HAZE) ** (1 / 2.2))


def photographed(angle=0, mirrored=False, hidden=(), slope=0.0, chart=COLORCHECKER, water=under_water):
    """The image, and the corners of the chart's patches. `hidden` numbers patches, and `slope` tilts the light."""
    patches = to_pixels(chart.true).reshape(4, 6, 3)
    patches.reshape(24, 3)[list(hidden)] = 190, 150, 125
    cell = np.pad(np.ones((36, 36)), 5)[..., None]
    face = np.pad(np.kron(patches - 25.0, cell), [(8, 8), (8, 8), (0, 0)]) + 25
    height, width = face.shape[:2]
    place = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    place[:, 2] += (WIDTH - width) / 2, (HEIGHT - height) / 2
    if mirrored:
        place[0] = [0, 0, WIDTH] - place[0]
    cover = cv2.warpAffine(np.ones(face.shape), place, (WIDTH, HEIGHT))
    scene = cv2.warpAffine(face, place, (WIDTH, HEIGHT)) + (1 - cover) * dive(WIDTH, HEIGHT).clear(0)
    light = 1 + slope * np.linspace(-1, 1, WIDTH)[None, :, None]
    corners = np.array([[8, 8, 1], [width - 8, 8, 1], [width - 8, height - 8, 1], [8, height - 8, 1]]) @ place.T
    return noisy(cv2.GaussianBlur(water(scene, light), (0, 0), 0.8), 1.5), corners
