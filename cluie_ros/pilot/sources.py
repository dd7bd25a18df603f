"""Where video comes from. Each source has a thread, waits for its camera, and comes back when the camera does."""

import abc
import contextlib
import ipaddress
import logging
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.system import multicast_host, widen_receive_buffer
from cluie_ros.io.messages import nal
from cluie_ros.io.messages.video import CODECS
from cluie_ros.io.recordings import Window, kind_of, open_recording
from cluie_ros.io.recordings.base import message_header
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.io.video_files.pyav import load_av, open_input
from cluie_ros.io.video_files.reader import open_video, packets_of
from cluie_ros.pilot import rtp
from cluie_ros.pilot.addresses import EVERYWHERE, Address, public, refusal, udp_address

log = logging.getLogger(__name__)

FORMS = "expected udp://ADDRESS:PORT, rtsp://HOST:PORT/PATH, /dev/videoN or a recording"
SILENCE = 1.0  # seconds
UNKNOWN_CODEC = 5.0  # seconds of RTP with no parameter set
RETRY, TIMEOUT = 0.5, 3.0  # seconds between attempts; and that a connection may say nothing
CLOCK_SLIP = 0.5  # seconds by which the camera's clock may leave ours before it is set again
RECEIVE_BUFFER = 8 << 20


@dataclass(frozen=True)
class Coded:
    """One frame as the camera sent it, with the fields of a video message. H.264 and H.265 have start codes."""

    header: Any
    format: str
    data: bytes
    pts: float  # seconds, by this computer's steady clock
    key: bool
    context: Any = None  # for other codecs: the av.CodecContext that decodes it
    stream: Any = None  # and the av.Stream that it came from


class Source(abc.ABC):
    coded = True  # whether it gives Coded frames, which can be recorded
    finite = False  # whether it is a recording

    def __init__(self, name: str) -> None:
        self.name = name
        self.trouble = f"waiting for {name}"  # empty while frames come
        self.ended = threading.Event()  # only a recording ends
        self.failure = ""  # if it ended by one
        self.lost_packets = 0
        self._closed = threading.Event()
        self._offset, self._wall = 0.0, time.time() - time.monotonic()
        self._thread: threading.Thread | None = None
        self._said = ""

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

    def _complain(self, trouble: str) -> None:
        """Once, until something else happens."""
        self.trouble = trouble
        if trouble != self._said:
            self._said = trouble
            log.warning("%s", trouble)

    def _coded(self, codec: str, data: bytes, seconds: float | None, key: bool = False, stream: Any = None) -> Coded:
        """The camera's own intervals are kept, on this computer's clock."""
        now = time.monotonic()
        if seconds is None or abs(seconds + self._offset - now) > CLOCK_SLIP:
            self._offset = now - (seconds or 0)
        moment = (seconds or 0) + self._offset
        if codec in CODECS:  # under intra refresh, parameter sets mark where to join
            key = bool(nal.unit_types(codec, data) & {*nal.KEY_SLICES[codec], *nal.PARAMETER_SETS[codec][:1]})
        header = message_header(moment + self._wall, "camera")
        return Coded(header, codec, data, moment, key, stream and stream.codec_context, stream)


class RtpSource(Source):
    def __init__(self, address: Address) -> None:
        super().__init__(f"udp://{address}")
        self.address = address
        self._socket = socket.socket(address.family, socket.SOCK_DGRAM)
        try:
            widen_receive_buffer(self._socket, RECEIVE_BUFFER)
            host = ipaddress.ip_address(address.host)
            self._socket.bind((multicast_host(address.host), address.port) if host.is_multicast else address)
            if host.is_multicast and host.version == 4:
                self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, host.packed + bytes(4))
        except OSError as error:
            self._socket.close()
            remedy = (
                "give this computer's own address or 0.0.0.0, and a port that no viewer such as QGroundControl holds"
            )
            raise refusal(address, error, remedy) from error
        self._socket.settimeout(rtp.PATIENCE)

    def _messages(self) -> Iterator[Coded]:
        sequencer, assembler = rtp.Sequencer(), rtp.Assembler()
        heard_at = understood_at = time.monotonic()
        while not self._closed.is_set():
            with contextlib.suppress(TimeoutError):
                if packet := rtp.parse(self._socket.recv(65536)):
                    sequencer.put(packet, time.monotonic())
            now = time.monotonic()
            for packet in sequencer.take(now):
                heard_at, self.lost_packets = now, sequencer.lost
                for unit in assembler.add(packet):
                    understood_at = now
                    yield self._coded(unit.codec, unit.data, unit.timestamp / rtp.CLOCK_RATE)
            if now - heard_at > SILENCE:
                understood_at = now
                self._complain(f"waiting for RTP video on {self.name}")
            elif now - understood_at > UNKNOWN_CODEC:
                self._complain(f"the RTP on {self.name} is not H.264 or H.265, or never repeats its parameter sets")

    def close(self) -> None:
        super().close()
        self._socket.close()


class _Demuxed(Source):
    def _packets(self, packets: Iterator[Any], stream: Any) -> Iterator[Coded]:
        codec, extra = stream.codec_context.name, stream.codec_context.extradata or b""
        if codec not in CODECS:
            for packet in packets:
                yield self._coded(codec, bytes(packet), _seconds(packet), packet.is_keyframe, stream)
            return
        filters = (
            load_av().bitstream.BitStreamFilterContext(f"{codec}_mp4toannexb", stream) if extra[:1] == b"\1" else None
        )
        for packet in packets:
            seconds, key = _seconds(packet), packet.is_keyframe
            try:
                data = b"".join(map(bytes, filters.filter(packet))) if filters else bytes(packet)
            except load_av().FFmpegError:
                continue
            if key and not filters and nal.PARAMETER_SETS[codec][0] not in nal.unit_types(codec, data):
                data = extra + data  # RTSP may give them only once, in its description
            yield self._coded(codec, data, seconds)


def _seconds(packet: Any) -> float | None:
    return None if packet.pts is None else float(packet.pts * packet.time_base)


class CameraSource(_Demuxed):
    """RTSP, or a V4L2 device."""

    def __init__(self, url: str) -> None:
        super().__init__(public(url))
        self._url = url
        quick = {"analyzeduration": "1", "probesize": "32", "fpsprobesize": "0"}
        rtsp = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "timeout": str(round(TIMEOUT * 1e6))}
        # A USB camera reaches its full size and rate only when it compresses.
        forms = [{"input_format": name} for name in ("h264", "mjpeg")]
        self._attempts = (
            [("v4l2", quick | form) for form in (*forms, {})] if url[0] == "/" else [("rtsp", quick | rtsp)]
        )

    def _open(self) -> Any:
        av = load_av()
        for form, options in self._attempts[:-1]:
            with contextlib.suppress(av.FFmpegError):
                return open_input(self._url, format=form, options=options, timeout=TIMEOUT)
        return open_input(self._url, format=self._attempts[-1][0], options=self._attempts[-1][1], timeout=TIMEOUT)

    def _messages(self) -> Iterator[Coded]:
        av = load_av()
        while not self._closed.is_set():
            reason = "it ended its stream"
            try:
                with self._open() as container:
                    if (stream := next(iter(container.streams.video), None)) and stream.codec_context:
                        yield from self._packets((each for each in container.demux(stream) if each.size), stream)
                    else:
                        reason = "it has no video in a codec that FFmpeg knows"
            except av.FFmpegError as error:  # whose own text holds the URL, password and all
                reason = "it doesn't answer" if isinstance(error, av.ExitError) else str(error.strerror)
            self._complain(f"waiting for {self.name}: {reason}")
            self._closed.wait(RETRY)


class VideoSource(_Demuxed):
    finite = True

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._container, self._stream = open_video(path)

    def _messages(self) -> Iterator[Coded]:
        interval = 1 / float(self._stream.guessed_rate or 30)
        with self._container:
            packets = enumerate(filter(None, packets_of(self._container, [self._stream])))
            timed = ((n * interval if p.dts is None else float(p.dts * p.time_base), p) for n, p in packets)
            yield from self._packets((packet for _, packet in paced(timed)), self._stream)


class BagSource(Source):
    """Its first camera. A folder of pictures plays at 30 a second."""

    coded, finite = False, True

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._recording = open_recording(path, 30.0)
        self._track = self._recording.tracks()[0]

    def _messages(self) -> Iterator[Any]:
        with contextlib.closing(self._recording):
            messages = paced(self._recording.messages(self._track, Window()))
            yield from (message for _, message in messages if not isinstance(message, FrameError))


def is_remote(text: str) -> bool:
    """Whether it is an RTSP address. Raises if it is no source at all; nothing is opened."""
    scheme = text.partition("://")[0].lower() if "://" in text else ""
    if scheme in ("udp", "rtp"):
        udp_address(text, "source", EVERYWHERE)
        return False
    with contextlib.suppress(ValueError):
        if scheme in ("rtsp", "rtsps") and urlsplit(text).hostname and urlsplit(text).port != 0:
            return True
    if scheme or not (_is_device(text) or Path(text).expanduser().exists()):
        raise CluieError(f"the source is '{public(text)}'{'' if scheme else ', which does not exist'}; {FORMS}")
    return False


def _is_device(text: str) -> bool:
    return bool(re.match(r"/dev/(video\d+$|v4l/)", text))


def open_source(text: str) -> Source:
    load_av()
    if is_remote(text) or _is_device(text):
        return CameraSource(text)
    if "://" in text:
        return RtpSource(udp_address(text, "source", EVERYWHERE))
    path = Path(text).expanduser()
    return VideoSource(path) if kind_of(path) == "video" else BagSource(path)
