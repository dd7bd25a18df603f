"""Tells when a frame has little to do with the one before it."""

import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.pixels import resize_area
from cluie_ros.correction.grid import shrink

THUMBNAIL_SIDE, THUMBNAIL_ROWS = 8, 64  # only so many of the frame's rows are read
SCENE_CHANGE = 24.0  # levels, on average over the thumbnail
LIGHT_CHANGE, LIGHT_FLOOR = 0.2, 40.0  # of the picture's mean level, which counts as at least the floor
LIGHT_TRACKING = 0.25  # a frame; lagging a little catches a lamp that takes a few frames to come up
TIME_JUMP, TIME_JUMP_FRAMES = 1.0, 4  # seconds, or so many of a slow camera's intervals
REORDERING = 0.05  # seconds backwards that are jitter and not a jump
JUMP = "jump in time"


class Look(NamedTuple):
    """Enough of a frame to tell whether another one shows the same scene in the same light."""

    shape: tuple[int, int]
    thumbnail: Array
    light: Array

    @classmethod
    def of(cls, frame: AnyFrame) -> "Look":
        finer = 4 if frame.mask else 1  # or a thin mask would take whole cells with it
        small = shrink(frame.sparse(max(1, frame.shape[0] // THUMBNAIL_ROWS)), finer * THUMBNAIL_SIDE)
        thumbnail = resize_area(small.astype(np.float32), THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        return cls(frame.shape, thumbnail, thumbnail.mean(axis=(0, 1)))

    def change_from(self, earlier: "Look | None") -> str | None:
        if earlier is None or self.shape != earlier.shape:
            return "new frame size"
        if np.abs(self.thumbnail - earlier.thumbnail).mean() > SCENE_CHANGE:
            return "scene cut"
        if np.abs(self.light - earlier.light).max() > LIGHT_CHANGE * max(earlier.light.mean(), LIGHT_FLOOR):
            return "change of light"
        return None


class CutDetector:
    def __init__(self) -> None:
        self.look: Look | None = None  # of the latest frame
        self.changed = False  # whether its picture differed from the one before, whatever its stamp did
        self.jumped = False
        self._stamp = 0.0
        self._intervals: deque[float] = deque(maxlen=5)

    def check(self, frame: AnyFrame, stamp: float) -> str | None:
        """Why this frame doesn't follow on from the last, if it doesn't."""
        look, before, gap = Look.of(frame), self.look, stamp - self._stamp
        change = look.change_from(before)
        usual = statistics.median_low(self._intervals) if self._intervals else 0.0
        self.changed = bool(change)
        self.jumped = bool(before) and not -REORDERING <= gap <= max(TIME_JUMP, TIME_JUMP_FRAMES * usual)
        if gap < -REORDERING:  # the way forward to another clock is no slow camera's interval
            self._intervals.clear()
        elif before and gap > 0:
            self._intervals.append(gap)
        if before and not change:
            look = look._replace(light=before.light + LIGHT_TRACKING * (look.light - before.light))
        self.look, self._stamp = look, stamp
        return JUMP if self.jumped and before and before.shape == look.shape else change
