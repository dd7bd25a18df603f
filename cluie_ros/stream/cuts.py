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
DRIFT, LOCAL_DRIFT = 0.8, 5.0  # levels, on average and in any one cell
LIGHT_CHANGE, LIGHT_FLOOR = 0.2, 40.0  # of the image's mean level, which counts as at least the floor
LIGHT_TRACKING = 0.25  # a frame; lagging a little catches a lamp that takes a few frames to come up
TIME_JUMP, TIME_JUMP_FRAMES = 1.0, 4  # seconds, or so many of a slow camera's intervals
REORDERING = 0.05  # seconds backwards that are jitter and not a jump
JUMP = "jump in time"


class SceneSignature(NamedTuple):
    """Enough of a frame to tell whether another one shows the same scene in the same light."""

    shape: tuple[int, int]
    thumbnail: Array
    light: Array

    @classmethod
    def of(cls, frame: AnyFrame) -> "SceneSignature":
        finer = 4 if frame.mask else 1  # or a thin mask would take whole cells with it
        small = shrink(frame.sparse(max(1, frame.shape[0] // THUMBNAIL_ROWS)), finer * THUMBNAIL_SIDE)
        thumbnail = resize_area(small.astype(np.float32), THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        return cls(frame.shape, thumbnail, thumbnail.mean(axis=(0, 1)))

    def has_drifted_from(self, earlier: "SceneSignature") -> bool:
        """Whether the view has changed enough to be worth a new correction."""
        distance = np.abs(self.thumbnail - earlier.thumbnail)
        return bool(distance.mean() > DRIFT or distance.max() > LOCAL_DRIFT)

    def change_from(self, earlier: "SceneSignature | None") -> str | None:
        if earlier is None or self.shape != earlier.shape:
            return "new frame size"
        if np.abs(self.thumbnail - earlier.thumbnail).mean() > SCENE_CHANGE:
            return "scene cut"
        if np.abs(self.light - earlier.light).max() > LIGHT_CHANGE * max(earlier.light.mean(), LIGHT_FLOOR):
            return "change of light"
        return None


class CutDetector:
    def __init__(self) -> None:
        self.signature: SceneSignature | None = None  # of the latest frame
        self.changed = False  # whether its image differed from the one before, whatever its stamp did
        self.jumped = False
        self.reason: str | None = None
        self._stamp = 0.0
        self._intervals: deque[float] = deque(maxlen=5)

    def check(self, frame: AnyFrame, stamp: float) -> str | None:
        """Why this frame doesn't follow on from the last, if it doesn't."""
        signature, before = SceneSignature.of(frame), self.signature
        change = signature.change_from(before)
        self.changed = bool(change)
        self.jumped = bool(before) and self._is_jump(stamp - self._stamp)
        if before and not change:
            signature = signature._replace(light=before.light + LIGHT_TRACKING * (signature.light - before.light))
        self.signature = signature
        self._stamp = stamp
        self.reason = JUMP if self.jumped and before and before.shape == signature.shape else change
        return self.reason

    def _is_jump(self, gap: float) -> bool:
        usual = statistics.median_low(self._intervals) if self._intervals else 0.0
        if gap < -REORDERING:  # the way forward to another clock is no slow camera's interval
            self._intervals.clear()
        elif gap > 0:
            self._intervals.append(gap)
        return not -REORDERING <= gap <= max(TIME_JUMP, TIME_JUMP_FRAMES * usual)
