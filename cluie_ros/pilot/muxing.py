"""Writes coded frames into a container as they are, for a file or a server."""

import contextlib
import heapq
import io
from fractions import Fraction
from typing import Any

from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.pilot.source import Coded

TICK = Fraction(1, 90_000)
_REORDERED = 4  # frames that may be decoded before one that is shown before them
_MILLISECOND = 90  # ticks; Matroska keeps nothing finer


class NoHeaderError(Exception):
    """This key frame lacks what a container's header needs."""


class Muxer:
    """In one codec, from a key frame on. Nothing is written before `write`."""

    def __init__(
        self, target: object, form: str, options: dict[str, str], first: Coded, reordered: bool = True
    ) -> None:
        self._av = av = load_av()
        with contextlib.ExitStack() as probing:
            if not (model := first.stream):  # FFmpeg finds the size and the parameter sets in the frame itself
                try:
                    model = probing.enter_context(av.open(io.BytesIO(first.data), format=first.format)).streams.video[0]
                except av.FFmpegError as error:
                    raise NoHeaderError from error
                if not (model.codec_context.width and model.codec_context.extradata):
                    raise NoHeaderError
            self._output = av.open(target, "w", format=form, container_options=options)
            self._stream: Any = self._output.add_stream_from_template(model, opaque=True)
        self._origin, self._decoded = first.pts, -(_REORDERED + 1) * _MILLISECOND
        self._undecoded = [number * _MILLISECOND for number in range(-_REORDERED * reordered, 0)]

    def write(self, frame: Coded) -> None:
        """RTP gives no time of decoding. The times of showing, sorted and a few frames behind, serve as that."""
        shown = round((frame.pts - self._origin) / TICK)
        self._decoded = max(self._decoded + _MILLISECOND, heapq.heappushpop(self._undecoded, shown))
        packet = self._av.Packet(frame.data)
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, TICK, frame.key
        packet.dts, packet.pts = self._decoded, max(shown, self._decoded)
        self._output.mux(packet)

    def close(self) -> None:
        self._output.close()
