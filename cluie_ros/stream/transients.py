"""Keeps what passes through a still view, such as a fish, out of the small copy that the correction is made from."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.pixels import resize, resize_area

CHANGE = 14  # levels, in any channel, by which a transient differs from what it covers
STILL = 3.0  # levels by which the rest may change, on average
STILL_FOR_S = 0.5  # over which that is judged, since any view looks still from one frame to the next
LARGEST = 0.15  # share of the frame; anything more is a new scene
TRANSIENT_TIMEOUT_S = 3.0  # after which a thing that stays has become scene
SURROUNDINGS = 6  # cells across the copy whose means say what belongs where


def _distance(a: Array, b: Array) -> Array:
    first, second, third = cv2.split(cv2.absdiff(a, b))
    return cv2.max(cv2.max(first, second), third)


class _Scene(NamedTuple):
    small: Pixels
    time: float


class TransientSuppressor:
    def __init__(self) -> None:
        self._scenes: deque[_Scene] = deque()  # back to the newest that is STILL_FOR_S old
        self._seen_at: Array = np.zeros(0)  # when each pixel of the scene was last in view

    def forget(self) -> None:
        self._scenes.clear()

    def remove(self, small: Pixels, time: float) -> Pixels:
        """`small`, with the scene that was last seen there in the place of each transient."""
        scenes = self._scenes
        while len(scenes) > 1 and time - scenes[1].time >= STILL_FOR_S:
            scenes.popleft()
        if not scenes or scenes[0].small.shape != small.shape:
            scenes.clear()
            self._seen_at = np.full(small.shape[:2], time)
        elif (covered := self._covered(small, scenes[0].small)) is not None:
            self._seen_at[~covered] = time
            hidden = covered & (time - self._seen_at < TRANSIENT_TIMEOUT_S)
            small = np.where(hidden[..., None], scenes[-1].small, small)
        else:
            self._seen_at.fill(time)
        scenes.append(_Scene(small, time))
        return small

    @staticmethod
    def _covered(small: Pixels, scene: Pixels) -> Array | None:
        """Where there are transients, if there are any and the view is still."""
        side, now, before = len(small), cv2.blur(small, (3, 3)), cv2.blur(scene, (3, 3))
        change = _distance(now, before)
        changed = change > CHANGE
        if not 0 < changed.mean() <= LARGEST or change[~changed].mean() > STILL:
            return None
        # A thing that leaves changes as many pixels as one that comes, but makes them more like their surroundings.
        usual = resize(resize_area(scene, SURROUNDINGS, SURROUNDINGS), side, side, cv2.INTER_LINEAR)
        come = changed & (_distance(now, usual) > _distance(before, usual))
        rim = np.ones((2 * math.ceil(side / 64) + 1,) * 2, np.uint8)
        covered: Array = cv2.dilate(come.astype(np.uint8), rim) > 0
        return covered
