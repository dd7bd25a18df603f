"""Where the enhanced video is sent. Each place has a thread and a queue, so that none holds up another."""

import abc
import contextlib
import logging
import socket
import subprocess
from typing import Any

from cluie_ros.base.mailbox import Mailbox
from cluie_ros.base.system import spawn
from cluie_ros.io.messages import EncodedFrame
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.pilot.addresses import Address, public
from cluie_ros.pilot.credentials import with_credentials
from cluie_ros.pilot.muxing import TICK
from cluie_ros.stream.channel import receive, send

log = logging.getLogger(__name__)

PACKET_BYTES = 1200
_BACKLOG = 2.0  # seconds of video that may wait
_ANSWER = 10.0  # seconds that the publisher may take over one frame


class Destination(abc.ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.trouble = ""
        self._newest_pts = 0.0
        self._skipping = False
        self._outbox = Mailbox("destination", self._send, self._hang_up)

    @abc.abstractmethod
    def _write(self, frame: EncodedFrame) -> str:
        """Gives the reason, if the frame didn't go."""

    @abc.abstractmethod
    def _hang_up(self) -> None: ...

    def put(self, frame: EncodedFrame) -> None:
        self._newest_pts = frame.pts
        self._outbox.put(frame)

    def _send(self, frames: list[EncodedFrame]) -> None:
        """One that has fallen behind goes on from the next key frame."""
        for frame in frames:
            is_late = self._newest_pts - frame.pts > _BACKLOG
            self._skipping = is_late or (self._skipping and not frame.key)
            if not self._skipping:
                self._report(self._write(frame))

    def _report(self, reason: str) -> None:
        trouble = reason and f"can't send to {self.name}: {reason}"
        if trouble != self.trouble and not self._outbox.closed:
            if trouble:
                log.warning("%s; trying on", trouble)
            else:
                log.info("sending to %s", self.name)
        self.trouble = trouble

    def close(self) -> None:
        self._outbox.close()


class UdpViewer(Destination):
    """RTP H.264, the way that a BlueROV2 sends its own."""

    def __init__(self, address: Address) -> None:
        self._av = load_av()
        self._output: Any = None
        super().__init__(f"udp://{address}")

    def _write(self, frame: EncodedFrame) -> str:
        try:
            if not self._output:
                # As udp://, or FFmpeg would send RTCP to the next port, which may be another viewer's.
                url, options = f"{self.name}?pkt_size={PACKET_BYTES}", {"rtpflags": "skip_rtcp", "payload_type": "96"}
                self._output = self._av.open(url, "w", format="rtp", container_options=options)
                self._output.add_stream("libx264", 30, width=16, height=16)  # it only names the codec
            packet = self._av.Packet(frame.data)
            packet.stream, packet.time_base = self._output.streams[0], TICK
            packet.pts = packet.dts = round(frame.pts / TICK)
            self._output.mux(packet)
        except self._av.FFmpegError as error:
            self._hang_up()
            return str(error.strerror)
        return ""

    def _hang_up(self) -> None:
        output, self._output = self._output, None
        if output:
            with contextlib.suppress(self._av.FFmpegError):
                output.close()


class RtspPublisher(Destination):
    """Publishes from a process of its own, since PyAV stops every thread while it waits for a server to answer."""

    def __init__(self, url: str) -> None:
        self._url = with_credentials(url)
        self._publisher: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        super().__init__(public(url))

    def _write(self, frame: EncodedFrame) -> str:
        try:
            self._publisher = self._publisher or spawn("cluie_ros.pilot.publisher", {"OPENBLAS_NUM_THREADS": "1"})
            channel = self._publisher[1]
            channel.settimeout(_ANSWER)
            send(channel, {"url": self._url, "pts": frame.pts, "key": frame.key}, frame.data)
            return str(receive(channel)[0]["reason"])
        except (EOFError, OSError):
            self._hang_up()
            return "it doesn't answer"

    def _hang_up(self) -> None:
        publisher, self._publisher = self._publisher, None
        if publisher:
            process, channel = publisher
            channel.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.kill()
            process.wait()
