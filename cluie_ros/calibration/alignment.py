"""Lays a finished image over a raw one of the same place, and gives the colours that the two have at each spot."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_floats, to_pixels
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.views import fit_width

WIDTH = 640  # at which they are aligned
CELL = 8  # pixels that are averaged, which forgives a small shift and another sharpness
LEAST_MATCHES = 12
LEAST_OVERLAP = 0.2
LEAST_LIKENESS = 0.25  # the correlation of their detail


class Overlay(NamedTuple):
    raw: Array  # (rows, columns, 3), in 0..1
    reference: Array
    covered: Array  # (rows, columns)
    likeness: float


def _detail(rgb: Pixels) -> Array:
    """What no grading changes much."""
    grey = to_floats(rgb).mean(axis=2)
    detail = cv2.GaussianBlur(grey, (0, 0), 1.5) - cv2.GaussianBlur(grey, (0, 0), 12)
    even: Array = detail / (np.sqrt(cv2.GaussianBlur(np.square(detail), (0, 0), 24)) + 0.003)
    return even


def _homography(raw: Pixels, reference: Pixels) -> Array | None:
    """From the reference's pixels to the raw image's."""
    opencv: Any = cv2
    sift = opencv.SIFT_create(2000)
    (ours, our_codes), (theirs, their_codes) = (
        sift.detectAndCompute(to_pixels(0.5 + 0.2 * _detail(each)), None) for each in (raw, reference)
    )
    if min(len(ours), len(theirs)) < LEAST_MATCHES:
        return None
    pairs = cv2.BFMatcher().knnMatch(their_codes, our_codes, 2)
    matches = [best for best, second in pairs if best.distance < 0.8 * second.distance]
    if len(matches) < LEAST_MATCHES:
        return None
    points = np.array([(theirs[match.queryIdx].pt, ours[match.trainIdx].pt) for match in matches], np.float32)
    homography, inliers = cv2.findHomography(points[:, 0], points[:, 1], cv2.RANSAC, 3.0)
    return homography if homography is not None and inliers.sum() >= LEAST_MATCHES else None


def _overlay(raw: Pixels, reference: Pixels, homography: Array) -> Overlay:
    height, width = raw.shape[:2]
    warped: Array = cv2.warpPerspective(reference, homography, (width, height), borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpPerspective(np.ones(reference.shape[:2], np.float32), homography, (width, height))
    ours, theirs = (_detail(each)[inside > 0.99] for each in (raw, warped))
    overlaps = len(ours) >= LEAST_OVERLAP * min(inside.size, reference.size / 3)
    likeness = ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6) if overlaps else 0
    cells = max(1, width // CELL), max(1, height // CELL)
    small_raw, small_reference = (resize_area(to_floats(each), *cells) for each in (raw, warped))
    return Overlay(small_raw, small_reference, resize_area(inside, *cells) > 0.99, float(likeness))


def align(raw: Pixels, reference: Pixels) -> Overlay | None:
    """None if they don't show the same place."""
    raw = fit_width(raw, WIDTH)
    overlays = [_overlay(raw, resize_area(reference, raw.shape[1], raw.shape[0]), np.eye(3))]  # a graded copy
    reference = fit_width(reference, WIDTH)
    if (homography := _homography(raw, reference)) is not None:
        overlays.append(_overlay(raw, reference, homography))
    best = max(overlays, key=lambda overlay: overlay.likeness)
    return best if best.likeness >= LEAST_LIKENESS else None
