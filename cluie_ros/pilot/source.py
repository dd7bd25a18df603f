"""What every source of video is: a thread that waits for its camera, and comes back when the camera does."""

import abc
import dataclasses
import io
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cluie_ros.base.errors import CluieError
from cluie_ros.io.messages import EncodedFrame
from cluie_ros.io.messages.packets import Arrival, PacketStream
from cluie_ros.io.messages.video import CODECS
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.stream.stats import RateWindow

log = logging.getLogger(__name__)

NOTICE_S = 10.0  # for which one is shown


class SourceStatus(NamedTuple):
    trouble: str  # empty while frames come
    notice: str  # what a pilot should know, though frames come
    lost_packets: int
    recently_lost: int
    ended: bool  # only a recording ends


class Source(abc.ABC):
    encoded = True  # whether it gives EncodedFrames, and not a bag's messages
    finite = False  # whether it is a recording

    def __init__(self, name: str) -> None:
        self.name = name
        self.ended = threading.Event()
        self.failure = ""  # if it ended by one
        self._trouble = f"waiting for {name}"
        self._lost_packets = 0
        self._losses = RateWindow()
        self._closed = threading.Event()
        self._packets = PacketStream(is_file=self.finite)
        self._thread: threading.Thread | None = None
        self._logged_trouble = ""
        self._notice = ""
        self._noticed_at = -math.inf

    @property
    def label(self) -> str:
        """Its name with no local path."""
        return Path(self.name).name if self.finite else self.name

    @abc.abstractmethod
    def _messages(self) -> Iterator[Any]:
        """Until it is closed, or has no more."""

    def start(self, deliver: Callable[[Any], None]) -> None:
        self._thread = threading.Thread(target=self._run, args=[deliver], name="source", daemon=True)
        self._thread.start()

    def _run(self, deliver: Callable[[Any], None]) -> None:
        try:
            for message in self._messages():
                if self._closed.is_set():
                    return
                if self._trouble:
                    log.info("reading %s", self.name)
                    self._trouble = self._logged_trouble = ""
                deliver(message)
            self._trouble = f"{self.name} has ended"
        except Exception as error:
            reason = str(error) if isinstance(error, CluieError) else type(error).__name__
            self.failure = self._trouble = f"{self.name} can't be read: {reason}"
        finally:
            self.ended.set()

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join(0.3)

    def status(self) -> SourceStatus:
        recently_lost = round(sum(self._losses.values()))
        ended = self.finite and self.ended.is_set()
        return SourceStatus(self._trouble, self._current_notice(), self._lost_packets, recently_lost, ended)

    def _current_notice(self) -> str:
        return self._notice if time.monotonic() - self._noticed_at < NOTICE_S else ""

    def _announce(self, notice: str) -> None:
        if notice != self._current_notice():
            log.warning("%s", notice)
        self._notice = notice
        self._noticed_at = time.monotonic()

    def _complain(self, trouble: str) -> None:
        """Once, until something else happens."""
        self._trouble = trouble
        if trouble != self._logged_trouble:
            self._logged_trouble = trouble
            log.warning("%s", trouble)

    def _count_lost(self, packets: int) -> None:
        if packets:
            self._lost_packets += packets
            self._losses.add(packets)

    def _demuxed(self, packets: Iterator[Any], stream: Any) -> Iterator[EncodedFrame]:
        """The frames of a container's av.Stream. Whatever came before the container was opened is the past."""
        av, codec = load_av(), stream.codec_context.name
        details: dict[str, Any] = {
            "aspect": stream.sample_aspect_ratio if self.finite else None
        }  # a camera's may change
        extra, to_start_codes = stream.codec_context.extradata or b"", None
        if codec not in CODECS:
            # A copy, since a recorder may need it after the container has been closed.
            described = av.open(io.BytesIO(), "w", format="nut").add_stream_from_template(stream, opaque=True)
            details |= {"context": stream.codec_context, "stream": described}
        elif extra[:1] == b"\1":
            to_start_codes = av.bitstream.BitStreamFilterContext(f"{codec}_mp4toannexb", stream)
        else:
            self._packets.with_parameter_sets(codec, extra)  # RTSP may give them only in its description
        begun_at = None  # a demuxer holds a frame until the next one begins, however long that takes
        for number, packet in enumerate(packets):
            seconds = None if packet.pts is None else float(packet.pts * packet.time_base)
            key = packet.is_keyframe
            self._count_lost(packet.is_corrupt)
            try:
                data = b"".join(map(bytes, to_start_codes.filter(packet))) if to_start_codes else bytes(packet)
            except av.FFmpegError:
                continue
            frame = self._packets.frame(codec, data, seconds, key, Arrival(begun_at, not packet.is_corrupt))
            if not self.finite:
                begun_at = time.monotonic()
            yield dataclasses.replace(frame, after_outage=frame.after_outage or number == 0, **details)
