"""The image by which a user checks a calibration."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Picture, to_picture
from cluie_ros.base.frame import Frame
from cluie_ros.base.pixels import resize
from cluie_ros.calibration.alignment import Overlay
from cluie_ros.calibration.detection import TRUE, Sighting, centres
from cluie_ros.correction.fitting import Correction, apply_matrix
from cluie_ros.correction.grid import apply
from cluie_ros.io.picture_files.views import labelled

WIDTH = 600  # of each of two images
STRIPE, PATCH_HEIGHT, GAP = 62, 70, 7
USED, LEFT_OUT = (0, 255, 0), (255, 0, 0)


def _scaled(picture: Picture, width: int) -> Picture:
    height = max(1, round(len(picture) * width / picture.shape[1]))
    return np.array(resize(picture, width, height, cv2.INTER_AREA))


def chart_sheet(rgb: Picture, sighting: Sighting, correction: Correction) -> Picture:
    """The chart as found and as corrected, and below those each patch before, after and true."""
    found, corrected = _scaled(rgb, WIDTH), _scaled(apply(Frame(rgb), correction), WIDTH)
    corners = sighting.corners * (WIDTH / rgb.shape[1])
    cv2.polylines(found, [np.rint(corners).astype(np.int32)], True, USED)
    for (x, y), usable in zip(np.rint(centres(corners)), sighting.usable, strict=True):
        cv2.circle(found, (int(x), int(y)), 3, USED if usable else LEFT_OUT, 1, cv2.LINE_AA)
    stripes = to_picture(np.stack([sighting.colours, apply_matrix(correction, sighting.colours), TRUE], axis=1))
    patches = stripes.reshape(4, 6, 1, 3, 3).repeat(PATCH_HEIGHT, axis=2).repeat(STRIPE, axis=3)
    framed = np.pad(patches, [(0, 0), (0, 0), (GAP, GAP), (GAP, GAP), (0, 0)])
    table = np.pad(np.vstack([np.hstack(row) for row in framed]), [(36, 0), (0, 0), (0, 0)])
    above = np.hstack([labelled(found, "as found; red patches were left out"), labelled(corrected, "calibrated")])
    return np.vstack([above, labelled(table, "each patch: before, after, true")])


def reference_sheet(overlay: Overlay, correction: Correction) -> Picture:
    """What was compared: before, after and the reference."""
    views = {"before": overlay.raw, "after": apply_matrix(correction, overlay.raw), "reference": overlay.reference}
    covered = overlay.covered[..., None]
    return np.hstack([labelled(_scaled(to_picture(view * covered), WIDTH), name) for name, view in views.items()])
