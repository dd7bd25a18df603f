"""Videos and picture folders as recordings."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cluie_ros.errors import CluieError, FrameError
from cluie_ros.frame import Frame
from cluie_ros.media.pictures import SUFFIXES, list_pictures, read_picture
from cluie_ros.media.videos import VideoReader
from cluie_ros.recordings.base import Recording, Window, as_message


class _OneTrack(Recording):
    def tracks(self, wanted: list[str] | None = None) -> list[str]:
        if wanted:
            raise CluieError(f"{self.path} is not a bag and has no topics; leave out --topic")
        return [self.path.resolve().name]


class VideoRecording(_OneTrack):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with contextlib.closing(VideoReader(path)) as video:
            self._count, self._rate = video.count, video.rate

    def extent(self, track: str) -> tuple[int, float]:
        return self._count, self._count / self._rate

    def rate(self, track: str) -> float:
        return self._rate

    def messages(self, track: str, window: Window) -> Iterator[tuple[float, Any]]:
        with contextlib.closing(VideoReader(self.path)) as video:
            for time, bgr in video.frames(window.start, window.end):
                yield time, as_message(Frame(bgr, "bgr"), time)
            if video.shortfall and video.shortfall not in self.losses:
                self.losses.append(video.shortfall)


class FolderRecording(_OneTrack):
    """Without a rate its pictures are stills, which count as one a second."""

    def __init__(self, path: Path, rate: float | None) -> None:
        super().__init__(path)
        self.stills, self._rate = rate is None, rate or 1.0
        self.files = list_pictures(path) if path.is_dir() else [path]
        if not self.files:
            raise CluieError(f"{path} holds no pictures ({', '.join(SUFFIXES)}) and no bag")

    def extent(self, track: str) -> tuple[int, float]:
        return len(self.files), len(self.files) / self._rate

    def rate(self, track: str) -> float:
        return self._rate

    def messages(self, track: str, window: Window) -> Iterator[tuple[float, Any]]:
        for number, file in enumerate(self.files):
            if window.start <= (time := number / self._rate) < window.end:
                try:
                    yield time, as_message(Frame(read_picture(file)), time, file.name)
                except FrameError as error:
                    yield time, error
