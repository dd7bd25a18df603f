"""Finds each frame's reference, in a topic or in a folder."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.by_stamp import ByStamp
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.io.image_files.depths import common_bit_depth, read_rgb
from cluie_ros.io.image_files.images import list_images
from cluie_ros.io.messages import VideoPacket
from cluie_ros.io.recordings import Playback, Recording, Sample, Window
from cluie_ros.io.recordings.files import FolderRecording, VideoRecording
from cluie_ros.report.losses import Gaps

STAMP_TOLERANCE = 0.005  # seconds
MARGIN = 1.0  # seconds by which a reference may be recorded before or after its frame
_STAMP = re.compile(r"(?<!\d)(\d{10})[._]?(\d{3,9})$")  # seconds since 1970, with or without a point
_PLACE_IN_VIDEO = re.compile(r"_(\d\d)-(\d\d)-(\d\d\.\d{3})$")  # as --pictures names stills

Lookup = Callable[[Sample], Pixels | None]


def reference_topic(recording: Recording, name: str) -> str | None:
    """The topic that `name` means, or None if it is a folder."""
    if Path(name).is_dir():
        return None
    if isinstance(recording, FolderRecording | VideoRecording):
        raise CluieError(f"the reference {name} is not a folder")
    return recording.tracks([name])[0]


def open_references(recording: Recording, name: str, window: Window, track: str, unreadable: list[str]) -> Lookup:
    """A folder's images go by name or by the time in their names. Order counts only where nothing can have slipped."""
    if topic := reference_topic(recording, name):
        return _by_stamp(recording, topic, window)
    is_folder = isinstance(recording, FolderRecording)
    if not (files := list_images(Path(name), recursive=is_folder)):
        raise CluieError(f"the reference folder {name} holds no images")
    file_of = (
        _by_name(Path(name), files) if is_folder else _by_time(recording, files) or _in_order(recording, track, files)
    )
    bit_depth = common_bit_depth(files)

    def find(sample: Sample) -> Pixels | None:
        try:
            return read_rgb(file, bit_depth) if (file := file_of(sample)) else None
        except FrameError as error:
            unreadable.append(str(error))
            return None

    return find


FileOf = Callable[[Sample], Path | None]


def _by_name(folder: Path, files: list[Path]) -> FileOf:
    named = {file.relative_to(folder).with_suffix(""): file for file in files}
    return lambda sample: named.get(Path(sample.header.frame_id).with_suffix(""))


def _by_time(recording: Recording, files: list[Path]) -> FileOf | None:
    """None unless every name holds a time."""
    timed, is_video = ByStamp[Path](), isinstance(recording, VideoRecording)
    for file in files:
        if not (found := (_PLACE_IN_VIDEO if is_video else _STAMP).search(file.stem)):
            return None
        timed.add(
            3600 * int(found[1]) + 60 * int(found[2]) + float(found[3])
            if is_video
            else float(f"{found[1]}.{found[2]}"),
            file,
        )
    return lambda sample: timed.at(sample.time if is_video else sample.stamp, STAMP_TOLERANCE)


def _key(time: float, stamp: float) -> tuple[float, float]:
    return round(time, 4), round(stamp, 4)


def _in_order(recording: Recording, track: str, files: list[Path]) -> FileOf:
    keys, reordered, gaps = [], False, Gaps()
    for time, message in recording.messages(track, Window()):
        keys.append(_key(time, math.nan if isinstance(message, FrameError) else message.header.seconds))
        reordered |= isinstance(message, VideoPacket)
    times, stamps = np.array(keys).reshape(-1, 2).T
    are_stamped = len(np.unique(stamps[np.isfinite(stamps)])) == len(stamps)
    for time in np.sort(stamps if are_stamped else times):
        gaps.add(time)
    if recording.losses or gaps.missing():
        cause = "frames of the recording are lost"
    elif len(files) != len(keys):
        cause = f"there are {len(files)} references for {len(keys)} frames"
    else:
        order = np.argsort(stamps if are_stamped else times, kind="stable") if reordered else range(len(keys))
        paired = {keys[index]: file for index, file in zip(order, files, strict=True)}
        return lambda sample: paired.get(_key(sample.time, sample.header.seconds))
    recording.notes.append(
        f"There is no PSNR or SSIM: {cause}, so they can't be paired in order. "
        "Name each reference by its frame's time, as `cluie enhance --pictures` does."
    )
    return lambda sample: None


def _by_stamp(recording: Recording, topic: str, window: Window) -> Lookup:
    wider = Window(max(0.0, window.start - MARGIN), window.duration + 2 * MARGIN)
    references = recording.samples(topic, Playback(wider, recording.bit_depth(topic)))
    current = next(references, None)

    def find(sample: Sample) -> Pixels | None:
        nonlocal current
        while current and (current.stamp < sample.stamp - STAMP_TOLERANCE or current.time < sample.time - MARGIN):
            current = next(references, None)
        return (
            current.frame.packed().rgb() if current and abs(current.stamp - sample.stamp) <= STAMP_TOLERANCE else None
        )

    return find
