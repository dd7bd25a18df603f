"""Where video comes from: a camera over RTSP or V4L2, a UDP port, or a recording."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.io.messages import EncodedFrame
from cluie_ros.io.recordings import Window, kind_of, open_recording
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.io.video_files.pyav import load_av, open_input
from cluie_ros.io.video_files.reader import open_video, packets_of
from cluie_ros.pilot import v4l2
from cluie_ros.pilot.addresses import EVERYWHERE, Address, is_rtsp, public, udp_address
from cluie_ros.pilot.credentials import with_credentials
from cluie_ros.pilot.source import Source
from cluie_ros.pilot.udp_source import RtpSource

FORMS = "expected udp://ADDRESS:PORT, rtsp://HOST:PORT/PATH, /dev/videoN or a recording"
RETRY_INTERVAL_S = 0.5
SILENCE_TIMEOUT_S = 3.0

_UDP_SCHEMES = ("udp", "rtp", "udp265", "mpegts")  # as BlueOS and QGroundControl spell them; the packets tell the rest
_QUICK = {"analyzeduration": "1", "probesize": "32", "fpsprobesize": "0"}
_RTSP = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "timeout": str(round(SILENCE_TIMEOUT_S * 1e6))}


class CameraSource(Source):
    """RTSP, or a V4L2 device."""

    def __init__(self, url: str) -> None:
        super().__init__(url if url[0] == "/" else public(url))
        self._url = url if url[0] == "/" else with_credentials(url)

    def _open(self) -> Any:
        if self._url[0] != "/":
            return open_input(self._url, format="rtsp", options=_QUICK | _RTSP, timeout=SILENCE_TIMEOUT_S)
        device, _, query = self._url.partition("?")
        mode = v4l2.best_mode(device, query)
        return open_input(
            device, format="v4l2", options=_QUICK | (mode.options() if mode else {}), timeout=SILENCE_TIMEOUT_S
        )

    def _messages(self) -> Iterator[EncodedFrame]:
        av = load_av()
        while not self._closed.is_set():
            reason = "it ended its stream"
            try:
                with self._open() as container:
                    if (stream := next(iter(container.streams.video), None)) and stream.codec_context:
                        yield from self._demuxed((each for each in container.demux(stream) if each.size), stream)
                    else:
                        reason = "it has no video in a codec that FFmpeg knows"
            except (av.FFmpegError, OSError) as error:  # whose own text holds the URL, password and all
                reason = "it doesn't answer" if isinstance(error, av.ExitError) else str(error.strerror)
            except CluieError as error:
                reason = str(error)
            self._complain(f"waiting for {self.name}: {reason}")
            self._closed.wait(RETRY_INTERVAL_S)


class VideoSource(Source):
    finite = True

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._container, self._stream = open_video(path)

    def _messages(self) -> Iterator[EncodedFrame]:
        interval = 1 / float(self._stream.guessed_rate or 30)
        with self._container:
            packets = enumerate(filter(None, packets_of(self._container, [self._stream])))
            timed = ((n * interval if p.dts is None else float(p.dts * p.time_base), p) for n, p in packets)
            yield from self._demuxed((packet for _, packet in paced(timed)), self._stream)


class BagSource(Source):
    """Its first camera. A folder of images plays at 30 a second."""

    encoded = False
    finite = True

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._recording = open_recording(path, None if kind_of(path) == "bag" else 30.0)
        self._track = self._recording.tracks()[0]

    def _messages(self) -> Iterator[Any]:
        with contextlib.closing(self._recording):
            messages = paced(self._recording.messages(self._track, Window()))
            yield from (message for _, message in messages if not isinstance(message, FrameError))


def _listening_address(text: str) -> Address | None:
    scheme, marks, rest = text.strip().partition("://")
    return udp_address(f"udp://{rest}", "source", EVERYWHERE) if marks and scheme.lower() in _UDP_SCHEMES else None


def is_remote(text: str) -> bool:
    """Whether it is an RTSP address. Raises if it is no source at all; nothing is opened."""
    if _listening_address(text) or is_rtsp(text):
        return is_rtsp(text)
    if _is_device(text):
        v4l2.wishes(text.partition("?")[2])
    elif "://" in text or not Path(text).expanduser().exists():
        raise CluieError(f"the source is '{public(text)}'{'' if '://' in text else ', which does not exist'}; {FORMS}")
    return False


def _is_device(text: str) -> bool:
    return bool(re.match(r"/dev/(video\d+($|\?)|v4l/)", text))


def open_source(text: str) -> Source:
    load_av()
    if is_remote(text) or _is_device(text):
        return CameraSource(text)
    if address := _listening_address(text):
        return RtpSource(address)
    path = Path(text).expanduser()
    return VideoSource(path) if kind_of(path) == "video" else BagSource(path)
