"""Sends the enhanced picture as RTP H.264, the way that a BlueROV2 sends its own."""

import contextlib
import logging
import time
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
from cluie_ros.pilot.rtp import CLOCK_RATE
from cluie_ros.stream.events import Events

log = logging.getLogger(__name__)

KEY_INTERVAL = 0.7  # seconds, so that a viewer who joins late has a picture within one
PACKET_BYTES = 1200
RATE_SLACK = 1.4  # the factor by which the frame rate may leave the one that the encoder shares its bits by
TICK = Fraction(1, CLOCK_RATE)
TAGS = {(space, each): matrix_of(SPACES[space], each == FULL) for space in (1, 6, 9) for each in (LIMITED, FULL)}


class Sender:
    def __init__(self, address: Address, bitrate: int) -> None:
        self.address = address
        self._av, self._bitrate = load_av(), bitrate
        if "libx264" not in self._av.codecs_available:
            raise CluieError("this PyAV has no H.264 encoder; install its wheel from PyPI")
        self._output: Any = None
        self._encoder: Any = None
        self._setup: tuple[int, ...] = ()
        self._rate, self._key_at, self._last = 30, 0.0, -1
        self._sent, self._began, self._failing = Events(), time.monotonic(), False

    def send(self, frame: AnyFrame, correction: Correction) -> None:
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
        self.encode(picture, tags)

    def encode(self, picture: Any, tags: tuple[int, int]) -> None:
        """`picture` is an av.VideoFrame in yuv420p, and `tags` are its colour space and range."""
        now = time.monotonic()
        self._sent.add()
        key = now - self._key_at + 1 / self._rate > KEY_INTERVAL
        measured = round(self._sent.rate()) if key and len(self._sent.values()) > 10 else self._rate
        if not 1 / RATE_SLACK < measured / self._rate < RATE_SLACK:
            self._rate = max(1, measured)
        if (setup := (picture.width, picture.height, *tags, self._rate)) != self._setup:
            self._setup, self._encoder, key = setup, self._open_encoder(*setup), True
        kinds = self._av.video.frame.PictureType
        picture.pict_type, self._key_at = (kinds.I, now) if key else (kinds.NONE, self._key_at)
        self._last = max(self._last + 1, round((now - self._began) * CLOCK_RATE))
        picture.pts, picture.time_base = self._last, TICK
        for packet in self._encoder.encode(picture):
            self.forward(packet)

    def _open_encoder(self, width: int, height: int, space: int, span: int, rate: int) -> Any:
        """With no global header, x264 puts the parameter sets before every key frame."""
        encoder = self._av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        encoder.time_base, encoder.framerate, encoder.colorspace, encoder.color_range = (
            TICK,
            Fraction(rate),
            space,
            span,
        )
        encoder.color_primaries = encoder.color_trc = 1 if space == 1 else 6  # GStreamer ignores a matrix alone
        encoder.thread_type = "SLICE"
        encoder.options = {
            "preset": "ultrafast",
            "tune": "zerolatency",  # no B-frames, and no frame held back
            "forced-idr": "1",
            "crf": "22",
            "maxrate": str(self._bitrate),
            "bufsize": str(self._bitrate // 6),  # bounds a key frame's burst, which a viewer's socket has to hold
        }
        return encoder

    def forward(self, packet: Any) -> None:
        """Sends an av.Packet of H.264."""
        try:
            if not self._output:
                # As udp://, or FFmpeg would send RTCP to the next port, which may be another viewer's.
                url, options = (
                    f"udp://{self.address}?pkt_size={PACKET_BYTES}",
                    {"rtpflags": "skip_rtcp", "payload_type": "96"},
                )
                self._output = self._av.open(url, "w", format="rtp", container_options=options)
                self._output.add_stream("libx264", 30, width=16, height=16)  # it only names the codec
            packet.stream = self._output.streams[0]
            self._output.mux(packet)
            self._failing = False
        except self._av.FFmpegError as error:
            if not self._failing:
                log.warning("can't send to udp://%s: %s; trying on", self.address, error.strerror)
            self._failing = True
            self.close()

    def close(self) -> None:
        output, self._output = self._output, None
        if output:
            with contextlib.suppress(self._av.FFmpegError):
                output.close()
