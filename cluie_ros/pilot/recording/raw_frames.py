"""Makes whatever a camera gives into frames that a recorder can keep."""

import math
import time
from collections.abc import Callable

from cluie_ros.base.mailbox import Mailbox
from cluie_ros.io.messages import CompressedImage, DecodedImage, Decoder, EncodedFrame, Message, VideoPacket
from cluie_ros.io.messages.packets import PacketStream
from cluie_ros.pilot.encoder import H264Encoder
from cluie_ros.stream.result import FrameResult

BACKLOG_BYTES = 256 << 20  # of images that may wait for the encoder
DRAIN_TIMEOUT_S = 20.0
PRE_ROLL_BYTES = 64 << 20
PRE_ROLL_TIMEOUT_S = 5.0  # with no frame, after which it is no longer the start of what comes next
TOO_SLOW = "this computer is too slow to encode the raw frames"
_CODECS = {b"\xff\xd8\xff": "mjpeg", b"\x89PNG": "png"}  # by how an image begins


def as_it_came(message: Message, packets: PacketStream) -> EncodedFrame | None:
    """None for an image that has to be encoded."""
    if isinstance(message, EncodedFrame):
        return message
    if isinstance(message, VideoPacket):
        return packets.of_message(message)
    if not isinstance(message, CompressedImage):
        return None
    data = bytes(message.data)
    codec = next((codec for start, codec in _CODECS.items() if data.startswith(start)), None)
    return packets.frame(codec, data, message.header.seconds, key=True) if codec else None


class PreRoll:
    """The frames since the last key frame, with which a recording can begin at once."""

    def __init__(self) -> None:
        self._frames: list[EncodedFrame] = []
        self._bytes = 0
        self._added_at = 0.0

    def add(self, frame: EncodedFrame) -> None:
        if frame.key or frame.after_outage or self._bytes > PRE_ROLL_BYTES:
            self._frames = []
            self._bytes = 0
        if frame.key or self._frames:
            self._frames.append(frame)
            self._bytes += len(frame.data)
            self._added_at = time.monotonic()

    def frames(self) -> list[EncodedFrame]:
        return self._frames if time.monotonic() - self._added_at < PRE_ROLL_TIMEOUT_S else []


class RawEncoder:
    """Encodes every image, on a thread of its own, or else tells `lose` why not. `done` is called after the last."""

    def __init__(
        self,
        bit_depth: int,
        keep: Callable[[EncodedFrame], None],
        lose: Callable[[str], None],
        done: Callable[[], None],
    ) -> None:
        self._decoder = Decoder(bit_depth)
        self._encoder = H264Encoder([keep], bitrate=None)
        self._lose = lose
        self._bytes_put = 0  # counted by whoever puts them
        self._bytes_taken = 0  # and by this thread
        self._out_of_time = False
        self._inbox = Mailbox("raw encoder", self._encode, done)

    def put(self, message: Message) -> None:
        if self._bytes_put - self._bytes_taken > BACKLOG_BYTES:
            self._lose(TOO_SLOW)
            return
        self._bytes_put += _size(message)
        self._inbox.put((message, time.monotonic()))

    def _encode(self, arrivals: list[tuple[Message, float]]) -> None:
        while arrivals:
            message, arrived_at = arrivals.pop(0)  # which frees each as it goes
            if self._out_of_time:
                self._lose(TOO_SLOW)
                continue
            try:
                for meta, decode in self._decoder.decode(message):
                    frame = decode()
                    self._encoder.send(FrameResult(frame, frame, meta), arrived_at)
            except Exception as error:  # whatever it was, the next frame gets its chance
                self._lose(f"a frame could not be encoded ({error})")
            self._bytes_taken += _size(message)

    def stop(self) -> None:
        self._inbox.close(0)

    def close(self) -> None:
        self._inbox.close(DRAIN_TIMEOUT_S)
        self._out_of_time = True
        self._inbox.close(None)


def _size(message: Message) -> int:
    return 3 * math.prod(message.frame.shape) if isinstance(message, DecodedImage) else len(message.data)
