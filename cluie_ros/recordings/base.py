"""What every kind of recording offers."""

import abc
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from cluie_ros.encodings import Decoded, Decoder, Header, header_of
from cluie_ros.encodings.video import REORDER_LIMIT
from cluie_ros.errors import CluieError, FrameError
from cluie_ros.frame import Frame

MAX_FAULT_KINDS = 20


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
    header: Header
    frame: Frame
    number: int  # counted from the window's first frame

    @property
    def stamp(self) -> float:
        """The camera's own time, or the recorder's where the camera gives none."""
        return self.header.seconds or self.time


def as_message(frame: Frame, seconds: float, name: str = "") -> Any:
    """An object with the fields of a sensor_msgs/Image."""
    height, width, _ = frame.pixels.shape
    whole, part = divmod(round(seconds * 1e9), 10**9)
    header = SimpleNamespace(stamp=SimpleNamespace(sec=whole, nanosec=part), frame_id=name)
    shape = {"height": height, "width": width, "step": 3 * width}
    return SimpleNamespace(
        header=header, encoding=f"{frame.order}8", is_bigendian=0, data=frame.pixels.reshape(-1), **shape
    )


class Playback:
    """Decodes one track's messages as the node does, keeping those in the window and counting the bad."""

    def __init__(self, window: Window, bit_depth: int = 0) -> None:
        self.frames = 0
        self.faults: Counter[str] = Counter()  # by cause
        self.window, self._decoder = window, Decoder(bit_depth)
        self._examples: dict[str, str] = {}
        self._times: dict[int, tuple[Header, float]] = {}
        self._seen = 0

    def feed(self, time: float, message: Any) -> list[Sample]:
        """`message` is a FrameError where the recording itself couldn't make it out."""
        try:
            if isinstance(message, FrameError):
                raise message
            header = header_of(message)
            self._times[id(header)] = header, time  # a video frame may come out with a later packet
            if len(self._times) > 2 * REORDER_LIMIT:
                del self._times[next(iter(self._times))]
            return self._samples(self._decoder.decode(message, header))
        except FrameError as error:
            if time >= self.window.start:
                self._count(error)
            return []

    def finish(self) -> list[Sample]:
        return self._samples(self._decoder.flush())

    def _samples(self, decoded: list[Decoded]) -> list[Sample]:
        samples = []
        for header, frame in decoded:
            _, time = self._times.pop(id(header))
            if time < self.window.start:
                continue
            self._seen += 1
            if (self._seen - 1) % self.window.stride == 0:
                try:
                    samples.append(Sample(time, header, frame(), self._seen - 1))
                except FrameError as error:
                    self._count(error)
        self.frames += len(samples)
        return samples

    def _count(self, error: FrameError) -> None:
        kind = re.sub(r"\d+", "", str(error)) if len(self._examples) < MAX_FAULT_KINDS else ""
        self.faults[self._examples.setdefault(kind, str(error) if kind else "other causes")] += 1

    def complaints(self) -> list[str]:
        return [f"{count} bad frame{'s' * (count > 1)} skipped: {cause}" for cause, count in self.faults.items()]


class Recording(abc.ABC):
    stills = False  # whether its pictures have nothing to do with each other

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self.losses: list[str] = []  # why it holds less than it should

    @abc.abstractmethod
    def tracks(self, wanted: list[str] | None = None) -> list[str]:
        """The cameras to work on: those asked for, or all."""

    @abc.abstractmethod
    def extent(self, track: str) -> tuple[int, float]:
        """The frames promised, and the seconds that they span."""

    @abc.abstractmethod
    def messages(self, track: str, window: Window) -> Iterator[tuple[float, Any]]:
        """Up to the window's end; video packets start early enough to include a key frame."""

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

    def samples(self, track: str, playback: Playback) -> Iterator[Sample]:
        for time, message in self.messages(track, playback.window):
            yield from playback.feed(time, message)
        yield from playback.finish()

    def nothing_read(self, track: str, playback: Playback) -> CluieError:
        reasons = [*playback.complaints(), *self.losses] or [
            f"it lasts {self.extent(track)[1]:.1f} s, so check --start"
        ]
        return CluieError(f"no frame could be read from {track}; {'; '.join(reasons)}")
