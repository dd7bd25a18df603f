"""Enhances image files."""

import contextlib
import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from cluie_ros.base.colour_space import WHITE
from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame, Frame, Planes, masked
from cluie_ros.base.mask import Mask
from cluie_ros.correction.grid import LEVELS_SIZE, shrink
from cluie_ros.correction.light_field import Range
from cluie_ros.enhancer import Enhancer, spread
from cluie_ros.io.image_files.mosaic import is_mosaic, overview
from cluie_ros.io.image_files.page import Page
from cluie_ros.io.image_files.photographs import read_pages
from cluie_ros.io.image_files.spaces import in_own_space, in_working_space
from cluie_ros.io.image_files.views import side_by_side

log = logging.getLogger(__name__)


class Play(Protocol):
    def __call__(self, frame: AnyFrame, distance: Range) -> AnyFrame:
        """Enhances one camera's frames in turn."""


Change = Callable[[AnyFrame], AnyFrame]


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
                frame = self.frame(in_working_space(overview(file) if is_mosaic(file) else read_pages(file)[0]))
                smalls.append(Frame(shrink(frame, self._enhancer.size or LEVELS_SIZE)))
        return smalls

    def enhance(self, file: Path, play: Play | None, distance: Range) -> list[Page]:
        still = functools.partial(play or self._enhancer.still, distance=distance)
        return [self.enhanced(page, still) for page in read_pages(file)]

    def frame(self, page: Page) -> AnyFrame:
        """16-bit samples keep their own scale: white is the most that the bits which they fill can hold."""
        samples, mono = page.samples, page.samples.shape[2] == 1
        if samples.dtype == np.uint8:
            return masked(Frame(samples.repeat(3, axis=2) if mono else samples, "rgb", mono), self._mask(page))
        peak = page.peak or 2 ** (self._stated_depth or page.declared_bits or self._judged_depth or 16) - 1
        if self._enhancer.bit_depth and not (page.peak or page.declared_bits):
            # A calibrated image is for looking at, and no viewer knows how many of the bits are filled.
            samples, peak = np.atleast_3d(cv2.addWeighted(samples, WHITE / peak, samples, 0, 0)), WHITE
        planes = (samples[..., 0],) * 3 if mono else tuple(cv2.split(samples))
        return masked(Planes(planes, np.diag([peak] * 3 + [1.0]), peak, mono=mono), self._mask(page))

    def _mask(self, page: Page) -> Mask | None:
        """A mosaic's empty border is no part of the scene."""
        mask, empty = self._enhancer.mask, page.empty
        if empty is None or empty.all():
            return mask
        return Mask(~(empty | mask.hidden((empty.shape[0], empty.shape[1])) if mask else empty))

    def enhanced(self, page: Page, change: Change) -> Page:
        working = in_working_space(page)
        result = self._enhanced_as_srgb(working, change)
        if not page.is_foreign:
            return result
        return replace(result, profile=b"") if self._compare else in_own_space(page, working, result)

    def _enhanced_as_srgb(self, page: Page, change: Change) -> Page:
        frame = self.frame(page)
        result = change(frame)
        if self._compare:
            both = side_by_side(frame.packed().rgb(), result.packed().rgb())
            return Page(both, profile=b"" if frame.mono else page.profile)
        samples = cv2.merge(result.planes) if isinstance(result, Planes) else result.pixels
        peak = result.peak if isinstance(result, Planes) else 255
        return page.showing(samples[..., : page.samples.shape[2]], peak)
