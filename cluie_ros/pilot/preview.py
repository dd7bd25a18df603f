"""The newest frame, made into a JPEG only when a viewer asks for it, and on that viewer's thread."""

import functools
import math
import threading
import time
from typing import NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.base.pixels import resize
from cluie_ros.io.image_files.views import split_view
from cluie_ros.io.messages.compressed import encode_jpeg
from cluie_ros.stream.result import FrameResult, Sink

VIEWS = ("raw", "split", "enhanced")
WIDTH, QUALITY = 1280, 80
WATCHED_S = 2.0  # after a request, for which frames are kept ready
AMBER = 71, 179, 255  # BGR
SMEARED = "Packets lost: parts of this image may be old"


class Jpeg(NamedTuple):
    number: int
    data: bytes
    live_until: float  # by the steady clock


def _scaled(frame: AnyFrame, aspect: float) -> Frame:
    """With square pixels."""
    height, width = frame.shape
    scale = min(1, WIDTH / (width * aspect))
    size = max(1, round(width * aspect * scale)), max(1, round(height * scale))
    how = cv2.INTER_AREA if width >= 2 * WIDTH else cv2.INTER_LINEAR
    if isinstance(frame, Planes):
        pixels = frame.pixels_of([resize(plane, *size, how) for plane in frame.planes], "bgr")
        return Frame(pixels, "bgr")
    return Frame(resize(frame.pixels, *size, how), frame.order)


@functools.cache
def no_picture() -> bytes:
    """A JPEG for a viewer that can show nothing else, and must not take an old frame for a live one."""
    card = np.zeros((360, 640, 3), np.uint8)
    cv2.putText(card, "No picture", (190, 195), cv2.FONT_HERSHEY_SIMPLEX, 1.5, AMBER, 2, cv2.LINE_AA)
    return encode_jpeg(card, "bgr", QUALITY)


class PreviewBuffer(Sink):
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._drawing = threading.Lock()
        self._newest: FrameResult | None = None
        self._number = 0
        self._asked_at = -math.inf
        self._jpegs: dict[str, Jpeg] = {}
        self.closed = False

    def wanted(self) -> bool:
        return time.monotonic() - self._asked_at < WATCHED_S

    @property
    def live(self) -> bool:
        """Whether the newest frame is the camera's present one."""
        newest = self._newest
        return not self.closed and newest is not None and time.monotonic() < newest.live_until

    def publish(self, result: FrameResult) -> None:
        with self._changed:
            self._newest = result
            self._number += 1
            self._changed.notify_all()

    def present(self, timeout: float, after: int = 0) -> FrameResult | None:
        """The present frame, once its number is not `after`."""

        def has_come() -> bool:
            return self.live and self._number != after

        with self._changed:
            if not self.wanted():
                self._newest = None  # later ones have passed unseen
            self._asked_at = time.monotonic()
            self._changed.wait_for(lambda: self.closed or has_come(), timeout)
            return self._newest if has_come() else None

    def jpeg(self, view: str, after: int, timeout: float) -> Jpeg | None:
        """The present frame, once its number is not `after`."""
        if not self.present(timeout, after):
            return None
        with self._drawing:
            with self._changed:
                number, newest = self._number, self._newest
            if newest and self._jpegs.get(view, (0,))[0] != number:
                self._jpegs[view] = Jpeg(number, _draw(view, newest), newest.live_until)
            return self._jpegs.get(view)

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()


def _draw(view: str, result: FrameResult) -> bytes:
    aspect = float(result.meta.aspect)
    shown = _scaled(result.raw if view == "raw" else result.enhanced(), aspect)
    pixels = np.array(shown.pixels)
    if view == "split":
        split_view(_scaled(result.raw, aspect).pixels, pixels, pixels)
    if not result.meta.whole:
        _mark_as_smeared(pixels, AMBER if shown.order == "bgr" else AMBER[::-1])
    return encode_jpeg(pixels, shown.order, QUALITY)


def _mark_as_smeared(pixels: Array, colour: tuple[int, ...]) -> None:
    """In the image itself, so that every kind of viewer shows it."""
    height, width = pixels.shape[:2]
    band, scale = max(1, width // 24), width / 1100
    pixels[-band:] = colour
    origin = width // 50, height - band // 4
    cv2.putText(pixels, SMEARED, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), max(1, width // 640), cv2.LINE_AA)
