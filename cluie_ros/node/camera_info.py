"""Gives every published image a CameraInfo with its own stamp."""

import copy
import math
import threading
import time
from collections import deque
from typing import Any, NamedTuple

from cluie_ros.base.by_stamp import ByStamp
from cluie_ros.io.messages import Header, header_of

REMEMBERED = 64
INFO_TIMEOUT_S = 0.1  # that an image's own CameraInfo may lag, before the latest stands in
PER_FRAME = 0.5  # seconds; a camera whose last CameraInfo is older doesn't send one a frame


def set_header(message: Any, header: Header) -> None:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(header.nanoseconds, 10**9)
    message.header.frame_id = header.frame_id


def rescaled(info: Any, scale_x: float, scale_y: float) -> Any:
    """For an image resized by these factors.

    Pixel centres move by half a pixel less than their edges, which image_proc's resize leaves out. The matrices are
    the whole sensor's, so that half pixel is as wide as the binning, and a region's rounded corner moves them too.
    """
    info = copy.deepcopy(info)
    info.width, info.height, roi = round(info.width * scale_x), round(info.height * scale_y), info.roi
    axes = ((scale_x, info.binning_x, roi.x_offset), (scale_y, info.binning_y, roi.y_offset))
    for row, (scale, binning, offset) in enumerate(axes):
        shift = max(binning, 1) * (scale - 1) / 2 + round(offset * scale) - offset * scale
        for matrix, columns in ((info.k, 3), (info.p, 4)):
            for column in range(columns):
                at = row * columns + column
                matrix[at] = matrix[at] * scale + matrix[2 * columns + column] * shift
    roi.x_offset, roi.width = round(roi.x_offset * scale_x), round(roi.width * scale_x)
    roi.y_offset, roi.height = round(roi.y_offset * scale_y), round(roi.height * scale_y)
    return info


class _Owed(NamedTuple):
    publisher: Any
    header: Header
    scale: tuple[float, float]
    since: float


class InfoRelay:
    """Images never wait for their CameraInfo; it follows them when it is late."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent = ByStamp[Any](REMEMBERED)
        self._owed: deque[_Owed] = deque(maxlen=REMEMBERED)
        self._heard_at = -math.inf

    def receive(self, info: Any) -> None:
        with self._lock:
            self._recent.add(header_of(info).nanoseconds, info)
            self._heard_at = time.monotonic()
        self.settle()

    def accompany(self, publisher: Any, header: Header, scale: tuple[float, float] = (1, 1)) -> None:
        if publisher.get_subscription_count():
            with self._lock:
                self._owed.append(_Owed(publisher, header, scale, time.monotonic()))
            self.settle()

    def settle(self) -> None:
        with self._lock:
            now = time.monotonic()
            while self._owed and self._recent.latest:
                owed = self._owed[0]
                info = self._recent.at(owed.header.nanoseconds)
                if info is None:
                    if now - owed.since < INFO_TIMEOUT_S and now - self._heard_at < PER_FRAME:
                        return
                    info = self._recent.latest
                self._owed.popleft()
                if owed.scale != (1, 1):
                    info = rescaled(info, *owed.scale)
                set_header(info, owed.header)
                owed.publisher.publish(info)
