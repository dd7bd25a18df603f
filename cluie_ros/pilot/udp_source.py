"""A UDP port, and whatever arrives on it: RTP, MPEG-TS, or something that can only be named."""

import contextlib
import dataclasses
import ipaddress
import socket
import time
from collections.abc import Iterator
from types import SimpleNamespace

from cluie_ros.base.system import multicast_host, widen_receive_buffer
from cluie_ros.io.messages import EncodedFrame
from cluie_ros.io.messages.packets import Arrival
from cluie_ros.io.video_files.pyav import load_av, open_input
from cluie_ros.io.video_files.reader import packets_of
from cluie_ros.pilot.addresses import Address, refusal
from cluie_ros.pilot.rtp.jitter_buffer import REORDER_TIMEOUT_S
from cluie_ros.pilot.rtp.packet import RtpPacket, parse
from cluie_ros.pilot.rtp.receiver import Receiver
from cluie_ros.pilot.source import Source

SILENCE_TIMEOUT_S = 1.0
UNKNOWN_CODEC_TIMEOUT_S = 5.0  # of RTP with no parameter set
RECEIVE_BUFFER = 8 << 20

_SWITCHED = "the image has switched to another camera that sends to the same port"
_WOULD_WORK = "send H.264 or H.265 as RTP or MPEG-TS, or serve the camera over RTSP"
_BY_PAYLOAD_TYPE = {26: "JPEG", 31: "H.261", 32: "MPEG-2 video", 34: "H.263", **dict.fromkeys(range(19), "sound")}
_BY_BEGINNING = {
    (b"\0\0\1", b"\0\0\0\1"): "bare video, with no RTP around it",
    (b"\xff\xd8\xff",): "bare JPEGs",
    (b"\x1a\x45\xdf\xa3", b"\x1f\x43\xb6\x75"): "Matroska",
}
_TS_PACKET, _TS_SYNC, _TS_PAYLOAD_TYPE = 188, 0x47, 33
_TS_OPTIONS = {"analyzeduration": "1", "probesize": "2000000", "fpsprobesize": "0"}


def _transport_stream(datagram: bytes) -> bytes:
    """The MPEG-TS in it, bare or inside RTP. FFmpeg, unless told otherwise, cuts that at any byte."""
    if datagram[1:2] and datagram[1] & 0x7F == _TS_PAYLOAD_TYPE and (packet := parse(datagram)):
        datagram = packet.payload
    syncs = datagram[::_TS_PACKET]
    return datagram if len(datagram) >= _TS_PACKET and syncs.count(_TS_SYNC) == len(syncs) else b""


def _is_mavlink(datagram: bytes) -> bool:
    overhead = {b"\xfd": 12, b"\xfe": 8}.get(datagram[:1])
    return bool(overhead and len(datagram) > 1 and len(datagram) - datagram[1] in (overhead, overhead + 13))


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
        self._socket.settimeout(REORDER_TIMEOUT_S)
        self._understood_at = self._heard_at = time.monotonic()
        self._stranger = ""  # what is known of the packets that give no image

    def _receive(self) -> tuple[bytes, object]:
        """A datagram and who sent it, or nothing after a moment."""
        try:
            datagram, sender = self._socket.recvfrom(65536)
        except TimeoutError:
            return b"", None
        now = time.monotonic()
        if now - self._heard_at > SILENCE_TIMEOUT_S:
            self._understood_at = now - SILENCE_TIMEOUT_S
            self._stranger = ""
        self._heard_at = now
        return datagram, sender

    def _messages(self) -> Iterator[EncodedFrame]:
        receiver = Receiver()
        while not self._closed.is_set():
            datagram, sender = self._receive()
            now = time.monotonic()
            if receiver.silence(now) > SILENCE_TIMEOUT_S / 2 and (first := _transport_stream(datagram)):
                yield from self._transport_frames(first, sender)
                continue
            packet = parse(datagram)
            lost_before, camera_before = receiver.lost, receiver.camera
            units = receiver.receive(packet, now)
            self._count_lost(receiver.lost - lost_before)
            if receiver.camera != camera_before:
                self._announce(_SWITCHED)
            elif units and self._current_notice() != _SWITCHED and receiver.rivalled(now):
                self._announce("a second camera sends to the same port, and is ignored; give each its own port")
            for unit in units:
                self._understood_at = now
                arrival = Arrival(unit.arrived_at, unit.whole, after_loss=unit.lost_before > 0)
                frame = self._packets.frame(unit.codec, unit.data, unit.seconds, arrival=arrival)
                yield dataclasses.replace(frame, after_outage=frame.after_outage or unit.restarts, camera=unit.camera)
            self._explain(datagram, packet, now)

    def _explain(self, datagram: bytes, packet: RtpPacket | None, now: float) -> None:
        """Why no frame comes, if none does."""
        if now - self._heard_at > SILENCE_TIMEOUT_S:
            self._complain(f"waiting for RTP video on {self.name}")
        puzzled_for = now - self._understood_at
        if puzzled_for <= SILENCE_TIMEOUT_S:
            self._stranger = ""
            return
        if not datagram:
            return
        here = f"on {self.name}"
        if packet and (kind := _BY_PAYLOAD_TYPE.get(packet.payload_type)) and not self._stranger:
            self._stranger = f"the RTP {here} is not H.264 or H.265, but {kind}; {_WOULD_WORK}"
        elif kind := next((name for starts, name in _BY_BEGINNING.items() if datagram.startswith(starts)), None):
            self._stranger = f"the packets {here} are {kind}; {_WOULD_WORK}"
        elif _is_mavlink(datagram):
            self._stranger = f"the packets {here} are MAVLink telemetry; give the video's port, which is often 5600"
        elif not self._stranger and puzzled_for > UNKNOWN_CODEC_TIMEOUT_S:
            unknown_rtp = f"the RTP {here} is not H.264 or H.265, or never repeats its parameter sets"
            unknown = unknown_rtp if packet else f"the packets {here} are neither RTP nor MPEG-TS"
            self._stranger = f"{unknown}; {_WOULD_WORK}"
            return  # the next datagram may yet tell more
        self._complain(self._stranger or f"waiting for a key frame {here}")

    def _transport_frames(self, first: bytes, sender: object) -> Iterator[EncodedFrame]:
        """Until that sender falls silent."""
        waiting, wrapped, heard_at = first, False, time.monotonic()

        def read(count: int) -> bytes:
            nonlocal waiting, wrapped, heard_at
            deadline = time.monotonic() + SILENCE_TIMEOUT_S
            while not waiting and time.monotonic() < deadline and not self._closed.is_set():
                datagram, source = self._receive()
                if source == sender:
                    heard_at = time.monotonic()
                    inside = _transport_stream(datagram)
                    wrapped = inside != datagram if inside else wrapped
                    waiting = inside if wrapped else datagram
            given, waiting = waiting[:count], waiting[count:]
            return given

        reader = SimpleNamespace(read=read)
        with contextlib.suppress(load_av().FFmpegError), open_input(reader, format="mpegts", options=_TS_OPTIONS) as ts:
            if (stream := next(iter(ts.streams.video), None)) and stream.codec_context:
                for frame in self._demuxed(filter(None, packets_of(ts, [stream])), stream):
                    self._understood_at = time.monotonic()
                    # What FFmpeg held while it probed a short burst comes out only at the timeout.
                    yield dataclasses.replace(frame, arrived_at=min(frame.arrived_at or heard_at, heard_at))
                return
        if time.monotonic() - self._heard_at < SILENCE_TIMEOUT_S:
            self._complain(f"the MPEG-TS on {self.name} holds no video that FFmpeg knows; {_WOULD_WORK}")

    def close(self) -> None:
        super().close()
        self._socket.close()
