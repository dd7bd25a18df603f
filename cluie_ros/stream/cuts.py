"""Tells when a frame has little to do with the one before it."""

import statistics
from collections import deque

import numpy as np

from cluie_ros.arrays import Array
from cluie_ros.correction.grid import shrink
from cluie_ros.frame import Frame

THUMBNAIL_SIDE, THUMBNAIL_ROWS = 8, 64  # only so many of the frame's rows are read
SCENE_CHANGE = 24.0  # levels, on average over the thumbnail
LIGHT_CHANGE, LIGHT_FLOOR = 0.2, 40.0  # of the picture's mean level, which counts as at least the floor
LIGHT_TRACKING = 0.25  # a frame; lagging a little catches a lamp that takes a few frames to come up
TIME_JUMP, TIME_JUMP_FRAMES = 1.0, 4  # seconds, or so many of a slow camera's intervals
REORDERING = 0.05  # seconds backwards that are jitter and not a jump


class CutDetector:
    def __init__(self) -> None:
        self._shape: tuple[int, ...] | None = None
        self._stamp = 0.0
        self._intervals: deque[float] = deque(maxlen=5)
        self._thumbnail: Array = np.zeros(0)
        self._light: Array = np.zeros(0)

    def check(self, frame: Frame, stamp: float) -> str | None:
        """Why the stream should start afresh at this frame, if it should."""
        rows = frame.pixels[:: max(1, len(frame.pixels) // THUMBNAIL_ROWS)]
        thumbnail = shrink(Frame(rows, frame.order), THUMBNAIL_SIDE).astype(np.float32)
        light = thumbnail.mean(axis=(0, 1))
        reason = self._reason(frame, stamp, thumbnail, light)
        if self._shape and stamp > self._stamp:
            self._intervals.append(stamp - self._stamp)
        self._light = light if reason else self._light + LIGHT_TRACKING * (light - self._light)
        self._shape, self._stamp, self._thumbnail = frame.pixels.shape, stamp, thumbnail
        return reason

    def _reason(self, frame: Frame, stamp: float, thumbnail: Array, light: Array) -> str | None:
        if frame.pixels.shape != self._shape:
            return "new frame size"
        usual = statistics.median_low(self._intervals) if self._intervals else 0.0
        if not -REORDERING <= stamp - self._stamp <= max(TIME_JUMP, TIME_JUMP_FRAMES * usual):
            return "jump in time"
        if np.abs(thumbnail - self._thumbnail).mean() > SCENE_CHANGE:
            return "scene cut"
        if np.abs(light - self._light).max() > LIGHT_CHANGE * max(self._light.mean(), LIGHT_FLOOR):
            return "change of light"
        return None
