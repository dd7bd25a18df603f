"""The newest frame, made into a JPEG only when a viewer asks for it, and on that viewer's thread."""

import dataclasses
import math
import threading
import time

import cv2
import numpy as np

from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.base.pixels import resize
from cluie_ros.correction.grid import Correction, apply
from cluie_ros.io.messages.compressed import encode_jpeg
from cluie_ros.io.picture_files.views import split_view

VIEWS = ("raw", "split", "enhanced")
WIDTH, QUALITY = 1280, 80
WATCHED = 2.0  # seconds after a request, for which frames are kept ready


def _scaled(frame: AnyFrame) -> Frame:
    height, width = frame.shape
    size = min(width, WIDTH), max(1, round(height * min(1, WIDTH / width)))
    how = cv2.INTER_AREA if width >= 2 * WIDTH else cv2.INTER_LINEAR
    if isinstance(frame, Planes):
        pixels = frame.pixels_of([resize(plane, *size, how) for plane in frame.planes], "bgr")
        return Frame(pixels, "bgr", frame.mono, frame.mask)
    return dataclasses.replace(frame, pixels=resize(frame.pixels, *size, how), copies=None)


class Screen:
    def __init__(self) -> None:
        self._changed, self._drawing = threading.Condition(), threading.Lock()
        self._newest: tuple[AnyFrame, Correction] | None = None
        self._number, self._asked_at = 0, -math.inf
        self._jpegs: dict[str, tuple[int, bytes]] = {}

    @property
    def watched(self) -> bool:
        return time.monotonic() - self._asked_at < WATCHED

    def show(self, frame: AnyFrame, correction: Correction) -> None:
        with self._changed:
            self._newest, self._number = (frame, correction), self._number + 1
            self._changed.notify_all()

    def jpeg(self, view: str, after: int, timeout: float) -> tuple[int, bytes] | None:
        """The newest frame and its number, once that is not `after`."""
        with self._changed:
            if not self.watched:
                self._newest = None  # it may be minutes old
            self._asked_at = time.monotonic()
            if not self._changed.wait_for(lambda: self._newest and self._number != after, timeout):
                return None
        with self._drawing:
            with self._changed:
                number, newest = self._number, self._newest
            if newest and self._jpegs.get(view, (0,))[0] != number:
                self._jpegs[view] = number, self._draw(view, *newest)
            return self._jpegs.get(view)

    @staticmethod
    def _draw(view: str, frame: AnyFrame, correction: Correction) -> bytes:
        raw = _scaled(frame)
        shown = raw.pixels if view == "raw" else apply(raw, correction)
        if view == "split":
            split_view(raw.pixels, shown, shown)
        return encode_jpeg(np.ascontiguousarray(shown), raw.order, QUALITY)
