"""One topic's messages to frames, whatever their type."""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.io.messages.compressed import decode_as_yuv, decode_compressed, lost_its_colour
from cluie_ros.io.messages.frames import EncodedFrame, Header, format_of, header_of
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


class Decoded(NamedTuple):
    header: Header
    frame: Callable[[], AnyFrame]  # the work that a dropped frame is spared; may raise FrameError


def is_packet(message: Any) -> bool:
    """Whether a camera's message holds video. Some drivers put H.264 in a CompressedImage."""
    if isinstance(message, EncodedFrame) or hasattr(message, "step"):
        return False
    return hasattr(message, "pts") or hasattr(message, "timestamp") or codec_of(message.format) is not None


def is_depth(message: Any) -> bool:
    spelling = format_of(message).lower()
    return "compresseddepth" in spelling or spelling.partition(";")[0].strip() in DEPTH_ENCODINGS


class Decoder:
    """With `planar`, video stays YUV; otherwise every frame is a Frame.

    With `jpeg_planes` a JPEG stays YUV too, which spares a video link two conversions.
    """

    def __init__(self, bit_depth: int = 0, planar: bool = False, jpeg_planes: bool = False) -> None:
        self.lost_colour = False  # whether the latest message was a grey JPEG of a colour camera
        self.depth = BitDepth(bit_depth)
        self._planar = planar
        self._jpeg_planes = jpeg_planes
        self._stated_aspect: Fraction | None = None
        self._video: VideoDecoder[Header] | None = None

    @property
    def awaits_key_frame(self) -> bool:
        return (video := self._video) is not None and not video.synchronised

    @property
    def aspect(self) -> Fraction:
        """A pixel's width over its height."""
        return self._stated_aspect or (self._video.aspect if self._video else Fraction(1))

    def decode(self, message: Any, header: Header | None = None) -> list[Decoded]:
        """A video packet gives any number of frames, and other messages one. Raises FrameError."""
        header = header or header_of(message)
        if isinstance(message, EncodedFrame):
            self._stated_aspect = message.aspect
            return self._decode_video(message.codec, message.data, header, message.context)
        if is_depth(message):
            raise FrameError(f"{format_of(message)[:60]!r} is a depth image, not a picture")
        if is_packet(message):
            return self._decode_video(format_of(message), message.data, header, None)
        self._video = None
        return [Decoded(header, self._image_decoder(message))]

    def _image_decoder(self, message: Any) -> Callable[[], AnyFrame]:
        if stored := getattr(message, "stored", None):  # a video file's frame
            return (lambda: stored) if self._planar else stored.packed
        is_raw = hasattr(message, "step")
        self.lost_colour = not is_raw and lost_its_colour(message)
        if is_raw:
            return functools.partial(decode_image, message, self.depth)
        if self._jpeg_planes:
            return lambda: decode_as_yuv(message) or decode_compressed(message, self.depth)
        return functools.partial(decode_compressed, message, self.depth)

    def _decode_video(self, name: str, data: Any, header: Header, context: Any) -> list[Decoded]:
        if not (codec := context.name if context else codec_of(name)):
            raise FrameError(f"unknown video codec {name[:40]!r}; expected H.264 or H.265")
        if not self._video or self._video.codec != codec or self._video.context is not context:
            self._video = VideoDecoder(codec, self._planar, context)
        return [Decoded(*frame) for frame in self._video.decode(data, header)]

    def restart(self) -> None:
        """Forgets the reference frames, so that nothing more comes out until a whole new frame has been decoded."""
        if self._video:
            self._video.restart()

    def flush(self) -> list[Decoded]:
        """The frames still inside the video decoder, which then starts afresh."""
        video, self._video = self._video, None
        try:
            return [Decoded(*frame) for frame in video.flush()] if video else []
        except FrameError:
            return []
