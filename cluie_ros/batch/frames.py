"""Takes enhanced stills from one camera of a recording."""

import dataclasses
import datetime
from pathlib import Path

from cluie_ros.base.console.progress import progress
from cluie_ros.io.picture_files.stills import write_still
from cluie_ros.io.picture_files.views import side_by_side
from cluie_ros.io.recordings import Playback, Recording, Sample
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.stream.replay import Replay

_DATES = 1e9, 4e9  # seconds since 1970 between which a stamp is a date, and not a time since a start


def _name(recording: Recording, sample: Sample) -> str:
    """A video's frames go by their place in it, and a bag's by their stamps, as its poses do."""
    if isinstance(recording, VideoRecording):
        minutes, milliseconds = divmod(round(1000 * sample.time), 60_000)
        return f"{recording.path.stem}_{minutes // 60:02}-{minutes % 60:02}-{milliseconds / 1000:06.3f}"
    own = sample.header.nanoseconds if not sample.carried else 0
    return "{:010}.{:09}".format(*divmod(own or round(1e9 * sample.stamp), 10**9))


def enhance_to_pictures(
    recording: Recording, track: str, playback: Playback, replay: Replay, folder: Path, suffix: str, compare: bool
) -> None:
    stride, names = playback.window.stride, dict[str, int]()
    if replay.cleans:  # which needs the frames between those that are kept
        playback.window = dataclasses.replace(playback.window, stride=1)
    for sample in progress(recording.samples(track, playback), track, recording.expected(track, playback.window)):
        enhanced = replay.play(sample, packed=True).packed()
        if sample.number % stride:
            playback.frames -= 1
            continue
        name = _name(recording, sample)
        names[name] = count = names.get(name, 0) + 1  # a clock that steps back gives a stamp twice
        dated = _DATES[0] < sample.stamp < _DATES[1]
        when = datetime.datetime.fromtimestamp(sample.stamp, datetime.timezone.utc) if dated else None
        shown = side_by_side(sample.frame.packed().rgb(), enhanced.rgb()) if compare else enhanced.rgb()
        write_still(folder / f"{name}{f'-{count}' * (count > 1)}.{suffix}", shown, when, recording.aspect)
    if not playback.frames:
        raise recording.nothing_read(track, playback)
