"""Encodes frames as a steady stream of H.264, once for every viewer and recorder."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import Frame, Planes
from cluie_ros.io.messages import EncodedFrame, Header
from cluie_ros.io.messages.clock import CameraClock
from cluie_ros.io.video_files.pyav import (
    FULL,
    LIMITED,
    SPACES,
    format_of,
    load_av,
    matrix_of,
    to_av,
    usual_space,
    views_of,
)
from cluie_ros.pilot.muxing import TICK
from cluie_ros.stream.result import FrameResult
from cluie_ros.stream.stats import RateWindow

KEY_INTERVAL = 0.7  # seconds, so that a viewer who joins late has an image within one
RATE_SLACK = 1.4  # the factor by which the frame rate may leave the one that the encoder shares its bits by
TAGS = {(space, each): matrix_of(SPACES[space], each == FULL) for space in (1, 6, 9) for each in (LIMITED, FULL)}

_STATED_RATE = 30  # in the parameter sets, whatever the camera's is: a new set would end a viewer's recording
_LEVELS = {8704: "4.2", 36864: "5.2", math.inf: "6.2"}  # by the most macroblocks; x264 would choose by the bitrate
_LEAST_STEP = round(0.002 / TICK)
_BURST = 1 / 3  # seconds' worth of bits by which the stream may be ahead of its cap


Output = Callable[[EncodedFrame], None]
ColourTags = tuple[int, int]  # FFmpeg's colour space and range


class H264Encoder:
    """With no `bitrate` there is no cap, and no frame is left out."""

    def __init__(self, outputs: Sequence[Output], bitrate: int | None) -> None:
        self._av = load_av()
        if "libx264" not in self._av.codecs_available:
            raise CluieError("this PyAV has no H.264 encoder; install its wheel from PyPI")
        self._outputs = outputs
        self._bitrate = bitrate
        self._encoder: Any = None
        self._setup: tuple[Any, ...] = ()
        self._rate = float(_STATED_RATE)  # that the encoder shares its bits by
        self._gaps = RateWindow()
        self._debt = 0.0  # bits by which the stream is ahead of its cap
        self._clock = CameraClock()
        self._key_at = -math.inf
        self._offered_at: float | None = None
        self._ticks = -1  # of the last frame

    def request_key_frame(self) -> None:
        """From any thread."""
        self._key_at = -math.inf

    def send(self, result: FrameResult, arrived_at: float | None = None) -> None:
        """`arrived_at` is by the steady clock, for a frame that has waited."""
        self.encode(*self._as_yuv420(result), result.meta.stamp or None, result.meta.aspect, arrived_at)

    def _as_yuv420(self, result: FrameResult) -> tuple[Any, ColourTags]:
        frame = result.frame
        own = frame.matrix if isinstance(frame, Planes) else ()
        tags = next((tags for tags, matrix in TAGS.items() if np.array_equal(matrix, own)), None)
        height, width = (max(2, length // 2 * 2) for length in frame.shape)
        if tags and isinstance(frame, Planes) and (format_of(frame), frame.shape) == ("yuv420p", (height, width)):
            image = self._av.VideoFrame(width, height, "yuv420p")
            enhanced = result.enhanced(memory := views_of(image))
            if isinstance(enhanced, Planes) and enhanced.planes[0] is memory[0]:
                return image, tags
        enhanced = result.enhanced()
        if not tags or isinstance(enhanced, Frame):
            tags = usual_space(height, width), LIMITED
            packed = enhanced.packed()
            even = Frame(np.ascontiguousarray(packed.pixels[:height, :width]), packed.order)
            enhanced = Planes.of(even, TAGS[tags])
        return to_av(enhanced, "yuv420p", height, width), tags

    def encode(
        self,
        image: Any,
        tags: ColourTags,
        stamp: float | None = None,
        aspect: Fraction = Fraction(1),
        arrived_at: float | None = None,
    ) -> None:
        """`image` is an av.VideoFrame in yuv420p."""
        now = time.monotonic() if arrived_at is None else arrived_at
        moment = self._clock.place(stamp, now)
        key = now - self._key_at + 1 / self._rate > KEY_INTERVAL
        if self._bitrate and not self._keeps_to_the_cap(self._bitrate, now, key):
            return
        setup = image.width, image.height, *tags, self._rate, aspect
        if setup != self._setup:
            self._setup = setup
            self._encoder = self._open_encoder(*setup)
            key = True
        if key:
            self._key_at = now
        kinds = self._av.video.frame.PictureType
        image.pict_type = kinds.I if key else kinds.NONE
        self._ticks = max(self._ticks + _LEAST_STEP, round(moment / TICK))
        image.pts = self._ticks
        image.time_base = TICK
        for packet in self._encoder.encode(image):
            self._debt += 8 * packet.size
            frame = EncodedFrame(Header(0, ""), "h264", bytes(packet), float(packet.pts * TICK), packet.is_keyframe)
            for output in self._outputs:
                output(frame)

    def _keeps_to_the_cap(self, bitrate: int, now: float, key: bool) -> bool:
        """Whether there is room for another frame. Follows the camera's rate, which takes a new encoder."""
        if self._offered_at is not None:
            self._gaps.add(now - self._offered_at)
            self._debt = max(0.0, self._debt - (now - self._offered_at) * bitrate)
        self._offered_at = now
        is_over = self._debt > _BURST * bitrate
        if len(gaps := self._gaps.values()[-9:]) > 2:
            measured = min(max(1 / max(statistics.median_high(gaps), 1e-3), 1), 120)
            ratio = measured / self._rate
            has_changed = not 1 / RATE_SLACK < ratio < 1.05
            if (key and has_changed) or (is_over and ratio > RATE_SLACK):
                self._rate = measured
        return not is_over

    def _open_encoder(self, width: int, height: int, space: int, span: int, rate: float, aspect: Fraction) -> Any:
        """With no global header, x264 puts the parameter sets before every key frame."""
        encoder = self._av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height, encoder.pix_fmt, encoder.sample_aspect_ratio = width, height, "yuv420p", aspect
        encoder.time_base, encoder.framerate = TICK, Fraction(_STATED_RATE)
        encoder.colorspace, encoder.color_range = space, span
        encoder.color_primaries = encoder.color_trc = 1 if space == 1 else 6  # GStreamer ignores a matrix alone
        encoder.thread_type = "SLICE"
        level = next(level for most, level in _LEVELS.items() if -(-width // 16) * -(-height // 16) <= most)
        encoder.options = {
            "preset": "ultrafast",
            "tune": "zerolatency",  # no B-frames, and no frame held back
            "forced-idr": "1",
            "crf": "22",
            "x264-params": f"level={level}",  # FFmpeg 7 would cut a `level` of its own to a whole number
        } | self._cap(rate)
        return encoder

    def _cap(self, rate: float) -> dict[str, str]:
        if not self._bitrate:
            return {}
        return {
            "maxrate": str(min(round(self._bitrate * _STATED_RATE / rate), 10**9)),
            "bufsize": str(self._bitrate // 6),  # bounds a key frame's burst, which a viewer's socket has to hold
        }
