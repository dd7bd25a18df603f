"""Enhances pictures, each on its own."""

import logging
from pathlib import Path

from tqdm import tqdm

from cluie_ros.enhancer import Enhancer
from cluie_ros.errors import CluieError, FrameError
from cluie_ros.media.pictures import SUFFIXES, check_suffix, list_pictures, read_alpha, read_picture, write_picture
from cluie_ros.media.views import side_by_side
from cluie_ros.recordings import Window

log = logging.getLogger(__name__)


def plan(source: Path, target: Path, window: Window) -> dict[Path, Path]:
    """Each picture's output. A folder's subfolders are kept."""
    if source.is_file():
        jobs = {source: target / source.name if target.is_dir() else target}
        check_suffix(jobs[source])
    else:
        if target.is_file():
            raise CluieError(f"{target} is a file; a folder of pictures needs a folder, or a video, as its output")
        inside = source.resolve() in target.resolve().parents  # then what an earlier run left there is no input
        files = [
            f for f in list_pictures(source, recursive=True) if not (inside and target.resolve() in f.resolve().parents)
        ]
        files = [file for number, file in enumerate(files) if window.start <= number < window.end][:: window.stride]
        jobs = {file: target / file.relative_to(source) for file in files}
        if not jobs:
            raise CluieError(f"{source} holds no pictures to enhance ({', '.join(SUFFIXES)}), and no bag")
    inputs = {file.resolve() for file in jobs}
    for output in jobs.values():
        if output.resolve() in inputs:
            raise CluieError(f"writing {output} would overwrite an input; choose another output")
    return jobs


def enhance_stills(enhancer: Enhancer, jobs: dict[Path, Path], compare: bool) -> None:
    """One bad picture doesn't stop the others."""
    failed = 0
    for source, target in tqdm(jobs.items(), unit="picture", disable=len(jobs) == 1):
        try:
            raw = read_picture(source)
            enhanced = enhancer.enhance(raw)
            write_picture(target, side_by_side(raw, enhanced) if compare else enhanced, read_alpha(source))
        except FrameError as error:
            if len(jobs) == 1:
                raise
            log.warning("%s", error)
            failed += 1
    if failed:
        raise CluieError(f"{failed} of {len(jobs)} pictures could not be enhanced; the others are written")
