"""Makes whatever a camera gives into frames that a recorder can keep."""

import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.messages import Decoder, EncodedFrame, header_of, is_packet
from cluie_ros.io.messages.packets import PacketStream
from cluie_ros.pilot.encoder import H264Encoder

BACKLOG_BYTES = 256 << 20  # of images that may wait for the encoder
DRAIN_TIMEOUT_S = 20.0
PRE_ROLL_BYTES = 64 << 20
PRE_ROLL_TIMEOUT_S = 5.0  # with no frame, after which it is no longer the start of what comes next
TOO_SLOW = "this computer is too slow to encode the raw frames"
_CODECS = {b"\xff\xd8\xff": "mjpeg", b"\x89PNG": "png"}  # by how an image begins


def as_it_came(message: Any, packets: PacketStream) -> EncodedFrame | None:
    """None for an image that has to be encoded."""
    if isinstance(message, EncodedFrame):
        return message
    if is_packet(message):
        return packets.of_message(message)
    if hasattr(message, "step"):
        return None
    data = bytes(message.data)
    codec = next((codec for start, codec in _CODECS.items() if data.startswith(start)), None)
    return packets.frame(codec, data, header_of(message).seconds, key=True) if codec else None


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
        self._done = done
        self._queue: queue.SimpleQueue[tuple[Any, float] | None] = queue.SimpleQueue()
        self._bytes_put = 0  # counted by whoever puts them
        self._bytes_taken = 0  # and by this thread
        self._out_of_time = False
        self._thread = threading.Thread(target=self._run, name="raw encoder", daemon=True)
        self._thread.start()

    def put(self, message: Any) -> None:
        if self._bytes_put - self._bytes_taken > BACKLOG_BYTES:
            self._lose(TOO_SLOW)
            return
        self._bytes_put += _size(message)
        self._queue.put((message, time.monotonic()))

    def _run(self) -> None:
        for message, arrived_at in iter(self._queue.get, None):
            if self._out_of_time:
                self._lose(TOO_SLOW)
                continue
            try:
                for header, frame in self._decoder.decode(message):
                    self._encoder.send(frame(), IDENTITY, header.seconds, arrived_at=arrived_at)
            except Exception as error:  # whatever it was, the next frame gets its chance
                self._lose(f"a frame could not be encoded ({error})")
            self._bytes_taken += _size(message)
        self._done()

    def stop(self) -> None:
        self._queue.put(None)

    def close(self) -> None:
        self._thread.join(DRAIN_TIMEOUT_S)
        self._out_of_time = True
        self._thread.join()


def _size(message: Any) -> int:
    return int(message.step * message.height if hasattr(message, "step") else len(message.data))
