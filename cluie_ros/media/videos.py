"""Reads and writes video files."""

import contextlib
import importlib.util
import logging
import math
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cluie_ros import atomic
from cluie_ros.arrays import Array, Picture
from cluie_ros.errors import CluieError
from cluie_ros.limits import check_frame_size
from cluie_ros.pixels import resize_area

log = logging.getLogger(__name__)

WRITABLE = (".mp4", ".mov", ".mkv", ".avi")
READABLE = (*WRITABLE, ".m4v", ".webm", ".ts", ".mts", ".mpg", ".mpeg", ".wmv", ".h264")
COUNT_SLACK = 0.02  # some containers only estimate their number of frames
TICKS = 90_000  # a second

Write = Callable[[Picture, float], None]  # a BGR frame and its time in seconds


class VideoReader:
    def __init__(self, path: Path) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self.shortfall = ""
        self._name = path.name
        self._capture = cv2.VideoCapture(os.fsencode(path.resolve()).decode(errors="replace"), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise CluieError(f"can't read the video {path}: it is damaged, cut short, or in a codec that OpenCV lacks")
        check_frame_size(
            *(int(self._capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        )
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate <= 1000 else 30.0
        self.count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))

    def frames(self, start: float = 0.0, end: float = math.inf) -> Iterator[tuple[float, Picture]]:
        """Times in seconds, and BGR frames."""
        read, time = 0, -1 / self.rate
        while self._capture.grab():
            read += 1
            stated = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time = stated if stated > time else time + 1 / self.rate
            if time >= end - 1e-6:
                return
            if time >= start - 1e-6:
                frame: Array = self._capture.retrieve()[1]
                yield max(time, start), frame
        if max(read, time * self.rate + 1) < self.count - max(1, COUNT_SLACK * self.count):
            self.shortfall = f"{self._name} promises {self.count} frames, and gave {read}"

    def close(self) -> None:
        self._capture.release()


class _PyAvEncoder:
    """H.264, with each frame at its own time."""

    def __init__(self, path: Path, rate: float, size: tuple[int, int], sound: Path | None) -> None:
        import av

        self._av: Any = av
        self._output = self._av.open(str(path.resolve()), "w")
        codec = "libx264" if "libx264" in av.codecs_available else "mpeg4"
        options = {"preset": "veryfast", "crf": "18"} if codec == "libx264" else {"qmax": "3"}
        stream: Any = self._output.add_stream(codec, Fraction(rate).limit_denominator(1001), options)
        self._stream = stream
        self._stream.width, self._stream.height = size
        self._stream.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        self._stream.codec_context.colorspace = 6  # BT.601, which the conversion from BGR uses; players guess 709
        if codec == "libx264" and path.suffix.lower() != ".avi":
            self._stream.codec_context.time_base = Fraction(1, TICKS)
        self._tick = self._stream.codec_context.time_base or 1 / Fraction(rate).limit_denominator(1001)
        self._last = -1
        self._source: Any = av.open(str(sound.resolve())) if sound else None
        self._sound: Any = None
        if self._source and self._source.streams.audio:
            try:
                self._sound = self._output.add_stream_from_template(self._source.streams.audio[0])
            except ValueError:
                log.warning("the sound doesn't fit a %s file, and is left out; .mkv takes any", path.suffix)

    def write(self, bgr: Picture, time: float) -> None:
        frame = self._av.VideoFrame.from_ndarray(np.ascontiguousarray(bgr), "bgr24")
        self._last = max(self._last + 1, round(time / self._tick))
        frame.pts, frame.time_base = self._last, self._tick
        self._output.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._output.mux(self._stream.encode(None))
        if self._sound:
            video, audio = self._source.streams.video[0], self._source.streams.audio[0]
            lead = round((video.start_time or 0) * video.time_base / audio.time_base)  # frames count from 0
            for packet in self._source.demux(audio):
                if packet.dts is not None:
                    packet.pts, packet.dts, packet.stream = packet.pts - lead, packet.dts - lead, self._sound
                    self._output.mux(packet)
        self._output.close()

    def close(self) -> None:
        for container in filter(None, (self._output, self._source)):
            with contextlib.suppress(self._av.FFmpegError):
                container.close()


class _OpenCvEncoder:
    def __init__(self, path: Path, rate: float, size: tuple[int, int], sound: Path | None) -> None:
        log.warning("PyAV is not installed, so the video is MPEG-4 with no sound; for H.264, run `pip install av`")
        self._path, self._count = path.resolve(), 0
        self._padding = (0, size[1] % 2), (0, size[0] % 2), (0, 0)  # OpenCV would crop an odd side
        even = size[0] + size[0] % 2, size[1] + size[1] % 2
        self._writer = cv2.VideoWriter(str(self._path), cv2.CAP_FFMPEG, int.from_bytes(b"mp4v", "little"), rate, even)

    def write(self, bgr: Picture, time: float) -> None:
        self._writer.write(np.pad(bgr, self._padding, mode="edge"))
        self._count += 1

    def finish(self) -> None:
        self.close()
        check = cv2.VideoCapture(str(self._path), cv2.CAP_FFMPEG)  # OpenCV reports no error while writing
        if check.get(cv2.CAP_PROP_FRAME_COUNT) < self._count:
            raise CluieError(f"{self._path.name} was not written whole; is the disk full?")

    def close(self) -> None:
        self._writer.release()


@contextlib.contextmanager
def writing_video(target: Path, rate: float, sound: Path | None = None) -> Iterator[Write]:
    """The first frame sets the size and time zero. `sound` is a video whose audio is copied."""
    if target.suffix.lower() not in WRITABLE:
        raise CluieError(f"can't write a video named {target.name}; end its name in one of {', '.join(WRITABLE)}")
    kind = _PyAvEncoder if importlib.util.find_spec("av") else _OpenCvEncoder
    encoder: _PyAvEncoder | _OpenCvEncoder | None = None
    size, origin = (0, 0), 0.0

    def write(bgr: Picture, time: float) -> None:
        nonlocal encoder, size, origin
        if not encoder:
            size, origin = (bgr.shape[1], bgr.shape[0]), time
            encoder = cleanup.enter_context(contextlib.closing(kind(draft, rate, size, sound)))
        encoder.write(resize_area(bgr, *size), time - origin)

    with atomic.staged(target) as draft, contextlib.ExitStack() as cleanup:
        yield write
        if not encoder:
            raise CluieError(f"there was no frame to write to {target}")
        encoder.finish()
