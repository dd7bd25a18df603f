"""What a vehicle puts between the camera and the scene: text, bars, its arm and jaws, and things held close."""

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array
from cluie_ros.water.fields import blob, clouds, coordinates, log_uniform, polygons, strokes
from cluie_ros.water.scenery import paint

LETTERS = list("ABCDEFGHKLMNPRSTUVWXYZ01234567890123456789:.-      ")
OVERLAY_SIZE = 480, 270  # at which text is written, before it is shrunk

Fitting = tuple[Array, Array]  # its (side, side) cover, and its colour


def _grey(rng: Generator, low: float, high: float) -> Array:
    grey: Array = rng.uniform(low, high) * rng.uniform(0.92, 1, 3)
    return grey


def _text(side: int, rng: Generator) -> Fitting:
    width, height = OVERLAY_SIZE
    overlay, scale = np.zeros((height, width), np.uint8), rng.uniform(0.3, 0.7)
    for _ in range(rng.integers(1, 6)):
        row = rng.choice([rng.uniform(0.05, 0.22), rng.uniform(0.8, 0.99), rng.random()], p=[0.45, 0.45, 0.1])
        line, origin = "".join(rng.choice(LETTERS, rng.integers(8, 45))), (int(rng.integers(200)), int(row * height))
        cv2.putText(overlay, line, origin, int(rng.choice([0, 2])), scale, (255,), int(rng.integers(1, 3)))
    cover = cv2.resize(overlay, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
    return cover, np.ones(3) if rng.random() < 0.8 else paint(rng)


def _bars(side: int, rng: Generator) -> Fitting:
    x, y = coordinates(side)
    inward = (0.5 - abs(x - 0.5), 0.5 - abs(y - 0.5), y, 1 - y, 0.68 - np.hypot(x - 0.5, y - 0.5))
    depth = inward[rng.choice(5, p=[0.45, 0.25, 0.1, 0.1, 0.1])]
    return np.clip((rng.uniform(0.02, 0.14) - depth) * side, 0, 1), np.full(3, rng.choice([0, 0, 0.03, 0.063]))


def _arm(side: int, rng: Generator) -> Fitting:
    start = np.array([rng.choice([0, 1, rng.random()], p=[0.4, 0.4, 0.2]), rng.choice([1.03, -0.03], p=[0.8, 0.2])])
    wrist = start + (0.5 - start) * rng.uniform(0.4, 1) + rng.normal(0, 0.05, 2)
    path = np.array([start, (start + wrist) / 2 + rng.normal(0, 0.04, 2), wrist])
    colour = (_grey(rng, 0.6, 1), _grey(rng, 0.02, 0.4), paint(rng))[rng.choice(3, p=[0.7, 0.15, 0.15])]
    return strokes(side, [path], rng.uniform(0.05, 0.2)), colour


def _jaws(side: int, rng: Generator) -> Fitting:
    middle, gap, thick, reach = rng.normal(0.5, 0.07), *rng.uniform([0.02, 0.05, 0.15], [0.2, 0.15, 0.45])
    jaw = np.array([[gap, 0], [gap + thick, 0], [gap + thick, 0.6 * reach], [gap * rng.uniform(0.3, 1.3), reach]])
    cover = polygons(side, [np.array([middle, 1.01]) + jaw * [way, -1] for way in (1, -1)])
    return cover, _grey(rng, 0, 0.16) if rng.random() < 0.85 else _grey(rng, 0.3, 0.9)


def _near_thing(side: int, rng: Generator) -> Fitting:
    """A buoy, or a fish that passes the lens."""
    outline = blob(rng, rng.uniform(0.1, 0.9, 2), log_uniform(rng, 0.06, 0.14), rng.uniform(0, 0.5))
    vivid = rng.uniform([0.8, 0.1, 0], [1, 0.95, 0.25])
    return polygons(side, [outline]), (vivid, paint(rng), _grey(rng, 0.7, 1), _grey(rng, 0, 0.18))[rng.integers(4)]


KINDS, CHANCES = (_text, _bars, _arm, _jaws, _near_thing), (0.15, 0.15, 0.28, 0.14, 0.28)


def draw_overlay(side: int, rng: Generator) -> Fitting:
    kind = KINDS[rng.choice(len(KINDS), p=CHANCES)]
    cover, colour = kind(side, rng)
    if kind not in (_text, _bars) and rng.random() < 0.6:
        colour = np.clip(colour * (1 + 0.08 * clouds(side, rng, 6, 3))[..., None], 0, 1)
    return cover.astype(np.float32), colour.astype(np.float32)
