"""What a camera or a file can give, with one type for each, and what is known about a frame beside its pixels."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from cluie_ros.base.arrays import Array
from cluie_ros.base.frame import AnyFrame


class Header(NamedTuple):
    nanoseconds: int
    frame_id: str = ""

    @classmethod
    def at(cls, seconds: float, frame_id: str = "") -> "Header":
        return cls(round(seconds * 1e9), frame_id)

    @property
    def seconds(self) -> float:
        return self.nanoseconds / 1e9

    @property
    def is_date(self) -> bool:
        """Whether it counts from 1970, and not from the start of a computer or a simulation."""
        return 1e9 < self.seconds < 4e9


@dataclass(frozen=True)
class FrameMeta:
    """It travels with a frame, from its source to the sinks."""

    header: Header
    arrived_at: float = math.nan  # when its first byte did: by the steady clock, or on a recording's timeline
    whole: bool = True  # whether nothing was lost of it, or of the frames that it is predicted from
    aspect: Fraction = Fraction(1)  # a pixel's width over its height
    range: float | Array | None = None  # to the scene, in metres: an altitude, or a depth image

    @property
    def stamp(self) -> float:
        return self.header.seconds


@dataclass(frozen=True)
class RawImage:
    """The fields of a sensor_msgs/Image."""

    header: Header
    encoding: str
    width: int
    height: int
    step: int
    data: Any  # any buffer of bytes
    is_bigendian: int = 0


@dataclass(frozen=True)
class CompressedImage:
    header: Header
    format: str
    data: Any


@dataclass(frozen=True)
class VideoPacket:
    """Video from a topic or a bag. `format` names its codec or its encoder."""

    header: Header
    format: str
    data: Any


@dataclass(frozen=True)
class EncodedFrame:
    """Live video, placed on this computer's clock. H.264 and H.265 have start codes."""

    header: Header
    codec: str
    data: bytes
    pts: float  # seconds, by this computer's steady clock
    key: bool
    after_outage: bool = False  # so much is missing before it that the decoder's reference frames show the past
    whole: bool = True  # whether none of its own bytes are missing
    after_loss: bool = False  # whether anything is missing between the frame before and this one
    arrived_at: float | None = None  # when its first byte did, by the steady clock, if that was before now
    camera: int = 0  # changes when another camera takes over the source
    aspect: Fraction | None = None  # of a pixel, where a container states it
    context: Any = None  # for other codecs: the av.CodecContext that decodes it
    stream: Any = None  # and an av.Stream that describes it


@dataclass(frozen=True)
class DecodedImage:
    """A frame that a file's reader has decoded already."""

    header: Header
    frame: AnyFrame


Message = RawImage | CompressedImage | VideoPacket | EncodedFrame | DecodedImage
