"""ROS 1 bags. One that lost its index is read front to back."""

import io
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from rosbags.interfaces import Connection
from rosbags.rosbag1 import Reader, Writer
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from cluie_ros.io.bags.storage import MAX_MESSAGE_BYTES, Channel, Record, Storage, StorageWriter, Survey

MAGIC = b"#ROSBAG V2.0\n"


def _indexed_channel(connection: Connection) -> Channel:
    caller, latching = connection.ext
    qos = "" if latching is None else str(latching)
    definition = connection.msgdef.data
    return Channel(connection.topic, connection.msgtype, "ros1", definition, "ros1msg", connection.digest, qos, caller)


def _scanned_channel(topic: str, description: bytes) -> Channel:
    stored = Header.read(io.BytesIO(len(description).to_bytes(4, "little") + description))
    fields = {name: value.decode() for name, value in stored.items()}
    return Channel(
        topic,
        normalize_msgtype(fields["type"]),
        "ros1",
        fields["message_definition"],
        "ros1msg",
        fields["md5sum"],
        fields.get("latching", ""),
        fields.get("callerid"),
    )


def _scan(file: BinaryIO, end: int, channels: dict[int, Channel]) -> Iterator[Record]:
    while file.tell() < end:
        header, length = Header.read(file), read_uint32(file)
        kind = header.get_uint8("op")
        if kind == RecordType.CHUNK and header.get_string("compression") == "none":
            continue  # its records follow as they are, and those before a cut are good
        if length > MAX_MESSAGE_BYTES:
            raise EOFError
        data = read_bytes(file, length)
        if kind == RecordType.CHUNK:
            chunk = decompressors[header.get_string("compression")](data)
            yield from _scan(io.BytesIO(chunk), len(chunk), channels)
        elif kind == RecordType.CONNECTION:
            channels[header.get_uint32("conn")] = _scanned_channel(header.get_string("topic"), data)
        elif kind == RecordType.MSGDATA:
            yield Record(channels[header.get_uint32("conn")], header.get_time("time"), data)


class Ros1Storage(Storage):
    _indexed = False

    def _survey(self, survey: Survey) -> None:
        try:
            with Reader(self.path) as reader:
                for connection in reader.connections:
                    survey.counts[_indexed_channel(connection)] += connection.msgcount
                if reader.message_count:
                    survey.widen(reader.start_time, reader.end_time - 1)
            self._indexed = True
        except Exception:
            self.damage = "has no index, so its recording was cut short"
            for record in self._scanned():
                survey.add(record.channel, record.time)

    def _records(self, topics: Collection[str], start: int) -> Iterator[Record]:
        if not self._indexed:
            yield from (record for record in self._scanned() if record.channel.topic in topics)
            return
        with Reader(self.path) as reader:
            if wanted := [connection for connection in reader.connections if connection.topic in topics]:
                channels = {connection.id: _indexed_channel(connection) for connection in wanted}
                for connection, time, data in reader.messages(wanted, start):
                    yield Record(channels[connection.id], time, data)

    def _scanned(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("not a ROS 1 bag")
            yield from _scan(file, self.path.stat().st_size, {})


class Ros1Sink(StorageWriter):
    def __init__(self, path: Path) -> None:
        self._writer = Writer(path)
        self._writer.open()
        self._connections: dict[Channel, Connection] = {}
        self._record = ""

    def sign(self, record: str) -> None:
        """A ROS 1 bag has no field of its own but a connection's caller, so the enhanced images name it as that."""
        self._record = record

    def add(self, channel: Channel) -> None:
        is_ours = "/enhanced/" in channel.topic and channel.type_name.endswith("Image")
        self._connections[channel] = self._writer.add_connection(
            channel.topic,
            channel.type_name,
            msgdef=channel.definition,
            md5sum=channel.digest,
            callerid=self._record if is_ours else channel.caller,
            latching=int(channel.qos) if channel.qos else None,
        )

    def write(self, record: Record) -> None:
        self._writer.write(self._connections[record.channel], record.time, record.data)

    def finish(self, metadata: str, version: int) -> None:
        self._writer.close()

    def close(self) -> None:
        if self._writer.bio:
            self._writer.bio.close()
