"""The sizes and rates of a V4L2 camera. FFmpeg would keep whichever the device was left at."""

import itertools
import re
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO, NamedTuple

from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import ask_device

# From linux/videodev2.h: each request, and the 32-bit words of its structure.
_ENUM_FMT, _ENUM_FRAMESIZES, _ENUM_FRAMEINTERVALS = (0xC0405602, 16), (0xC02C564A, 11), (0xC034564B, 13)
_VIDEO_CAPTURE = _DISCRETE = 1
_FORMATS = {  # FFmpeg's name for each, the best last
    b"GREY": "gray",
    b"BGR3": "bgr24",
    b"RGB3": "rgb24",
    b"UYVY": "uyvy422",
    b"YUYV": "yuyv422",
    b"NV12": "nv12",
    b"YU12": "yuv420p",
    b"JPEG": "mjpeg",
    b"MJPG": "mjpeg",
    b"H264": "h264",
}
_SMOOTH, _ENOUGH = 24, 60  # frames a second


class Mode(NamedTuple):
    format: str
    width: int
    height: int
    rate: Fraction

    def options(self) -> dict[str, str]:
        """For FFmpeg's reader."""
        rate = {"framerate": str(self.rate)} if self.rate else {}
        return {"input_format": self.format, "video_size": f"{self.width}x{self.height}", **rate}


def _entries(device: BinaryIO, request: tuple[int, int], *given: int) -> Iterator[tuple[int, ...]]:
    layout = struct.Struct(f"={request[1]}I")
    for index in itertools.count():
        question = layout.pack(index, *given, *[0] * (request[1] - 1 - len(given)))
        if (answer := ask_device(device, request[0], question)) is None:
            return
        yield layout.unpack(answer)


def _size(entry: tuple[int, ...], wished: tuple[int, int] | None) -> tuple[int, int]:
    """Of a range of sizes, the wished one if it lies within that, and else the largest."""
    if entry[2] == _DISCRETE:
        return entry[3], entry[4]
    least_width, most_width, _, least_height, most_height = entry[3:8]
    if wished and least_width <= wished[0] <= most_width and least_height <= wished[1] <= most_height:
        return wished
    return most_width, most_height


def _rates(entry: tuple[int, ...], wished: float | None) -> list[Fraction]:
    """Of a range of rates, its ends and the wished one."""
    intervals = [entry[5:7]] if entry[4] == _DISCRETE else [entry[5:7], entry[7:9]]
    rates = [Fraction(denominator, numerator) for numerator, denominator in intervals if numerator]
    inner = Fraction(wished or _ENOUGH).limit_denominator(1001)
    return [*rates, inner] if rates and min(rates) < inner < max(rates) else rates


def _modes(device: BinaryIO, size: tuple[int, int] | None, rate: float | None) -> Iterator[Mode]:
    for code in (entry[11] for entry in _entries(device, _ENUM_FMT, _VIDEO_CAPTURE)):
        if not (name := _FORMATS.get(struct.pack("<I", code))):
            continue
        for entry in _entries(device, _ENUM_FRAMESIZES, code):
            width, height = _size(entry, size)
            intervals = _entries(device, _ENUM_FRAMEINTERVALS, code, width, height)
            rates = [each for interval in intervals for each in _rates(interval, rate)]
            yield from (Mode(name, width, height, each) for each in rates or [Fraction(0)])


def wishes(query: str) -> tuple[tuple[int, int] | None, float | None]:
    """The size and the rate that the user names after the device."""
    size = re.search(r"(?:^|&)size=(\d{1,5})x(\d{1,5})(?=&|$)", query, re.IGNORECASE)
    rate = re.search(r"(?:^|&)rate=(\d{1,3}(?:\.\d+)?)(?=&|$)", query, re.IGNORECASE)
    if len(list(filter(None, query.split("&")))) != bool(size) + bool(rate):
        raise CluieError(f"the camera's settings are '{query}'; expected size=1280x720, rate=30 or both, joined by &")
    return (int(size[1]), int(size[2])) if size else None, float(rate[1]) if rate else None


def best_mode(path: str, query: str) -> Mode | None:
    """The largest image that moves smoothly, of those that `query` allows. None if the device lists no modes."""
    size, rate = wishes(query)
    with open(path, "rb", buffering=0) as device:
        modes = list(_modes(device, size, rate))
    fitting = [m for m in modes if size in (None, (m.width, m.height)) and (not rate or abs(m.rate - rate) < 0.1)]
    if modes and not fitting:
        offered = dict.fromkeys(f"{m.width}x{m.height} at {float(m.rate):.3g}" for m in modes)
        raise CluieError(f"it has no such size and rate, but has {', '.join(offered)}")
    order = list(_FORMATS.values())

    def worth(mode: Mode) -> tuple[float, ...]:
        pace = float(mode.rate)
        return min(pace, _SMOOTH), mode.width * mode.height, min(pace, _ENOUGH), -pace, order.index(mode.format)

    return max(fitting, key=worth, default=None)
