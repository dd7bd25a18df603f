"""What every source of video is: a thread that waits for its camera, and comes back when the camera does."""

import abc
import io
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from cluie_ros.base.errors import CluieError
from cluie_ros.io.messages import nal
from cluie_ros.io.messages.video import CODECS
from cluie_ros.io.recordings.base import message_header
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.pilot.clock import CameraClock

log = logging.getLogger(__name__)

_NOTICE = 10.0  # seconds for which one is shown


@dataclass(frozen=True)
class Coded:
    """One frame as the camera sent it, with the fields of a video message. H.264 and H.265 have start codes."""

    header: Any
    format: str
    data: bytes
    pts: float  # seconds, by this computer's steady clock
    key: bool
    context: Any = None  # for other codecs: the av.CodecContext that decodes it
    stream: Any = None  # and an av.Stream that describes it


class Source(abc.ABC):
    coded = True  # whether it gives Coded frames, which can be recorded
    finite = False  # whether it is a recording

    def __init__(self, name: str) -> None:
        self.name = name
        self.trouble = f"waiting for {name}"  # empty while frames come
        self.ended = threading.Event()  # only a recording ends
        self.failure = ""  # if it ended by one
        self.lost_packets = 0
        self.aspect: Fraction | None = None  # of a pixel, where a container states it
        self._closed = threading.Event()
        self._clock, self._wall = CameraClock(self.finite), time.time() - time.monotonic()
        self._parameter_sets: dict[int, list[bytes]] = {}  # the latest of each type
        self._thread: threading.Thread | None = None
        self._said = ""
        self._notice, self._noticed_at = "", -math.inf

    @abc.abstractmethod
    def _messages(self) -> Iterator[Any]:
        """Until it is closed, or has no more."""

    def start(self, deliver: Callable[[Any], None]) -> None:
        def run() -> None:
            try:
                for message in self._messages():
                    if self._closed.is_set():
                        return
                    if self.trouble:
                        log.info("reading %s", self.name)
                        self.trouble = self._said = ""
                    deliver(message)
                self.trouble = f"{self.name} has ended"
            except Exception as error:
                reason = str(error) if isinstance(error, CluieError) else type(error).__name__
                self.failure = self.trouble = f"{self.name} can't be read: {reason}"
            finally:
                self.ended.set()

        self._thread = threading.Thread(target=run, name="source", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join(0.3)

    def notice(self) -> str:
        """What a pilot should know, though the picture comes."""
        return self._notice if time.monotonic() - self._noticed_at < _NOTICE else ""

    def _announce(self, notice: str) -> None:
        if notice != self.notice():
            log.warning("%s", notice)
        self._notice, self._noticed_at = notice, time.monotonic()

    def _complain(self, trouble: str) -> None:
        """Once, until something else happens."""
        self.trouble = trouble
        if trouble != self._said:
            self._said = trouble
            log.warning("%s", trouble)

    def _coded(self, codec: str, data: bytes, seconds: float | None, key: bool = False, *decoding: Any) -> Coded:
        moment = self._clock.place(seconds, time.monotonic())
        if codec in CODECS:  # under intra refresh, parameter sets mark where to join
            kinds = nal.unit_types(codec, data)
            if key := key or bool(kinds & {*nal.KEY_SLICES[codec], nal.PARAMETER_SETS[codec][0]}):
                data = self._with_parameter_sets(codec, data)
        return Coded(message_header(moment + self._wall, "camera"), codec, data, moment, key, *decoding)

    def _with_parameter_sets(self, codec: str, data: bytes) -> bytes:
        """A recording may begin at any key frame, even one that lost its own, or whose camera sent them only once."""
        units, wanted = nal.units(data), nal.PARAMETER_SETS[codec]
        found = {kind: [unit for unit in units if nal.unit_type(codec, unit[0]) == kind] for kind in wanted}
        self._parameter_sets |= {kind: sets for kind, sets in found.items() if sets}
        if all(found.values()):
            return data
        sets = [unit for kind in wanted for unit in self._parameter_sets.get(kind, [])]
        return nal.annex_b([*sets, *(unit for unit in units if unit not in sets and not nal.is_delimiter(codec, unit))])

    def _demuxed(self, packets: Iterator[Any], stream: Any) -> Iterator[Coded]:
        """The frames of a container's av.Stream."""
        av, codec, extra = load_av(), stream.codec_context.name, stream.codec_context.extradata or b""
        self.aspect = stream.sample_aspect_ratio if self.finite else None  # a camera's may change
        if codec not in CODECS:
            # A copy, since a recorder may need it after the container has been closed.
            described = av.open(io.BytesIO(), "w", format="nut").add_stream_from_template(stream, opaque=True)
            for packet in packets:
                yield self._coded(
                    codec, bytes(packet), _seconds(packet), packet.is_keyframe, stream.codec_context, described
                )
            return
        filters = av.bitstream.BitStreamFilterContext(f"{codec}_mp4toannexb", stream) if extra[:1] == b"\1" else None
        if not filters:
            self._with_parameter_sets(codec, extra)  # RTSP may give them only in its description
        for packet in packets:
            seconds, key = _seconds(packet), packet.is_keyframe
            self.lost_packets += packet.is_corrupt
            try:
                data = b"".join(map(bytes, filters.filter(packet))) if filters else bytes(packet)
            except av.FFmpegError:
                continue
            yield self._coded(codec, data, seconds, key)


def _seconds(packet: Any) -> float | None:
    return None if packet.pts is None else float(packet.pts * packet.time_base)
