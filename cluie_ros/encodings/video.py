"""H.264 and H.265 packets, through PyAV."""

import functools
import re
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from cluie_ros.errors import FrameError, explain_missing
from cluie_ros.frame import Frame
from cluie_ros.limits import MAX_PIXELS, check_frame_size

Tag = TypeVar("Tag")

CODECS = {"h264": r"[hx]\.?264|\bavc", "hevc": r"[hx]\.?265|hevc"}
REORDER_LIMIT = 64  # packets whose frames may still be inside the decoder


def codec_of(name: str) -> str | None:
    """`name` is a codec, an encoder such as libx264, or fields split by semicolons with either first."""
    first = name.partition(";")[0].lower()
    return next((codec for codec, pattern in CODECS.items() if re.search(pattern, first)), None)


class VideoDecoder(Generic[Tag]):
    """Takes every packet. Frames come with their own packet's tag, and are converted only when called for."""

    def __init__(self, codec: str) -> None:
        try:
            import av
        except ModuleNotFoundError as error:
            raise FrameError(f"{codec} needs PyAV: {explain_missing(error)}") from error
        self.codec = codec
        self._av = av
        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        self._context.thread_type = "SLICE"  # threading by frames would delay each of them
        self._tags: dict[int, Tag] = {}
        self._count = 0
        self.synchronised = False  # whether a key frame has come

    def decode(self, data: Any, tag: Tag) -> list[tuple[Tag, Callable[[], Frame]]]:
        if not len(data):
            raise FrameError("the video packet is empty")
        packet = self._av.Packet(len(data))  # its own memory, with the padding that FFmpeg reads into
        packet.update(bytes(data))
        packet.pts = self._count = self._count + 1
        self._tags[self._count] = tag
        self._tags.pop(self._count - REORDER_LIMIT, None)
        return self._frames(packet)

    def flush(self) -> list[tuple[Tag, Callable[[], Frame]]]:
        return self._frames(None)

    def _frames(self, packet: Any) -> list[tuple[Tag, Callable[[], Frame]]]:
        try:
            pictures = self._context.decode(packet)
        except self._av.FFmpegError as error:
            if not self.synchronised:
                return []
            raise FrameError(
                f"a {self.codec} packet is damaged or follows a lost one; the next key frame mends it"
            ) from error
        frames: list[tuple[Tag, Callable[[], Frame]]] = []
        for picture in pictures:
            self.synchronised |= bool(picture.key_frame)
            if self.synchronised and picture.pts in self._tags:
                frames.append((self._tags.pop(picture.pts), functools.partial(_convert, picture)))
        return frames


def _convert(picture: Any) -> Frame:
    check_frame_size(picture.width, picture.height)
    return Frame(picture.to_ndarray(format="bgr24"), "bgr", mono=picture.format.name.startswith("gray"))
