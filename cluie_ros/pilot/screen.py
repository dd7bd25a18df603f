"""The newest frame, made into a JPEG only when a viewer asks for it, and on that viewer's thread."""

import dataclasses
import functools
import math
import threading
import time
from typing import NamedTuple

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
_LIVE, _LONGEST_LIVE = 1.0, 5.0  # seconds for which a frame counts as the present one; and a slow camera's


class Shown(NamedTuple):
    frame: AnyFrame
    correction: Correction
    seconds: float  # by the wall clock


def _scaled(frame: AnyFrame, aspect: float) -> Frame:
    """With square pixels."""
    height, width = frame.shape
    scale = min(1, WIDTH / (width * aspect))
    size = max(1, round(width * aspect * scale)), max(1, round(height * scale))
    how = cv2.INTER_AREA if width >= 2 * WIDTH else cv2.INTER_LINEAR
    if isinstance(frame, Planes):
        pixels = frame.pixels_of([resize(plane, *size, how) for plane in frame.planes], "bgr")
        return Frame(pixels, "bgr", frame.mono, frame.mask)
    return dataclasses.replace(frame, pixels=resize(frame.pixels, *size, how), copies=None)


@functools.cache
def no_picture() -> bytes:
    """A JPEG for a viewer that can show nothing else, and must not take an old frame for a live one."""
    card = np.zeros((360, 640, 3), np.uint8)
    cv2.putText(card, "No picture", (190, 195), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (71, 179, 255), 2, cv2.LINE_AA)
    return encode_jpeg(card, "bgr", QUALITY)


class Screen:
    def __init__(self) -> None:
        self.aspect = 1.0  # of a pixel
        self._changed, self._drawing = threading.Condition(), threading.Lock()
        self._newest: Shown | None = None
        self._number, self._asked_at = 0, -math.inf
        self._shown_at, self._gaps = -math.inf, (0.0, 0.0)
        self._jpegs: dict[str, tuple[int, bytes]] = {}

    @property
    def watched(self) -> bool:
        return time.monotonic() - self._asked_at < WATCHED

    @property
    def live(self) -> bool:
        """Whether the newest frame is the camera's present one."""
        return time.monotonic() - self._shown_at < min(max(_LIVE, 2 * min(self._gaps)), _LONGEST_LIVE)

    def show(self, frame: AnyFrame, correction: Correction) -> None:
        with self._changed:
            now = time.monotonic()
            self._gaps, self._shown_at = (self._gaps[1], now - self._shown_at if self._newest else 0.0), now
            self._newest, self._number = Shown(frame, correction, time.time()), self._number + 1
            self._changed.notify_all()

    def present(self, timeout: float, after: int = 0) -> Shown | None:
        """The present frame, once its number is not `after`."""
        with self._changed:
            if not self.watched:
                self._newest = None  # later ones have passed unseen
            self._asked_at = time.monotonic()
            came = self._changed.wait_for(lambda: self._newest and self.live and self._number != after, timeout)
            return self._newest if came else None

    def jpeg(self, view: str, after: int, timeout: float) -> tuple[int, bytes] | None:
        """The present frame and its number, once that is not `after`."""
        if not self.present(timeout, after):
            return None
        with self._drawing:
            with self._changed:
                number, newest = self._number, self._newest
            if newest and self._jpegs.get(view, (0,))[0] != number:
                self._jpegs[view] = number, self._draw(view, newest.frame, newest.correction)
            return self._jpegs.get(view)

    def _draw(self, view: str, frame: AnyFrame, correction: Correction) -> bytes:
        source = _scaled(frame.original if view == "raw" else frame, self.aspect)
        shown = source.pixels if view == "raw" else apply(source, correction)
        if view == "split":
            split_view((_scaled(frame.uncleaned, self.aspect) if frame.uncleaned else source).pixels, shown, shown)
        return encode_jpeg(np.ascontiguousarray(shown), source.order, QUALITY)
