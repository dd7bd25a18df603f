"""Which files are videos, and how one is written."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.io.video_files.writer import Original, Shape, VideoWriter

WRITABLE = (".mp4", ".mov", ".mkv", ".avi", ".webm")
READABLE = (*WRITABLE, ".m4v", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".h264", ".h265", ".hevc")

Write = Callable[[Pixels | AnyFrame, float], None]  # a frame, or BGR pixels, and its time in seconds


class OutgrownError(CluieError):
    """A frame is larger than the video, which has to be written again at `shape`."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(f"the frames grow to {shape[1]}x{shape[0]}")
        self.shape = shape


@contextlib.contextmanager
def writing_video(
    target: Path,
    rate: float,
    source: Original | None = None,
    record: str = "",
    shape: Shape | None = None,
    replace: bool = True,
) -> Iterator[Write]:
    """The first frame sets time zero, and the size unless `shape` does. The tracks and tags of `source` are copied."""
    if target.suffix.lower() not in WRITABLE:
        raise CluieError(f"can't write a video named {target.name}; end its name in one of {', '.join(WRITABLE)}")
    av = load_av()
    encoder: VideoWriter | None = None
    origin, shown = 0.0, -1 / rate

    def write(image: Pixels | AnyFrame, time: float) -> None:
        nonlocal encoder, origin, shown, shape
        frame = image if isinstance(image, Frame | Planes) else Frame(image, "bgr")
        if not encoder:
            origin = time
            shape = shape or frame.shape
            encoder = VideoWriter(draft, rate, frame, shape, time, source, record)
            cleanup.callback(encoder.close)
        elif time - origin < shown - 1:  # the recorder's clock stepped back
            origin = time - shown - 1 / rate
        if shape and (frame.shape[0] > shape[0] or frame.shape[1] > shape[1]):
            raise OutgrownError((max(frame.shape[0], shape[0]), max(frame.shape[1], shape[1])))
        shown = time - origin if time - origin > shown else shown + 1 / rate / (1 if time == origin else 2)
        encoder.write(frame, shown)

    with atomic.staged(target, replace) as draft, contextlib.ExitStack() as cleanup:
        try:
            yield write
            if not encoder:
                raise CluieError(f"there was no frame to write to {target}")
            encoder.finish()
        except av.FFmpegError as error:
            raise CluieError(f"can't write {target}: {error.strerror}") from error
