"""Writes coded frames into a container as they are, for a file or a server."""

import contextlib
import heapq
import io
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from cluie_ros.io.messages import EncodedFrame
from cluie_ros.io.messages.video import CODECS
from cluie_ros.io.video_files.inventory import add_record
from cluie_ros.io.video_files.pyav import load_av

TICK = Fraction(1, 90_000)
_DEMUXERS = {"png": "png_pipe"}  # where one isn't named for its codec
_REORDERED = 4  # frames that may be decoded before one that is shown before them
_MILLISECOND = 90  # ticks; Matroska keeps nothing finer


class NoHeaderError(Exception):
    """This key frame lacks what a container's header needs."""


class Muxer:
    """In one codec, from a key frame on. Nothing is written before `write`."""

    def __init__(
        self,
        target: object,
        form: str,
        options: dict[str, str],
        first: EncodedFrame,
        reordered: bool = True,
        tags: Mapping[str, str] | None = None,
        record: str = "",
    ) -> None:
        self._av = load_av()
        with contextlib.ExitStack() as probing:
            model = first.stream or self._probe(first, probing)
            self._output = self._av.open(target, "w", format=form, container_options=options)
            self._stream: Any = self._output.add_stream_from_template(model, opaque=True)
        self._output.metadata.update(tags or {})
        if record:
            add_record(self._output, record)
        self._origin = first.pts
        self._decoded = -(_REORDERED + 1) * _MILLISECOND
        self._undecoded = [number * _MILLISECOND for number in range(-_REORDERED, 0)] if reordered else []

    def _probe(self, frame: EncodedFrame, opened: contextlib.ExitStack) -> Any:
        """FFmpeg finds the size and the parameter sets in the frame itself."""
        try:
            container = self._av.open(io.BytesIO(frame.data), format=_DEMUXERS.get(frame.codec, frame.codec))
        except self._av.FFmpegError as error:
            raise NoHeaderError from error
        stream = opened.enter_context(container).streams.video[0]
        if not stream.codec_context.width or (frame.codec in CODECS and not stream.codec_context.extradata):
            raise NoHeaderError
        return stream

    def write(self, frame: EncodedFrame) -> None:
        """RTP gives no time of decoding. The times of showing, sorted and a few frames behind, serve as that."""
        shown = round((frame.pts - self._origin) / TICK)
        self._decoded = max(self._decoded + _MILLISECOND, heapq.heappushpop(self._undecoded, shown))
        packet = self._av.Packet(frame.data)
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, TICK, frame.key
        packet.dts, packet.pts = self._decoded, max(shown, self._decoded)
        self._output.mux(packet)

    def close(self) -> None:
        self._output.close()
