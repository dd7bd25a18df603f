"""Enhances pictures, each on its own."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.frame import AnyFrame, Frame, Planes, prepared
from cluie_ros.base.mask import Mask
from cluie_ros.batch.folders import contents
from cluie_ros.correction.grid import LEVELS_SIZE, corrected, shrink
from cluie_ros.enhancer import Enhancer, spread
from cluie_ros.io.messages.samples import BitDepth
from cluie_ros.io.picture_files.page import Page
from cluie_ros.io.picture_files.photographs import read_pages, write_pages
from cluie_ros.io.picture_files.pictures import SUFFIXES, check_suffix
from cluie_ros.io.picture_files.views import side_by_side
from cluie_ros.io.recordings import Window

log = logging.getLogger(__name__)

DEEP_PEAK, DEEP_SUFFIXES = 65535, (".png", ".tif", ".tiff", ".ppm")
_Play = Callable[[AnyFrame], AnyFrame]


def plan(source: Path, target: Path, window: Window) -> dict[Path, Path]:
    """Each picture's output. A folder's subfolders are kept."""
    if source.is_file():
        jobs = {source: target / source.name if target.is_dir() else target}
        check_suffix(jobs[source])
    else:
        if target.is_file():
            raise CluieError(f"{target} is a file; a folder of pictures needs a folder, or a video, as its output")
        files = contents(source, target).pictures
        files = [file for number, file in enumerate(files) if window.start <= number < window.end][:: window.stride]
        jobs = {file: target / file.relative_to(source) for file in files}
        if not jobs:
            raise CluieError(f"{source} holds no pictures to enhance ({', '.join(SUFFIXES)}), and no bag")
    inputs = {file.resolve() for file in jobs}
    for output in jobs.values():
        if output.resolve() in inputs:
            raise CluieError(f"writing {output} would overwrite an input; choose another output")
    return jobs


def _frame(page: Page, depth: BitDepth) -> AnyFrame:
    """16-bit samples keep their own scale: white is the most that the bits which they fill can hold."""
    samples, mono = page.samples, page.samples.shape[2] == 1
    if samples.dtype == np.uint8:
        return Frame(samples.repeat(3, axis=2) if mono else samples, "rgb", mono)
    peak = 2 ** depth.judge(samples) - 1
    planes = cv2.split(samples)
    return Planes(tuple([*planes] * 3 if mono else planes), np.diag([peak] * 3 + [1.0]), peak, mono=mono)


def _scene_mask(enhancer: Enhancer, page: Page) -> Mask | None:
    """A mosaic's empty border is no part of the scene."""
    if (empty := page.empty) is None:
        return enhancer.mask
    return Mask(~(empty | enhancer.mask.hidden((empty.shape[0], empty.shape[1])) if enhancer.mask else empty))


def _enhanced(enhancer: Enhancer, page: Page, depth: BitDepth, compare: bool, play: _Play | None) -> Page:
    frame = prepared(_frame(page, depth), _scene_mask(enhancer, page))
    if play:
        result = play(frame)
    elif isinstance(frame, Planes) or frame.mask is not enhancer.mask:
        result = corrected(frame, enhancer.shown(frame))
    else:
        result = Frame(frame.from_rgb(enhancer.enhance(frame.pixels)))
    if compare:
        return Page(side_by_side(frame.packed().rgb(), result.packed().rgb()), profile=page.profile * (not frame.mono))
    samples = np.dstack(result.planes) if isinstance(result, Planes) else result.pixels
    peak = result.peak if isinstance(result, Planes) else 255
    return page.showing(samples[..., : page.samples.shape[2]], peak)


def hold_stills(enhancer: Enhancer, files: Sequence[Path], bit_depth: int) -> None:
    _hold(enhancer, files, _common_depth(files, bit_depth))


def _hold(enhancer: Enhancer, files: Sequence[Path], depth: BitDepth) -> None:
    smalls = []
    for file in spread(files):
        with contextlib.suppress(FrameError):  # it is named when its turn comes
            page = read_pages(file)[0]
            frame = prepared(_frame(page, depth), _scene_mask(enhancer, page))
            smalls.append(Frame(shrink(frame, enhancer.size or LEVELS_SIZE)))
    enhancer.held = enhancer.one_map(smalls) if smalls else None


def _common_depth(files: Sequence[Path], stated: int) -> BitDepth:
    """One for a whole folder, or a dark picture would be taken for fewer bits than its neighbours."""
    judged = [0]
    for file in [] if stated else spread([file for file in files if file.suffix.lower() in DEEP_SUFFIXES], 8):
        with contextlib.suppress(FrameError):
            judged += [BitDepth().judge(page.samples) for page in read_pages(file) if page.samples.dtype != np.uint8]
    if 0 < max(judged) < 16:
        log.info("the 16-bit samples seem to fill %d bits; --bit-depth says otherwise", max(judged))
    return BitDepth(stated, max(judged))


def enhance_stills(
    enhancer: Enhancer,
    jobs: dict[Path, Path],
    compare: bool,
    bit_depth: int = 0,
    groups: Sequence[Sequence[Path]] | None = None,
    play: _Play | None = None,
) -> None:
    """One bad picture doesn't stop the others. Each of `groups` shares one colour map.

    With `play`, the pictures are the frames of one camera, and it enhances each in turn.
    """
    failed, depth, left_out = 0, _common_depth(list(jobs), bit_depth), list[list[str]]()
    leaders = {group[0]: group for group in groups or ()}
    order = [file for group in groups for file in group] if groups else list(jobs)
    for source in progress(order, unit="picture"):
        if source in leaders:
            _hold(enhancer, leaders[source], depth)
        try:
            pages = [_enhanced(enhancer, page, depth, compare, play) for page in read_pages(source)]
            left_out += filter(None, [write_pages(jobs[source], pages)])
        except FrameError as error:
            if len(jobs) == 1:
                raise
            log.warning("%s", error)
            failed += 1
    if left_out:
        what = ", ".join(dict.fromkeys(itertools.chain(*left_out)))
        log.warning("left out of %d of the pictures, which can't keep it: %s", len(left_out), what)
    if failed:
        raise CluieError(f"{failed} of {len(jobs)} pictures could not be enhanced; the others are written")
