"""Messages between the node and its worker: a JSON header and raw bytes, over a socket pair."""

import json
import socket
import struct
from typing import Any

LENGTHS = struct.Struct("<II")


def send(channel: socket.socket, header: dict[str, Any], payload: bytes = b"") -> None:
    text = json.dumps(header).encode()
    channel.sendall(LENGTHS.pack(len(text), len(payload)) + text + payload)


def receive(channel: socket.socket) -> tuple[dict[str, Any], bytearray]:
    """Raises EOFError once the other side is gone."""
    text, payload = (_read(channel, length) for length in LENGTHS.unpack(_read(channel, LENGTHS.size)))
    return json.loads(text), payload


def _read(channel: socket.socket, length: int) -> bytearray:
    data = bytearray(length)
    rest = memoryview(data)
    while rest:
        if not (count := channel.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
    return data
