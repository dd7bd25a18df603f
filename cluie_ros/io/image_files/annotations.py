"""Tells labels, masks and depth maps from photographs: first by their samples, and in doubt by their names."""

import contextlib
import enum
import math
import re
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import FrameError
from cluie_ros.io.image_files import tiff
from cluie_ros.io.image_files.photographs import read_pages

_WORD = r"(mask|label|annotation|seg|segmentation|depth|disparity|normal_?map|panoptic|stuff|gt)s?"
_NAMED = re.compile(rf"(?i)(^|[^a-z]){_WORD}(_?maps?|class|object|fine|coarse|ids)*($|[^a-z])")
FLAT_SHARE = 0.85  # of a label image's pixels, which equal the next one
MOST_LABELS, MOST_FALSE_COLOURS = 48, 256
SMALL_FILE = 0.4  # bytes a pixel. Labels compress to less, and no photograph does without loss
SAMPLED_ROWS = 128


class Content(enum.Enum):
    PHOTOGRAPH = enum.auto()
    DATA = enum.auto()
    DOUBTFUL = enum.auto()  # its samples could be a camera's, and its name says that they aren't


def _by_samples(samples: Array, is_named: bool, is_lossy: bool) -> Content:
    rows = samples[:: max(1, len(samples) // SAMPLED_ROWS)]
    is_grey = bool((rows == rows[..., :1]).all())
    if is_lossy or rows.dtype.kind == "f":
        return Content.DOUBTFUL if is_grey and is_named else Content.PHOTOGRAPH
    colours = rows.astype(np.int64) @ (65536 ** np.arange(rows.shape[2]))
    count, flat_share = len(np.unique(colours)), np.mean(np.diff(colours, axis=1, prepend=-1) == 0)
    # A camera's frame may be of one colour, or a smooth slope whose neighbours differ by a level.
    steps = np.abs(np.diff(rows.astype(np.int32), axis=1)).max(axis=2)
    has_edges = bool(steps.any() and (np.median(steps[steps > 0]) > 8 or rows.max() < MOST_LABELS))
    if count <= MOST_LABELS and flat_share >= FLAT_SHARE and (is_named or has_edges):
        return Content.DATA
    return Content.DOUBTFUL if is_named and (is_grey or count <= MOST_FALSE_COLOURS) else Content.PHOTOGRAPH


def _header(file: Path) -> tuple[int, bool, bool]:
    """Its pixels; whether its samples are of a type that no camera gives; and whether it is a JPEG."""
    if tiff.is_tiff(file):
        with tiff.opened(file) as opened:
            first = opened.pages[0]
            is_data = first.samplesperpixel == 1 and first.dtype not in (np.uint8, np.uint16)
            return first.imagewidth * first.imagelength, is_data, False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(file) as image:
            return math.prod(image.size), image.mode in ("1", "F"), image.format in ("JPEG", "MPO")


def content_of(file: Path, root: Path) -> Content:
    """What can't be read counts as a photograph, and is named when its turn comes."""
    is_named = any(map(_NAMED.search, file.relative_to(root).with_suffix("").parts))
    if not is_named and file.suffix.lower() in (".jpg", ".jpeg"):
        return Content.PHOTOGRAPH
    with contextlib.suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError, FrameError):
        pixels, is_data, is_lossy = _header(file)
        if is_data:
            return Content.DATA
        if is_named or file.stat().st_size < SMALL_FILE * pixels:
            return _by_samples(read_pages(file)[0].samples, is_named, is_lossy)
    return Content.PHOTOGRAPH
