"""What every kind of recording offers."""

import abc
import contextlib
import math
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.wording import counted
from cluie_ros.io.messages import Decoded, Decoder, FrameMeta, Header, Message, VideoPacket
from cluie_ros.io.messages.samples import filled_bits
from cluie_ros.io.telemetry import Series

MAX_FAULT_KINDS = 20

Timed = tuple[float, Message | FrameError]  # seconds from the beginning, and an error where nothing could be made out


@dataclass(frozen=True)
class Window:
    start: float = 0.0  # seconds from the recording's beginning
    duration: float = math.inf
    stride: int = 1  # every so many frames

    @property
    def end(self) -> float:
        return self.start + self.duration


class Sample(NamedTuple):
    time: float  # seconds from the recording's beginning
    meta: FrameMeta
    frame: AnyFrame  # a Frame, unless the playback is planar
    number: int  # counted from the window's first frame
    carried: float | None = None  # where the camera's stamp is stuck: that stamp, moved on by the recorder's clock

    @property
    def header(self) -> Header:
        return self.meta.header

    @property
    def stamp(self) -> float:
        """The camera's own time, or the recorder's where the camera gives none."""
        return self.carried or self.header.seconds or self.time


RangeOf = Callable[[Sample], float | Array | None]


class Playback:
    """Decodes one track's messages as the node does, keeping those in the window and counting the bad."""

    def __init__(
        self, window: Window, bit_depth: int = 0, planar: bool = False, range_of: RangeOf | None = None
    ) -> None:
        self.frames = 0
        self._range_of = range_of
        self.faults: Counter[str] = Counter()  # by cause
        self.window, self.bit_depth, self._decoder = window, bit_depth, Decoder(bit_depth, planar)
        self._examples: dict[str, str] = {}
        self._seen = 0
        self._stamp, self._stamped_at = -1, 0.0  # the camera's latest, and the time at which it first came
        self.messages = 0  # in the window

    def feed(self, time: float, message: Message | FrameError) -> list[Sample]:
        """`message` is a FrameError where the recording itself couldn't make it out."""
        self.messages += time >= self.window.start
        try:
            if isinstance(message, FrameError):
                raise message
            # A video's frame may come out with a later packet, and so its time goes with it.
            return self._samples(self._decoder.decode(message, FrameMeta(message.header, arrived_at=time)))
        except FrameError as error:
            if time >= self.window.start:
                self._seen += 1  # so that later frames keep their numbers
                self._count(error)
            return []

    def finish(self) -> list[Sample]:
        return self._samples(self._decoder.flush())

    def _samples(self, decoded: list[Decoded]) -> list[Sample]:
        samples = []
        for meta, frame in decoded:
            header, time = meta.header, meta.arrived_at
            stuck = header.nanoseconds == self._stamp
            if not stuck:
                self._stamp, self._stamped_at = header.nanoseconds, time
            if time < self.window.start:
                continue
            carried = header.seconds + time - self._stamped_at if stuck and header.nanoseconds else None
            self._seen += 1
            if (self._seen - 1) % self.window.stride == 0:
                try:
                    samples.append(Sample(time, meta, frame(), self._seen - 1, carried))
                except FrameError as error:
                    self._count(error)
        if self._range_of:
            samples = [each._replace(meta=replace(each.meta, range=self._range_of(each))) for each in samples]
        self.frames += len(samples)
        return samples

    def _count(self, error: FrameError) -> None:
        kind = re.sub(r"\d+", "", str(error)) if len(self._examples) < MAX_FAULT_KINDS else ""
        self.faults[self._examples.setdefault(kind, str(error) if kind else "other causes")] += 1

    def complaints(self) -> list[str]:
        return [f"{counted(count, 'bad frame')} skipped: {cause}" for cause, count in self.faults.items()]


class Recording(abc.ABC):
    stills = False  # whether its images have nothing to do with each other
    timed = True  # whether its frames have times of their own
    aspect = 1.0  # a pixel's width over its height, where a file states it
    one_image = False  # whether a stereo pair would be side by side in each frame

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self.advice: list[str] = []  # for whoever typed the command, and not for a report's reader
        self.losses: list[str] = []  # why it holds less than it should

    @abc.abstractmethod
    def tracks(self, wanted: list[str] | None = None) -> list[str]:
        """The cameras to work on: those asked for, or all."""

    @abc.abstractmethod
    def extent(self, track: str) -> tuple[int, float]:
        """The frames promised, and the seconds that they span."""

    @abc.abstractmethod
    def messages(self, track: str, window: Window) -> Iterator[Timed]:
        """Up to the window's end; video packets start early enough to include a key frame."""

    @abc.abstractmethod
    def taken_at(self, sample: Sample) -> datetime | None:
        """By the camera's clock."""

    @abc.abstractmethod
    def dates(self) -> list[tuple[datetime, datetime]]:
        """The stretches of that clock that it covers."""

    def bounds(self) -> tuple[float, float] | None:
        """When the whole recording starts and ends, where it holds more than its cameras."""
        return None

    def topics(self) -> dict[str, str]:
        """A bag's, each with its type."""
        return {}

    def telemetry(self) -> list[Series]:
        """That it holds itself."""
        return []

    def empty_tracks(self) -> list[str]:
        """The cameras that it should hold, and has no frame of."""
        return []

    def close(self) -> None:  # noqa: B027 - only a bag holds anything
        """Removes its temporary files."""

    def expected(self, track: str, window: Window) -> int | None:
        """About how many samples there will be."""
        count, seconds = self.extent(track)
        share = max(0, min(window.end, seconds) - window.start) / seconds if seconds else 1
        return math.ceil(count * share / window.stride) or None

    def rate(self, track: str) -> float:
        count, seconds = self.extent(track)
        return count / seconds if count > 1 and seconds else 30.0

    def samples(self, track: str, playback: Playback) -> Generator[Sample, None, None]:
        for time, message in self.messages(track, playback.window):
            yield from playback.feed(time, message)
        yield from playback.finish()

    def bit_depth(self, track: str) -> int:
        """The bits that a track of 16-bit frames fills, judged by all of them. 0 for any other track."""
        decoder = Decoder()
        for _, message in self.messages(track, Window()):
            if isinstance(message, FrameError):
                continue
            if isinstance(message, VideoPacket):
                break
            with contextlib.suppress(FrameError):
                decoder.decode(message)[0].frame()
                if not decoder.depth.guess:
                    break
        return filled_bits(decoder.depth.used) if decoder.depth.guess else 0

    def nothing_read(self, track: str, playback: Playback) -> CluieError:
        reasons = [*playback.complaints(), *self.losses]
        if playback.messages and not reasons:
            reasons = [f"none of its {playback.messages} packets could be decoded: no key frame or parameter set came"]
        elif playback.window.start and not playback.messages:
            reasons.append(f"it lasts {self.extent(track)[1]:.1f} s, so check --start")
        reasons = reasons or ["it holds no image"]
        return CluieError(f"no frame could be read from {track}; {'; '.join(reasons)}")
