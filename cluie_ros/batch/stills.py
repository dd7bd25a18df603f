"""Enhances image files."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame, Frame, Planes, masked
from cluie_ros.base.mask import Mask
from cluie_ros.correction.grid import LEVELS_SIZE, shrink
from cluie_ros.enhancer import Enhancer, spread
from cluie_ros.io.messages.samples import filled_bits, used_bits
from cluie_ros.io.picture_files.curves import in_own_curve, in_srgb_curve
from cluie_ros.io.picture_files.page import Page
from cluie_ros.io.picture_files.photographs import has_deep_samples, read_pages
from cluie_ros.io.picture_files.views import side_by_side

log = logging.getLogger(__name__)

Play = Callable[[AnyFrame], AnyFrame]  # enhances one camera's frames in turn


def common_bit_depth(files: Sequence[Path]) -> int:
    """For the 16-bit files that declare none, from all of them. 0 if there is no such file."""
    used = None
    for file in progress(list(filter(has_deep_samples, files)), "judging the bit depth", unit="picture"):
        with contextlib.suppress(FrameError):  # it is named when its turn comes
            for page in read_pages(file):
                if page.samples.dtype != np.uint8 and not page.declared_bits:
                    used = (used or 0) | used_bits(page.samples)
    depth = 0 if used is None else filled_bits(used)
    if 0 < depth < 16:
        log.info("the 16-bit samples seem to fill %d bits; --bit-depth says otherwise", depth)
    return depth


class StillEnhancer:
    """`stated_depth` is the user's, and wins over a file's own. `judged_depth` serves where there is neither."""

    def __init__(self, enhancer: Enhancer, stated_depth: int, judged_depth: int, compare: bool) -> None:
        self._enhancer = enhancer
        self._stated_depth = stated_depth
        self._judged_depth = judged_depth
        self._compare = compare

    def survey(self, files: Sequence[Path]) -> list[Frame]:
        """Small copies of some of them, from which to make one colour matrix."""
        smalls = []
        for file in spread(files):
            with contextlib.suppress(FrameError):  # it is named when its turn comes
                frame = self._frame(in_srgb_curve(read_pages(file)[0]))
                smalls.append(Frame(shrink(frame, self._enhancer.size or LEVELS_SIZE)))
        return smalls

    def enhance(self, file: Path, play: Play | None) -> list[Page]:
        return [self._enhanced(page, play) for page in read_pages(file)]

    def _frame(self, page: Page) -> AnyFrame:
        """16-bit samples keep their own scale: white is the most that the bits which they fill can hold."""
        samples, mono = page.samples, page.samples.shape[2] == 1
        if samples.dtype == np.uint8:
            return masked(Frame(samples.repeat(3, axis=2) if mono else samples, "rgb", mono), self._mask(page))
        peak = page.peak or 2 ** (self._stated_depth or page.declared_bits or self._judged_depth or 16) - 1
        planes = (samples[..., 0],) * 3 if mono else tuple(cv2.split(samples))
        return masked(Planes(planes, np.diag([peak] * 3 + [1.0]), peak, mono=mono), self._mask(page))

    def _mask(self, page: Page) -> Mask | None:
        """A mosaic's empty border is no part of the scene."""
        mask, empty = self._enhancer.mask, page.empty
        if empty is None:
            return mask
        return Mask(~(empty | mask.hidden((empty.shape[0], empty.shape[1])) if mask else empty))

    def _enhanced(self, page: Page, play: Play | None) -> Page:
        if not page.gamma:
            return self._enhanced_as_srgb(page, play)
        result = self._enhanced_as_srgb(in_srgb_curve(page), play)
        return replace(result, profile=b"") if self._compare else in_own_curve(page, result.samples)

    def _enhanced_as_srgb(self, page: Page, play: Play | None) -> Page:
        frame = self._frame(page)
        result = (play or self._enhancer.still)(frame)
        if self._compare:
            both = side_by_side(frame.packed().rgb(), result.packed().rgb())
            return Page(both, profile=b"" if frame.mono else page.profile)
        samples = np.dstack(result.planes) if isinstance(result, Planes) else result.pixels
        peak = result.peak if isinstance(result, Planes) else 255
        return page.showing(samples[..., : page.samples.shape[2]], peak)
