"""A frame's header, and one frame of a video stream as its camera encoded it."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple


class Header(NamedTuple):
    nanoseconds: int
    frame_id: str

    @property
    def seconds(self) -> float:
        return self.nanoseconds / 1e9


@dataclass(frozen=True)
class EncodedFrame:
    """H.264 and H.265 have start codes."""

    header: Header
    codec: str
    data: bytes
    pts: float  # seconds, by this computer's steady clock
    key: bool
    after_outage: bool = False  # so much is missing before it that the decoder's reference frames show the past
    camera: int = 0  # changes when another camera takes over the source
    aspect: Fraction | None = None  # of a pixel, where a container states it
    context: Any = None  # for other codecs: the av.CodecContext that decodes it
    stream: Any = None  # and an av.Stream that describes it


def header_of(message: Any) -> Header:
    """Of a camera's message, or of an EncodedFrame."""
    if isinstance(message, EncodedFrame):
        return message.header
    if hasattr(message, "header"):
        stamp, frame_id = message.header.stamp, message.header.frame_id
    else:  # Foxglove's video has none
        stamp, frame_id = message.timestamp, message.frame_id
    return Header(int(stamp.sec) * 10**9 + int(stamp.nanosec), frame_id)


def format_of(message: Any) -> str:
    return str(message.format if hasattr(message, "format") else message.encoding)
