"""H.264 and H.265 packets, through PyAV."""

import functools
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Generic, TypeVar

from cluie_ros.base.errors import FrameError, UnavailableError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.limits import MAX_PIXELS
from cluie_ros.io.messages import nal
from cluie_ros.io.video_files.pyav import from_av, load_av, thread_by_slices

Tag = TypeVar("Tag")

CODECS = {"h264": r"[hx]\.?264|\bavc", "hevc": r"[hx]\.?265|hevc"}
HEVC_SEQUENCE = 33  # the type of its sequence parameter set
REORDER_LIMIT = 64  # packets whose frames may still be inside the decoder


def codec_of(name: str) -> str | None:
    """`name` is a codec, an encoder such as libx264, or fields split by semicolons with either first."""
    first = name.partition(";")[0].lower()
    return next((codec for codec, pattern in CODECS.items() if re.search(pattern, first)), None)


class VideoDecoder(Generic[Tag]):
    """Takes every packet. Frames come with their own packet's tag, and are converted only when called for.

    With `planar` they stay YUV. `context` is an av.CodecContext to use, for any codec.
    """

    def __init__(self, codec: str, planar: bool = False, context: Any = None) -> None:
        try:
            self._av = load_av()
        except UnavailableError as error:
            raise FrameError(f"{codec} needs PyAV: {error}") from error
        self.codec, self.context = codec, context
        self._convert: Callable[[Any], AnyFrame] = from_av if planar else lambda image: from_av(image).packed()
        self._context = context or self._av.CodecContext.create(codec, "r")
        if not self._context.is_open:
            self._context.options = {
                "max_pixels": str(MAX_PIXELS),
                "flags": "output_corrupt" if codec == "hevc" else "0",
            }
            thread_by_slices(self._context)
        self._tags: dict[int, Tag] = {}
        self._count = 0
        self.synchronised = False  # whether a whole image has come

    @property
    def aspect(self) -> Fraction:
        return Fraction(self._context.sample_aspect_ratio or 1)

    def decode(self, data: Any, tag: Tag) -> list[tuple[Tag, Callable[[], AnyFrame]]]:
        if not len(data):
            raise FrameError("the video packet is empty")
        content = nal.with_start_codes(bytes(data)) if self.codec in CODECS else bytes(data)
        if self.codec == "hevc" and not self.synchronised:  # a refresh begins where the parameter sets are repeated
            self.synchronised = HEVC_SEQUENCE in nal.unit_types("hevc", content)
        packet = self._av.Packet(len(content))  # its own memory, with the padding that FFmpeg reads into
        packet.update(content)
        packet.pts = self._count = self._count + 1
        self._tags[self._count] = tag
        self._tags.pop(self._count - REORDER_LIMIT, None)
        return self._frames(packet)

    def restart(self) -> None:
        self._context.flush_buffers()
        self._tags.clear()
        self.synchronised = False

    def flush(self) -> list[tuple[Tag, Callable[[], AnyFrame]]]:
        try:
            return self._frames(None)
        finally:
            self._context.flush_buffers()

    def _frames(self, packet: Any) -> list[tuple[Tag, Callable[[], AnyFrame]]]:
        try:
            images = self._context.decode(packet)
        except self._av.FFmpegError as error:
            if not self.synchronised:
                return []
            raise FrameError(
                f"a {self.codec} packet is damaged or follows a lost one; the next key frame mends it"
            ) from error
        frames: list[tuple[Tag, Callable[[], AnyFrame]]] = []
        for image in images:
            # Under intra refresh there is no key frame. FFmpeg holds H.264 back until the refresh is whole,
            # and would hold H.265 back for ever.
            self.synchronised |= bool(image.key_frame) or self.codec == "h264"
            if self.synchronised and image.pts in self._tags:
                frames.append((self._tags.pop(image.pts), functools.partial(self._convert, image)))
        return frames
