"""Reads and writes video files."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Picture
from cluie_ros.base.errors import CluieError, FrameError, UnavailableError
from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.io.video_files.opencv import OpenCvReader, OpenCvWriter
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.io.video_files.reader import AvReader
from cluie_ros.io.video_files.writer import AvWriter, Original

log = logging.getLogger(__name__)

WRITABLE = (".mp4", ".mov", ".mkv", ".avi", ".webm")
READABLE = (*WRITABLE, ".m4v", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".h264", ".h265", ".hevc")

Write = Callable[[Picture | AnyFrame, float], None]  # a frame, or BGR pixels, and its time in seconds


def _why_no_pyav() -> str:
    try:
        load_av()
    except UnavailableError as error:
        return str(error)
    return ""


class VideoReader:
    """For one pass through a file. `losses` and `notes` are whole once that has ended."""

    def __init__(self, path: Path, rate: float | None = None) -> None:
        """`rate` is for a stream that isn't `timed`."""
        reader = OpenCvReader(path) if _why_no_pyav() else AvReader(path, rate)
        self.timed, self.aspect = (reader.timed, reader.aspect) if isinstance(reader, AvReader) else (True, 1.0)
        self.rate, self.count, self.losses, self.notes = reader.rate, reader.count, reader.losses, reader.notes
        self._reader = reader

    @property
    def shortfall(self) -> str:
        return "; ".join(self.losses)

    def pictures(self, start: float = 0.0, end: float = math.inf) -> Iterator[tuple[float, AnyFrame | FrameError]]:
        """Times in seconds, and frames as the file stores them."""
        return self._reader.pictures(start, end)

    def frames(self, start: float = 0.0, end: float = math.inf) -> Iterator[tuple[float, Picture]]:
        """Times in seconds, and BGR frames."""
        for time, frame in self.pictures(start, end):
            if not isinstance(frame, FrameError):
                yield time, frame.packed().bgr()

    def close(self) -> None:
        self._reader.close()


@contextlib.contextmanager
def writing_video(target: Path, rate: float, sound: Path | Original | None = None) -> Iterator[Write]:
    """The first frame sets the size and time zero. `sound` is a video whose other tracks and tags are copied."""
    if target.suffix.lower() not in WRITABLE:
        raise CluieError(f"can't write a video named {target.name}; end its name in one of {', '.join(WRITABLE)}")
    source, no_pyav = Original(sound) if isinstance(sound, Path) else sound, _why_no_pyav()
    if no_pyav and target.suffix.lower() == ".webm":
        raise CluieError(f"writing .webm needs PyAV: {no_pyav}")
    encoder: AvWriter | OpenCvWriter | None = None
    origin, shown = 0.0, -1 / rate
    shapes: list[tuple[int, int]] = []

    def write(picture: Picture | AnyFrame, time: float) -> None:
        nonlocal encoder, origin, shown
        frame = picture if isinstance(picture, Frame | Planes) else Frame(picture, "bgr")
        if not encoder:
            origin = time
            encoder = (
                OpenCvWriter(draft, rate, frame, no_pyav) if no_pyav else AvWriter(draft, rate, frame, time, source)
            )
            cleanup.callback(encoder.close)
        elif time - origin < shown - 1:  # the recorder's clock stepped back
            origin = time - shown - 1 / rate
        if frame.shape not in shapes:
            shapes.append(frame.shape)
            if len(shapes) == 2:
                log.warning("the frames change size, and are scaled to the first one's %dx%d", *shapes[0][::-1])
        shown = time - origin if time - origin > shown else shown + 1 / rate / (1 if time == origin else 2)
        encoder.write(frame, shown)

    with atomic.staged(target) as draft, contextlib.ExitStack() as cleanup:
        yield write
        if not encoder:
            raise CluieError(f"there was no frame to write to {target}")
        encoder.finish()
