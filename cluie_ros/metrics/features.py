"""What a SLAM front end gets: features that survive a geometric check, and how long they are followed."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels

FEATURES = 1000
RATIO = 0.8  # of the best match's distance to the second best's
MAX_DISTANCE = 64  # bits of 256
EPIPOLAR_ERROR = 1.5  # pixels
MIN_INLIERS = 20  # any 7 matches fit a fundamental matrix, and chance adds a few
MIN_SIDE = 64  # ORB leaves out a border of 31


class Tracker:
    """ORB features, matched from each frame to the next and checked by RANSAC on the fundamental matrix."""

    def __init__(self) -> None:
        self._orb = cv2.ORB.create(FEATURES)
        self._matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
        self._points: Array = np.zeros((0, 2), np.float32)
        self._descriptors: Array | None = None
        self._followed: Array = np.zeros(0, bool)
        self._tracks = self._links = 0
        self.new_tracks = 0  # that the latest frame began

    def track(self, rgb: Pixels, continues: bool) -> int:
        """How many features of the frame before survive into this one."""
        points, descriptors = np.zeros((0, 2), np.float32), None
        if min(rgb.shape[:2]) >= MIN_SIDE:
            found, descriptors = self._orb.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
            points = np.array([feature.pt for feature in found], np.float32).reshape(-1, 2)
        older, newer = self._survivors(points, descriptors).T if continues else np.zeros((2, 0), int)
        self.new_tracks = int((~self._followed[older]).sum())
        self._tracks += self.new_tracks
        self._links += len(newer)
        self._points, self._descriptors, self._followed = points, descriptors, np.zeros(len(points), bool)
        self._followed[newer] = True
        return len(newer)

    def _survivors(self, points: Array, descriptors: Array | None) -> Array:
        """(count, 2): indices in the frame before and in this one."""
        nothing = np.zeros((0, 2), int)
        if self._descriptors is None or descriptors is None or min(len(points), len(self._points)) < MIN_INLIERS:
            return nothing
        unique = {
            best.trainIdx: best.queryIdx
            for best, second in self._matcher.knnMatch(self._descriptors, descriptors, 2)
            if best.distance <= MAX_DISTANCE and best.distance < RATIO * second.distance
        }
        if len(unique) < MIN_INLIERS:
            return nothing
        pairs = np.array([(older, newer) for newer, older in unique.items()])
        before, after = self._points[pairs[:, 0]], points[pairs[:, 1]]
        # A still camera or a flat scene has no unique fundamental matrix, but it has a homography.
        masks = [
            cv2.findFundamentalMat(before, after, cv2.FM_RANSAC, EPIPOLAR_ERROR, 0.99),
            cv2.findHomography(before, after, cv2.RANSAC, EPIPOLAR_ERROR, maxIters=200),
        ]
        inliers = max((pairs[mask.ravel() > 0] for model, mask in masks if model is not None), key=len, default=nothing)
        return inliers if len(inliers) >= MIN_INLIERS else nothing

    def mean_length(self) -> float:
        """In frames, over the features that survived at least once."""
        return 1 + self._links / self._tracks if self._tracks else 0.0
