"""One topic's messages to frames, whatever their type."""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.io.messages.compressed import decode_as_yuv, decode_compressed, lost_its_colour
from cluie_ros.io.messages.raw import decode_image
from cluie_ros.io.messages.samples import BitDepth
from cluie_ros.io.messages.video import VideoDecoder, codec_of

IMAGE_TYPES = {  # message type: its image_transport name
    "sensor_msgs/msg/Image": "raw",
    "sensor_msgs/msg/CompressedImage": "compressed",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "ffmpeg",
    "foxglove_msgs/msg/CompressedVideo": "foxglove",
}
DEPTH_ENCODINGS = ("16uc1", "16sc1", "32fc1", "64fc1")


class Header(NamedTuple):
    nanoseconds: int
    frame_id: str

    @property
    def seconds(self) -> float:
        return self.nanoseconds / 1e9


class Decoded(NamedTuple):
    header: Header
    frame: Callable[[], AnyFrame]  # the work that a dropped frame is spared; may raise FrameError


def header_of(message: Any) -> Header:
    if hasattr(message, "header"):
        stamp, frame_id = message.header.stamp, message.header.frame_id
    else:
        stamp, frame_id = message.timestamp, message.frame_id
    return Header(int(stamp.sec) * 10**9 + int(stamp.nanosec), frame_id)


def _codec_name(message: Any) -> str:
    return str(message.format if hasattr(message, "format") else message.encoding)


def is_packet(message: Any) -> bool:
    """Whether later frames depend on this message. Some drivers put H.264 in a CompressedImage."""
    if hasattr(message, "step"):
        return False
    return hasattr(message, "pts") or hasattr(message, "timestamp") or codec_of(message.format) is not None


def is_depth(message: Any) -> bool:
    spelling = _codec_name(message).lower()
    return "compresseddepth" in spelling or spelling.partition(";")[0].strip() in DEPTH_ENCODINGS


class Decoder:
    """With `planar`, video stays YUV; otherwise every frame is a Frame."""

    def __init__(self, bit_depth: int = 0, planar: bool = False) -> None:
        self.lost_colour = False  # whether the latest message was a grey JPEG of a colour camera
        self.jpeg_planes = False  # whether a JPEG stays YUV too, which spares a video link two conversions
        self._planar = planar
        self.depth = BitDepth(bit_depth)
        self._video: VideoDecoder[Header] | None = None

    @property
    def awaits_key_frame(self) -> bool:
        return self._video is not None and not self._video.synchronised

    @property
    def aspect(self) -> Fraction:
        """A pixel's width over its height."""
        return self._video.aspect if self._video else Fraction(1)

    def decode(self, message: Any, header: Header | None = None) -> list[Decoded]:
        """A video packet gives any number of frames, and other messages one. Raises FrameError."""
        header = header or header_of(message)
        if is_depth(message):
            raise FrameError(f"{_codec_name(message)[:60]!r} is a depth image, not a picture")
        if stored := getattr(message, "stored", None):
            return [Decoded(header, (lambda: stored) if self._planar else stored.packed)]
        if not is_packet(message):
            self._video, self.lost_colour = None, hasattr(message, "format") and lost_its_colour(message)
            if self.jpeg_planes and not hasattr(message, "step"):
                return [Decoded(header, lambda: decode_as_yuv(message) or decode_compressed(message, self.depth))]
            decode = decode_image if hasattr(message, "step") else decode_compressed
            return [Decoded(header, functools.partial(decode, message, self.depth))]
        context = getattr(message, "context", None)
        if not (codec := context.name if context else codec_of(_codec_name(message))):
            raise FrameError(f"unknown video codec {_codec_name(message)[:40]!r}; expected H.264 or H.265")
        if not self._video or self._video.codec != codec or self._video.context is not context:
            self._video = VideoDecoder(codec, self._planar, context)
        return [Decoded(*frame) for frame in self._video.decode(message.data, header)]

    def flush(self) -> list[Decoded]:
        """The frames still inside the video decoder, which then starts afresh."""
        video, self._video = self._video, None
        try:
            return [Decoded(*frame) for frame in video.flush()] if video else []
        except FrameError:
            return []
