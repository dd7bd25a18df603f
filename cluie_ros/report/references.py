"""Finds each frame's reference, in a topic or in a folder."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cluie_ros.base.arrays import Picture
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.io.messages import VideoPacket
from cluie_ros.io.picture_files.pictures import list_pictures, read_picture
from cluie_ros.io.recordings import Playback, Recording, Sample, Window
from cluie_ros.io.recordings.files import FolderRecording, VideoRecording

STAMP_TOLERANCE = 0.005  # seconds
MARGIN = 1.0  # seconds by which a reference may be recorded before or after its frame

Lookup = Callable[[Sample], Picture | None]


def reference_topic(recording: Recording, name: str) -> str | None:
    """The topic that `name` means, or None if it is a folder."""
    if Path(name).is_dir():
        return None
    if isinstance(recording, FolderRecording | VideoRecording):
        raise CluieError(f"the reference {name} is not a folder")
    return recording.tracks([name])[0]


def open_references(recording: Recording, name: str, window: Window, track: str, unreadable: list[str]) -> Lookup:
    """A folder's images go with a folder's by name, and else with `track`'s frames in order, from its very first."""
    if topic := reference_topic(recording, name):
        return _by_stamp(recording, topic, window)
    by_name = isinstance(recording, FolderRecording)
    files = list_pictures(Path(name), recursive=by_name)
    if not files:
        raise CluieError(f"the reference folder {name} holds no pictures")
    named = {file.relative_to(name).with_suffix(""): file for file in files}
    timed = {} if by_name else _in_order(recording, track, files)

    def find(sample: Sample) -> Picture | None:
        if by_name:
            file = named.get(Path(sample.header.frame_id).with_suffix(""))
        else:
            file = timed.get(_key(sample.time, sample.header.seconds))
        try:
            return read_picture(file) if file else None
        except FrameError as error:
            unreadable.append(str(error))
            return None

    return find


def _key(time: float, stamp: float) -> tuple[float, float]:
    return round(time, 4), round(stamp, 4)


def _in_order(recording: Recording, track: str, files: list[Path]) -> dict[tuple[float, float], Path]:
    """Where frames were lost, the number of files tells whether they have references too."""
    keys, reordered = [], False
    for time, message in recording.messages(track, Window()):
        keys.append(_key(time, math.nan if isinstance(message, FrameError) else message.header.seconds))
        reordered |= isinstance(message, VideoPacket)
    times, stamps = np.array(keys).reshape(-1, 2).T
    clock = stamps if len(np.unique(stamps[np.isfinite(stamps)])) == len(stamps) else times
    order = np.argsort(clock, kind="stable") if reordered else np.arange(len(keys))
    gaps = np.diff(clock[order])
    interval = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1.0
    lost_at_start = round(clock[0] / interval) if keys and isinstance(recording, VideoRecording) else 0
    slots = np.cumsum([lost_at_start, *np.maximum(1, np.rint(gaps / interval))]).astype(int)[: len(keys)]
    places = np.arange(len(keys))
    if len(files) != len(keys) and (slots != places).any():
        if len(files) > slots[-1]:
            places = slots
        else:
            places = places[slots == places]
            recording.notes.append(
                f"There are {len(files)} references for {len(keys)} frames, or {slots[-1] + 1} with those that were "
                "lost, so none after the first loss can be paired."
            )
    return {keys[index]: files[place] for index, place in zip(order, places, strict=False) if place < len(files)}


def _by_stamp(recording: Recording, topic: str, window: Window) -> Lookup:
    wider = Window(max(0.0, window.start - MARGIN), window.duration + 2 * MARGIN)
    references = recording.samples(topic, Playback(wider))
    current = next(references, None)

    def find(sample: Sample) -> Picture | None:
        nonlocal current
        while current and (current.stamp < sample.stamp - STAMP_TOLERANCE or current.time < sample.time - MARGIN):
            current = next(references, None)
        return (
            current.frame.packed().rgb() if current and abs(current.stamp - sample.stamp) <= STAMP_TOLERANCE else None
        )

    return find
