"""Takes enhanced stills from one camera of a recording."""

import dataclasses
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame, Frame
from cluie_ros.batch.placing import StillsTable
from cluie_ros.batch.plan import EnhanceRequest, Stretch
from cluie_ros.batch.resume import Outputs, is_finished
from cluie_ros.io.image_files.stills import write_still
from cluie_ros.io.image_files.views import side_by_side
from cluie_ros.io.messages import Header
from cluie_ros.io.recordings import Playback, Recording, Sample
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.io.telemetry import Reading, Telemetry
from cluie_ros.stream.replay import Replay

log = logging.getLogger(__name__)


def _stem(recording: Recording, sample: Sample) -> str:
    """A video's frames go by their place in it, and a bag's by their stamps, as its poses do."""
    if isinstance(recording, VideoRecording):
        minutes, milliseconds = divmod(round(1000 * sample.time), 60_000)
        return f"{recording.path.stem}_{minutes // 60:02}-{minutes % 60:02}-{milliseconds / 1000:06.3f}"
    own = 0 if sample.carried else sample.header.nanoseconds
    return "{:010}.{:09}".format(*divmod(own or round(1e9 * sample.stamp), 10**9))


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


def sharpness(frame: AnyFrame) -> float:
    """Of fine detail against the brightness. The frame is halved first, so that noise doesn't pass for it."""
    half = cv2.pyrDown(cv2.extractChannel(frame.pixels, 1) if isinstance(frame, Frame) else frame.planes[0])
    return float(cv2.meanStdDev(cv2.Laplacian(half, cv2.CV_32F))[1][0, 0] / (cv2.mean(half)[0] + 1))


class _Stretches:
    """Numbers them. One of track ends so far from where it began, so that a jittering fix adds nothing."""

    def __init__(self, every: Stretch, start: float, reading_of: Callable[[Sample], Reading]) -> None:
        self.unlocated = 0  # frames
        self._every, self._start, self._reading_of = every, start, reading_of
        self._origin: Reading | None = None
        self._number = 0

    def of(self, sample: Sample) -> int | None:
        if self._every.unit == "s":
            return math.floor((sample.time - self._start) / self._every.length + 1e-6)
        reading = self._reading_of(sample)
        if (moved := reading.metres_from(self._origin or reading)) is None:
            self.unlocated += 1
            return None
        if not self._origin or moved >= self._every.length - 1e-6:
            self._origin, self._number = reading, self._number + 1
        return self._number


@dataclass
class StillTaker:
    """`table` is given the place of each still, if there is telemetry."""

    request: EnhanceRequest
    recording: Recording
    telemetry: Telemetry
    record: str
    outputs: Outputs
    table: StillsTable
    counts: Counter[str] = dataclasses.field(default_factory=Counter)  # `written`, and `skipped` as finished
    taken: set[Path] = dataclasses.field(default_factory=set)

    def _reading(self, sample: Sample) -> Reading:
        return self.telemetry.at(self.recording.taken_at(sample))

    def take(self, track: str, playback: Playback, replay: Replay, folder: Path) -> None:
        every, stride = self.request.every, playback.window.stride
        if every and every.unit == "m" and not {"position", "track"} & self.telemetry.chosen.keys():
            raise CluieError(f"--every {every.length:g}m needs the vehicle's track; give --telemetry, or seconds")
        stretches = every and _Stretches(every, playback.window.start, self._reading)
        # Every frame goes through the stages, so that a still is the same however it is chosen.
        playback.window = dataclasses.replace(playback.window, stride=1)
        best: tuple[float, Path, Sample, Pixels | None] | None = None
        current, before = None, len(self.taken)
        for sample, name in named_samples(self.recording, track, playback, stride, str(self.request.pictures)):
            result = replay.result(sample)
            if name is None or (stretch := stretches.of(sample) if stretches else sample.number) is None:
                continue
            if best and stretch != current:
                self._write(*best[1:])
                best = None
            current, score = stretch, sharpness(sample.frame) if stretches else 0.0
            if not best or score > best[0]:
                is_done = not self.outputs.overwrite and is_finished(folder / name, self.record)
                best = score, folder / name, sample, None if is_done else replay.shown(result, True).packed().rgb()
        if best:
            self._write(*best[1:])
        if not playback.frames:
            raise self.recording.nothing_read(track, playback)
        playback.frames = len(self.taken) - before
        if stretches and stretches.unlocated:
            log.warning("%d frames gave no still, as the telemetry has no track for them", stretches.unlocated)

    def _write(self, file: Path, sample: Sample, enhanced: Pixels | None) -> None:
        when, reading = self.recording.taken_at(sample), self._reading(sample)
        date = when if when and Header.at(max(when.timestamp(), 0)).is_date else None
        if enhanced is not None:
            shown = side_by_side(sample.frame.packed().rgb(), enhanced) if self.request.side_by_side else enhanced
            write_still(file, shown, self.record, date, self.recording.aspect, reading, self.outputs.may_replace(file))
        self.counts["skipped" if enhanced is None else "written"] += 1
        self.taken.add(file)
        if self.telemetry.chosen:
            self.table.add(file, date, reading)
