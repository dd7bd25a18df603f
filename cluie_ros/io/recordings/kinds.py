"""Tells what a path holds."""

import logging
from pathlib import Path
from typing import Literal

from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import is_enhanced, name_source
from cluie_ros.io.bags.files import BAG_SUFFIXES, METADATA, bag_files
from cluie_ros.io.dive_folder import is_bag_folder
from cluie_ros.io.image_files import images
from cluie_ros.io.recordings.base import Recording
from cluie_ros.io.recordings.files import FolderRecording, VideoRecording
from cluie_ros.io.video_files import videos

log = logging.getLogger(__name__)


def kind_of(path: Path) -> Literal["bag", "folder", "image", "video"]:
    if not path.exists():
        raise CluieError(
            f"{path} is a link that leads nowhere, or in a loop" if path.is_symlink() else f"{path} does not exist"
        )
    if path.is_dir():
        return "bag" if is_bag_folder(path) else "folder"
    if bag_files(path) or path.name == METADATA:
        return "bag"
    if path.suffix.lower() in images.SUFFIXES:
        return "image"
    if path.suffix.lower() in videos.READABLE:
        return "video"
    known = ", ".join([*images.SUFFIXES, *videos.READABLE, *BAG_SUFFIXES])
    raise CluieError(f"can't tell what {path} is; expected a folder, or a name that ends in one of {known}")


def name_input(path: Path) -> str:
    """For the record of what made an output."""
    files = images.list_images(path, recursive=True) if path.is_dir() else []
    return name_source(path, bag_files(path) or [file for file in files if not is_enhanced(file)])


def open_recording(path: Path, rate: float | None = None, stereo: bool = False, srgb: bool = False) -> Recording:
    """`rate` makes a folder's images the frames of one camera, and times a bare stream. `srgb` converts HDR video."""
    recording: Recording
    if (kind := kind_of(path)) == "bag":
        from cluie_ros.io.recordings.bag import BagRecording

        recording = BagRecording(path)
    else:
        recording = VideoRecording(path, rate, srgb) if kind == "video" else FolderRecording(path, rate, stereo)
    if rate and recording.timed:
        log.warning("--fps is not used, since the frames of %s have times of their own", path.name)
    return recording
