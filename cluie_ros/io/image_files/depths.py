"""How many of 16 bits a set of images fills, and an image in 8 bits by that."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import FrameError
from cluie_ros.io.image_files.mosaic import is_mosaic, overview
from cluie_ros.io.image_files.photographs import has_deep_samples, read_pages
from cluie_ros.io.image_files.spaces import in_working_space
from cluie_ros.io.image_files.tiff import fills_16_bits
from cluie_ros.io.messages.samples import BitDepth, filled_bits, to_frame, used_bits

log = logging.getLogger(__name__)


def common_bit_depth(files: Sequence[Path]) -> int:
    """For the 16-bit files that declare none, from all of them. 0 if there is no such file."""
    used = None
    for file in progress(list(filter(has_deep_samples, files)), "judging the bit depth", unit="image"):
        if (used or 0) >> 14 or fills_16_bits(file):
            return 16
        with contextlib.suppress(FrameError):  # it is named when its turn comes
            for page in [overview(file)] if is_mosaic(file) else read_pages(file):
                if page.samples.dtype == np.uint16 and not page.declared_bits:
                    used = (used or 0) | used_bits(page.samples)
    depth = 0 if used is None else filled_bits(used)
    if 0 < depth < 16:
        log.info("the 16-bit samples seem to fill %d bits; --bit-depth says otherwise", depth)
    return depth


def read_rgb(file: Path, bit_depth: int = 0) -> Pixels:
    """In the working space. `bit_depth` is for a file that declares none."""
    page = in_working_space(read_pages(file)[0])
    return to_frame(page.samples, "rgb", BitDepth(page.declared_bits or bit_depth)).rgb()
