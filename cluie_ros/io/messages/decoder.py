"""One topic's messages to frames, whatever their type."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.io.messages.compressed import decode_as_yuv, decode_compressed, lost_its_colour
from cluie_ros.io.messages.frames import (
    CompressedImage,
    DecodedImage,
    EncodedFrame,
    FrameMeta,
    Message,
    RawImage,
    VideoPacket,
)
from cluie_ros.io.messages.raw import decode_image
from cluie_ros.io.messages.samples import BitDepth
from cluie_ros.io.messages.video import VideoDecoder, codec_of

DEPTH_ENCODINGS = ("16uc1", "16sc1", "32fc1", "64fc1")


class Decoded(NamedTuple):
    meta: FrameMeta
    frame: Callable[[], AnyFrame]  # the work that a dropped frame is spared; may raise FrameError


def spelling_of(message: Message) -> str:
    """An image's encoding or format. Empty for video."""
    if isinstance(message, RawImage):
        return message.encoding
    return message.format if isinstance(message, CompressedImage) else ""


def is_depth(message: Message) -> bool:
    spelling = spelling_of(message).lower()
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
        self._video: VideoDecoder[FrameMeta] | None = None
        self._smeared = False  # whether the reference frames lack anything

    @property
    def awaits_key_frame(self) -> bool:
        return (video := self._video) is not None and not video.synchronised

    def decode(self, message: Message, meta: FrameMeta | None = None) -> list[Decoded]:
        """A video packet gives any number of frames, and other messages one. Raises FrameError."""
        meta = meta or FrameMeta(message.header)
        if isinstance(message, VideoPacket):
            return self._decode_video(self._video_decoder(message.format), message, meta)
        if isinstance(message, EncodedFrame):
            return self._decode_live(message, meta)
        if is_depth(message):
            raise FrameError(f"{spelling_of(message)[:60]!r} is a depth image, not a camera's")
        self._video = None
        return [Decoded(meta, self._image_decoder(message))]

    def _image_decoder(self, message: RawImage | CompressedImage | DecodedImage) -> Callable[[], AnyFrame]:
        self.lost_colour = isinstance(message, CompressedImage) and lost_its_colour(message)
        if isinstance(message, DecodedImage):
            return (lambda: message.frame) if self._planar else message.frame.packed
        if isinstance(message, RawImage):
            return functools.partial(decode_image, message, self.depth)
        if self._jpeg_planes:
            return lambda: decode_as_yuv(message) or decode_compressed(message, self.depth)
        return functools.partial(decode_compressed, message, self.depth)

    def _video_decoder(self, name: str, context: Any = None) -> VideoDecoder[FrameMeta]:
        if not (codec := context.name if context else codec_of(name)):
            raise FrameError(f"unknown video codec {name[:40]!r}; expected H.264 or H.265")
        if not self._video or self._video.codec != codec or self._video.context is not context:
            self._video = VideoDecoder(codec, self._planar, context)
        return self._video

    def _decode_live(self, frame: EncodedFrame, meta: FrameMeta) -> list[Decoded]:
        video = self._video_decoder(frame.codec, frame.context)
        if frame.after_outage:
            video.restart()
        if not (frame.whole or video.synchronised):  # the decoder would patch it with the scene from before
            return []
        if frame.key and frame.whole:
            self._smeared = False
        elif frame.after_loss or not frame.whole:
            self._smeared = True
        return self._decode_video(video, frame, dataclasses.replace(meta, whole=not self._smeared))

    @staticmethod
    def _decode_video(
        video: VideoDecoder[FrameMeta], message: VideoPacket | EncodedFrame, meta: FrameMeta
    ) -> list[Decoded]:
        frames = video.decode(message.data, meta)
        stated = message.aspect if isinstance(message, EncodedFrame) else None
        return [Decoded(dataclasses.replace(own, aspect=stated or video.aspect), frame) for own, frame in frames]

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
