"""Video files through OpenCV, for a ROS installation that has no PyAV."""

import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.frame import AnyFrame, Frame
from cluie_ros.base.limits import check_frame_size
from cluie_ros.base.pixels import resize_area

log = logging.getLogger(__name__)

COUNT_SLACK = 0.02  # some containers only estimate their number of frames


class OpenCvReader:
    def __init__(self, path: Path) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self.losses: list[str] = []
        self.notes: list[str] = []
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

    def pictures(self, start: float = 0.0, end: float = math.inf) -> Iterator[tuple[float, AnyFrame | FrameError]]:
        read, time = 0, -1 / self.rate
        while self._capture.grab():
            read += 1
            stated = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time = stated if stated > time else time + 1 / self.rate
            if time >= end - 1e-6:
                return
            if time >= start - 1e-6:
                frame: Array = self._capture.retrieve()[1]
                yield max(time, start), Frame(frame, "bgr")
        if max(read, time * self.rate + 1) < self.count - max(1, COUNT_SLACK * self.count):
            self.losses.append(f"{self._name} promises {self.count} frames, and gave {read}")

    def close(self) -> None:
        self._capture.release()


class OpenCvWriter:
    def __init__(self, path: Path, rate: float, first: AnyFrame, reason: str) -> None:
        log.warning("without PyAV the video is MPEG-4 with no sound: %s", reason)
        size = self._size = first.shape[::-1]
        self._path, self._count = path.resolve(), 0
        self._padding = (0, size[1] % 2), (0, size[0] % 2), (0, 0)  # OpenCV would crop an odd side
        even = size[0] + size[0] % 2, size[1] + size[1] % 2
        self._writer = cv2.VideoWriter(str(self._path), cv2.CAP_FFMPEG, int.from_bytes(b"mp4v", "little"), rate, even)

    def write(self, frame: AnyFrame, time: float) -> None:
        self._writer.write(np.pad(resize_area(frame.packed().bgr(), *self._size), self._padding, mode="edge"))
        self._count += 1

    def finish(self) -> None:
        self.close()
        check = cv2.VideoCapture(str(self._path), cv2.CAP_FFMPEG)  # OpenCV reports no error while writing
        if check.get(cv2.CAP_PROP_FRAME_COUNT) < self._count:
            raise CluieError(f"{self._path.name} was not written whole; is the disk full?")

    def close(self) -> None:
        self._writer.release()
