"""Finds each frame's reference, in a topic or in a folder."""

from collections.abc import Callable
from pathlib import Path

from cluie_ros.base.arrays import Picture
from cluie_ros.base.errors import CluieError, FrameError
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


def open_references(
    recording: Recording, name: str, window: Window, track: str = "", unreadable: list[str] | None = None
) -> Lookup:
    """A folder's pictures go with a folder's by name, and else with `track`'s frames in order, from its very first."""
    if topic := reference_topic(recording, name):
        return _by_stamp(recording, topic, window)
    by_name = isinstance(recording, FolderRecording)
    files = list_pictures(Path(name), recursive=by_name)
    if not files:
        raise CluieError(f"the reference folder {name} holds no pictures")
    before = (
        recording.messages(track or recording.tracks()[0], Window(0, window.start))
        if window.start and not by_name
        else ()
    )
    skipped = sum(time < window.start for time, _ in before)
    keyed: dict[str | int, Path] = {
        file.relative_to(name).with_suffix("").as_posix() if by_name else place - skipped: file
        for place, file in enumerate(files)
    }

    def find(sample: Sample) -> Picture | None:
        file = keyed.get(Path(sample.header.frame_id).with_suffix("").as_posix() if by_name else sample.number)
        try:
            return read_picture(file) if file else None
        except FrameError as error:
            if unreadable is not None:
                unreadable.append(str(error))
            return None

    return find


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
