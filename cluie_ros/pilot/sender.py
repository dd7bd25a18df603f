"""Encodes the enhanced picture once, as a steady stream of H.264, for every viewer and recorder."""

import math
import statistics
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.correction.grid import Correction, apply_planes, corrected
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
from cluie_ros.pilot.addresses import Address
from cluie_ros.pilot.clock import CameraClock
from cluie_ros.pilot.destinations import UdpViewer
from cluie_ros.pilot.muxing import TICK
from cluie_ros.pilot.rtp import CLOCK_RATE
from cluie_ros.pilot.source import Coded
from cluie_ros.stream.events import Events

KEY_INTERVAL = 0.7  # seconds, so that a viewer who joins late has a picture within one
RATE_SLACK = 1.4  # the factor by which the frame rate may leave the one that the encoder shares its bits by
TAGS = {(space, each): matrix_of(SPACES[space], each == FULL) for space in (1, 6, 9) for each in (LIMITED, FULL)}

_STATED_RATE = 30  # in the parameter sets, whatever the camera's is: a new set would end a viewer's recording
_LEVELS = {8704: "4.2", 36864: "5.2", math.inf: "6.2"}  # by the most macroblocks; x264 would choose by the bitrate
_BURST = 1 / 3  # seconds' worth of bits by which the stream may be ahead of its cap


class Sender:
    """Sends to `address`, if there is one, and to whatever is added to `outputs`."""

    def __init__(self, address: Address | None, bitrate: int) -> None:
        self.address = address
        self.aspect = Fraction(1)  # of a pixel
        self._av, self._bitrate = load_av(), bitrate
        if "libx264" not in self._av.codecs_available:
            raise CluieError("this PyAV has no H.264 encoder; install its wheel from PyPI")
        self._viewer: UdpViewer | None = None
        self.outputs: list[Callable[[Coded], None]] = []
        self._encoder: Any = None
        self._stamp: float | None = None  # the camera's, of the frame in hand
        self._setup: tuple[Any, ...] = ()
        self._rate, self._key_at, self._last, self._debt = float(_STATED_RATE), -math.inf, -1, 0.0
        self._gaps, self._clock = Events(), CameraClock()
        self._began, self._offered_at = time.monotonic(), math.nan

    def send(self, frame: AnyFrame, correction: Correction, stamp: float | None = None) -> None:
        own = frame.matrix if isinstance(frame, Planes) else ()
        tags = next((tags for tags, matrix in TAGS.items() if np.array_equal(matrix, own)), None)
        height, width = (max(2, length // 2 * 2) for length in frame.shape)
        if tags and isinstance(frame, Planes) and (format_of(frame), frame.shape) == ("yuv420p", (height, width)):
            picture = self._av.VideoFrame(width, height, "yuv420p")
            apply_planes(frame, correction, views_of(picture))
        else:
            enhanced = corrected(frame, correction)
            if not tags or isinstance(enhanced, Frame):
                tags = usual_space(height, width), LIMITED
                packed = enhanced.packed()
                enhanced = Planes.of(
                    Frame(np.ascontiguousarray(packed.pixels[:height, :width]), packed.order), TAGS[tags]
                )
            picture = to_av(enhanced, "yuv420p", height, width)
        self._stamp = stamp
        self.encode(picture, tags)

    def encode(self, picture: Any, tags: tuple[int, int]) -> None:
        """`picture` is an av.VideoFrame in yuv420p, and `tags` are its colour space and range."""
        now = time.monotonic()
        moment = self._clock.place(self._stamp, now)
        if (gap := now - self._offered_at) >= 0:
            self._gaps.add(gap)
            self._debt = max(0.0, self._debt - gap * self._bitrate)
        self._offered_at = now
        key = now - self._key_at + 1 / self._rate > KEY_INTERVAL
        if len(gaps := self._gaps.values()[-9:]) > 2:
            measured = min(max(1 / max(statistics.median_high(gaps), 1e-3), 1), 120)
            off = measured / self._rate
            if (key and not 1 / RATE_SLACK < off < 1.05) or (self._debt > _BURST * self._bitrate and off > RATE_SLACK):
                self._rate = measured
        if self._debt > _BURST * self._bitrate:
            return  # the encoder couldn't keep to the cap, so a frame is left out
        if (setup := (picture.width, picture.height, *tags, self._rate, self.aspect)) != self._setup:
            self._setup, self._encoder, key = setup, self._open_encoder(*setup), True
        kinds = self._av.video.frame.PictureType
        picture.pict_type, self._key_at = (kinds.I, now) if key else (kinds.NONE, self._key_at)
        self._last = max(self._last + CLOCK_RATE // 500, round((moment - self._began) * CLOCK_RATE))
        picture.pts, picture.time_base = self._last, TICK
        for packet in self._encoder.encode(picture):
            self._debt += 8 * packet.size
            self.forward(packet)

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
            "maxrate": str(min(round(self._bitrate * _STATED_RATE / rate), 10**9)),
            "bufsize": str(self._bitrate // 6),  # bounds a key frame's burst, which a viewer's socket has to hold
        }
        return encoder

    def forward(self, packet: Any) -> None:
        """Sends an av.Packet of H.264."""
        frame = Coded(None, "h264", bytes(packet), float(packet.pts * packet.time_base), packet.is_keyframe)
        if self.address:
            self._viewer = self._viewer or UdpViewer(self.address)
            self._viewer.put(frame)
        for output in self.outputs:
            output(frame)

    def close(self) -> None:
        """A later frame begins a new RTP stream."""
        viewer, self._viewer = self._viewer, None
        if viewer:
            viewer.close()
