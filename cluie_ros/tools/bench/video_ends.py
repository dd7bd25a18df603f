"""The two ends of a video link, on loopback. Each frame shows its number in bars, by which the viewer times it."""

import contextlib
import itertools
import socket
import time
from fractions import Fraction

import numpy as np

from cluie_ros.io.messages import EncodedFrame, Header
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.io.video_files.pyav import load_av, views_of
from cluie_ros.pilot.addresses import LOOPBACK, Address
from cluie_ros.pilot.destinations import UdpViewer
from cluie_ros.pilot.udp_source import RtpSource
from cluie_ros.stream.parameters import BITRATE
from cluie_ros.water.dive import Dive

RATE, KEY_EVERY, FRAMES = 30, 30, 60  # the frames are played in a loop
BITS, BAR = 6, 32  # pixels


def free_address(kind: socket.SocketKind = socket.SOCK_DGRAM) -> Address:
    with socket.socket(type=kind) as free:
        free.bind((LOOPBACK, 0))
        return Address(*free.getsockname())


def film(width: int, height: int) -> list[bytes]:
    """H.264 as a BlueROV2 sends it: 10 Mbit/s, with no B-frames. Made beforehand, it costs nothing to play."""
    av, dive = load_av(), Dive(width, height)
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.time_base, encoder.framerate, encoder.bit_rate = Fraction(1, RATE), Fraction(RATE), BITRATE
    encoder.options = {"preset": "superfast", "tune": "zerolatency", "g": str(KEY_EVERY), "sc_threshold": "0"}
    packets = []
    for number in range(FRAMES):
        pixels = dive.frame(min(number, FRAMES - number) / RATE)
        bits = number >> np.arange(BITS) & 1
        pixels[: 2 * BAR, : BITS * BAR] = 255 * np.kron([bits, 1 - bits], np.ones((BAR, BAR)))[..., None]
        image = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p")
        image.pts = number
        packets += [bytes(packet) for packet in encoder.encode(image)]
    return packets


class Ends:
    """A camera that sends to `source`, and a viewer that decodes what comes to `destination`."""

    def __init__(self) -> None:
        self._av, self._viewer = load_av(), RtpSource(free_address())
        self.source, self.destination = free_address(), self._viewer.address
        self._decoder = self._av.CodecContext.create("h264", "r")
        self._decoder.thread_type = "SLICE"
        self._sent_at: dict[int, float] = {}
        self._delays: list[float] = []
        self._camera, self._count = UdpViewer(self.source), itertools.count()
        self._viewer.start(self._show)

    def play(self, packets: list[bytes], seconds: float) -> tuple[int, list[float]]:
        """How many frames were sent, and the delay of each that was shown."""
        self._delays, count = [], round(seconds * RATE)
        for _, number in paced((number / RATE, number % FRAMES) for number in range(count)):
            key = number % KEY_EVERY == 0
            self._sent_at[number] = time.monotonic()
            self._camera.put(EncodedFrame(Header(0, ""), "h264", packets[number], next(self._count) / RATE, key))
        time.sleep(0.3)
        self._sent_at.clear()
        return count, self._delays

    def restart_camera(self) -> None:
        """It comes back under another name and with other numbers, as a real one does."""
        self._camera.close()
        self._camera = UdpViewer(self.source)

    def _show(self, frame: EncodedFrame) -> None:
        with contextlib.suppress(self._av.FFmpegError):
            for image in self._decoder.decode(self._av.Packet(frame.data)):
                upper, lower = views_of(image)[0][BAR // 2 : 2 * BAR : BAR, BAR // 2 : BITS * BAR : BAR]
                if sent_at := self._sent_at.pop(int((upper > lower) @ (1 << np.arange(BITS))), None):
                    self._delays.append(time.monotonic() - sent_at)

    def close(self) -> None:
        self._camera.close()
        self._viewer.close()
