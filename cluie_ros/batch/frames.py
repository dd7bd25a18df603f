"""Takes enhanced stills from one camera of a recording."""

import dataclasses
import datetime
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from cluie_ros.base.console.progress import progress
from cluie_ros.io.messages import Header
from cluie_ros.io.picture_files.stills import write_still
from cluie_ros.io.picture_files.views import side_by_side
from cluie_ros.io.recordings import Playback, Recording, Sample
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.stream.replay import Replay


def _stem(recording: Recording, sample: Sample) -> str:
    """A video's frames go by their place in it, and a bag's by their stamps, as its poses do."""
    if isinstance(recording, VideoRecording):
        minutes, milliseconds = divmod(round(1000 * sample.time), 60_000)
        return f"{recording.path.stem}_{minutes // 60:02}-{minutes % 60:02}-{milliseconds / 1000:06.3f}"
    own = 0 if sample.carried else sample.header.nanoseconds
    return "{:010}.{:09}".format(*divmod(own or round(1e9 * sample.stamp), 10**9))


def _taken_at(recording: Recording, sample: Sample) -> datetime.datetime | None:
    if isinstance(recording, VideoRecording):
        return recording.created and recording.created + datetime.timedelta(seconds=sample.time)
    is_date = Header.at(sample.stamp).is_date
    return datetime.datetime.fromtimestamp(sample.stamp, datetime.timezone.utc) if is_date else None


def named_samples(
    recording: Recording, track: str, playback: Playback, stride: int, suffix: str
) -> Iterator[tuple[Sample, str | None]]:
    """With its file's name, for each that is kept."""
    counts: Counter[str] = Counter()
    for sample in progress(recording.samples(track, playback), track, recording.expected(track, playback.window)):
        if sample.number % stride:
            yield sample, None
            continue
        stem = _stem(recording, sample)
        counts[stem] += 1  # a clock that steps back gives a stamp twice
        yield sample, f"{stem}.{suffix}" if counts[stem] == 1 else f"{stem}-{counts[stem]}.{suffix}"


def enhance_to_pictures(
    recording: Recording,
    track: str,
    playback: Playback,
    replay: Replay,
    folder: Path,
    suffix: str,
    compare: bool,
    record: str,
    is_finished: Callable[[Path], bool],
) -> Counter[str]:
    """Gives the number of stills that were `written`, and `skipped` as finished."""
    stride, counts = playback.window.stride, Counter[str]()
    # Every frame goes through the stages, so that a still is the same at any stride.
    playback.window = dataclasses.replace(playback.window, stride=1)
    for sample, name in named_samples(recording, track, playback, stride, suffix):
        result = replay.result(sample)
        if name is None:
            playback.frames -= 1
        elif is_finished(folder / name):
            counts["skipped"] += 1
        else:
            enhanced = replay.shown(result, packed=True).packed().rgb()
            shown = side_by_side(sample.frame.packed().rgb(), enhanced) if compare else enhanced
            write_still(folder / name, shown, record, _taken_at(recording, sample), recording.aspect)
            counts["written"] += 1
    if not playback.frames:
        raise recording.nothing_read(track, playback)
    return counts
