"""sensor_msgs/Image."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import Frame
from cluie_ros.base.limits import check_frame_size
from cluie_ros.io.messages.frames import RawImage
from cluie_ros.io.messages.samples import BAYER, BitDepth, to_frame


@dataclass(frozen=True)
class Layout:
    channels: int
    bits: int = 8
    order: Literal["rgb", "bgr"] = "bgr"
    mosaic: str | None = None


LAYOUTS = {"8uc1": Layout(1), "8uc3": Layout(3), "8uc4": Layout(4)}
for _bits in (8, 16):
    LAYOUTS |= {f"rgb{_bits}": Layout(3, _bits, "rgb"), f"rgba{_bits}": Layout(4, _bits, "rgb")}
    LAYOUTS |= {f"bgr{_bits}": Layout(3, _bits), f"bgra{_bits}": Layout(4, _bits), f"mono{_bits}": Layout(1, _bits)}
    LAYOUTS |= {f"bayer_{pattern}{_bits}": Layout(1, _bits, mosaic=pattern) for pattern in BAYER}
PACKED = {
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
}
SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
# BT.601 in limited range, like the codes above; OpenCV's own 4:4:4 code is full range.
_YUV_GAINS = np.array([[1.164, 2.018, 0], [1.164, -0.391, -0.813], [1.164, 0, 1.596]])
YUV_TO_BGR = np.column_stack([_YUV_GAINS, -_YUV_GAINS @ [16, 128, 128]])


def decode_image(message: RawImage, depth: BitDepth) -> Frame:
    """rgb8 and bgr8 come back as a view of the message."""
    name, width, height = message.encoding.strip().lower(), message.width, message.height
    check_frame_size(width, height)
    if layout := LAYOUTS.get(name):
        rows = _rows(message, height, width * layout.channels * layout.bits // 8)
        if layout.bits == 16:
            rows = np.ascontiguousarray(rows).view(">u2" if message.is_bigendian else "<u2")
        return to_frame(rows.reshape(height, width, layout.channels), layout.order, depth, layout.mosaic)
    if name in PACKED:
        _require_even(name, width=width)
        return Frame(cv2.cvtColor(_rows(message, height, 2 * width).reshape(height, width, 2), PACKED[name]), "bgr")
    if name in SEMI_PLANAR:
        _require_even(name, width=width, height=height)
        return Frame(cv2.cvtColor(_rows(message, height * 3 // 2, width), SEMI_PLANAR[name]), "bgr")
    if name == "nv24":
        luma = _rows(message, 3 * height, width)[:height]
        planes = np.frombuffer(message.data, np.uint8, 3 * height * message.step).reshape(3 * height, -1)
        chroma = planes[height:].reshape(height, -1)[:, : 2 * width].reshape(height, width, 2)
        return Frame(cv2.transform(np.dstack([luma, chroma]), YUV_TO_BGR), "bgr")
    return _through_cv_bridge(message)


def _require_even(name: str, **sides: int) -> None:
    for side, length in sides.items():
        if length % 2:
            raise FrameError(f"the {side} is {length}; {name} needs an even one")


def _rows(message: RawImage, count: int, length: int) -> Array:
    """`count` rows of `length` bytes, less their padding."""
    step, size = message.step, len(message.data)
    what = f"{message.width}x{message.height} {message.encoding}"
    if step < length:
        raise FrameError(f"step is {step}; {what} needs at least {length}")
    if size < step * count:
        raise FrameError(f"data is short: {size} bytes, where {what} with step {step} needs {step * count}")
    if size % count == 0 and size // count != step:
        raise FrameError(f"step is {step}, but the data of this {what} has rows of {size // count} bytes")
    return np.frombuffer(message.data, np.uint8, step * count).reshape(count, step)[:, :length]


@functools.cache
def _cv_bridge() -> Any:
    try:
        from cv_bridge import CvBridge
    except Exception:  # its released builds fail in several ways under NumPy 2
        return None
    return CvBridge()


def _through_cv_bridge(message: RawImage) -> Frame:
    unknown = f"unknown encoding {message.encoding[:40]!r}"
    remedy = "set the camera to rgb8, bgr8, mono8, a Bayer pattern or a YUV format"
    if not (bridge := _cv_bridge()):
        raise FrameError(f"{unknown}, and cv_bridge is not there to try; {remedy}")
    _rows(message, message.height, message.width)
    try:
        pixels = np.ascontiguousarray(bridge.imgmsg_to_cv2(message, "bgr8"), np.uint8)
        return Frame(pixels.reshape(message.height, message.width, 3), "bgr")
    except Exception as error:
        raise FrameError(f"{unknown}, which cv_bridge refuses too ({str(error)[:120]}); {remedy}") from error
