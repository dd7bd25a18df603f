"""MCAP files."""

import io
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary
from mcap.writer import CompressionType, Writer

from cluie_ros.base.provenance import FIELD
from cluie_ros.io.bags.messages import typestore
from cluie_ros.io.bags.storage import (
    MAX_MESSAGE_BYTES,
    Attachment,
    Channel,
    Extra,
    Metadata,
    Record,
    Storage,
    StorageWriter,
    Survey,
)

QOS, DIGEST = "offered_qos_profiles", "topic_type_hash"
ROSBAG2, SERIALIZED = "rosbag2", "serialized_metadata"
RECORD_HEADER, FOOTER_TAIL = 9, 28  # bytes: an opcode and a length; the footer's fields and the magic


def _channel(schema: records.Schema | None, channel: records.Channel) -> Channel:
    return Channel(
        topic=channel.topic,
        type_name=schema.name if schema else "",
        serialization=channel.message_encoding,
        definition=schema.data.decode(errors="surrogateescape") if schema else "",
        definition_format=schema.encoding if schema else "",
        digest=channel.metadata.get(DIGEST, ""),
        qos=channel.metadata.get(QOS, ""),
        keys=tuple((key, value) for key, value in channel.metadata.items() if key not in (QOS, DIGEST)),
    )


class McapStorage(Storage):
    """Read a chunk at a time and in the order written, so that damage costs only its own chunk."""

    in_time_order = False

    def __init__(self, path: Path, scratch: Path) -> None:
        super().__init__(path, scratch)
        self._summary: Summary | None = None
        self._lost: dict[int, int] = {}  # each damaged chunk's time

    def _survey(self, survey: Survey) -> None:
        try:
            with self.path.open("rb") as file:
                summary = SeekingReader(file, record_size_limit=MAX_MESSAGE_BYTES).get_summary()
        except Exception:  # no footer; the scan below finds out how much is left
            summary = None
        if not summary or not (statistics := summary.statistics) or not _is_sound(summary, self.path):
            for record in self._read(None, 0):
                survey.add(record.channel, record.time)
            return
        self._summary = summary
        self.data_checksum = _has_data_checksum(self.path)
        for each in self._indexed_extras(summary, attachments=False):
            if isinstance(each, records.Metadata) and each.name == ROSBAG2:
                self.own_metadata = each.metadata.get(SERIALIZED, "")
        starts = [index.message_start_time for index in summary.chunk_indexes]
        self.in_time_order = starts == sorted(starts)
        for number, channel in summary.channels.items():
            count = statistics.channel_message_counts.get(number, 0)
            survey.counts[_channel(summary.schemas.get(channel.schema_id), channel)] += count
        if statistics.message_count:
            survey.widen(statistics.message_start_time, statistics.message_end_time)

    def _records(self, topics: Collection[str], start: int) -> Iterator[Record]:
        return self._read(topics, start)

    def _indexed_extras(self, summary: Summary, attachments: bool) -> Iterator[object]:
        with self.path.open("rb") as file:
            for index in summary.metadata_indexes:
                file.seek(index.offset + RECORD_HEADER)
                yield records.Metadata.read(ReadDataStream(file))
            for place in summary.attachment_indexes if attachments else ():
                file.seek(place.offset + RECORD_HEADER)
                yield records.Attachment.read(ReadDataStream(file))

    def _scanned(self) -> Iterator[object]:
        with self.path.open("rb") as file:
            yield from StreamReader(file, emit_chunks=True, record_size_limit=MAX_MESSAGE_BYTES).records

    def extras(self) -> Iterator[Extra]:
        try:
            for each in self._indexed_extras(self._summary, attachments=True) if self._summary else self._scanned():
                if isinstance(each, records.Attachment):
                    yield Attachment(each.name, each.media_type, each.data, each.create_time, each.log_time)
                elif isinstance(each, records.Metadata) and each.name not in (ROSBAG2, FIELD):  # those are written anew
                    yield Metadata(each.name, each.metadata)
        except Exception as error:
            self._note(error)

    def _chunks(self, file: BinaryIO, summary: Summary, wanted: set[int], start: int) -> Iterator[object]:
        for index in summary.chunk_indexes:
            if index.message_end_time >= start and wanted & set(index.message_index_offsets or wanted):
                file.seek(index.chunk_start_offset + RECORD_HEADER)
                try:
                    yield records.Chunk.read(ReadDataStream(io.BytesIO(file.read(index.chunk_length))))
                except Exception:
                    self._lose(index.chunk_start_offset, index.message_start_time)

    def _unpacked(self, outer: Iterable[object]) -> Iterator[object]:
        for record in outer:
            if not isinstance(record, records.Chunk):
                yield record
                continue
            try:
                if record.uncompressed_size > MAX_MESSAGE_BYTES:
                    raise ValueError
                inner = breakup_chunk(record, validate_crc=True)
            except Exception:
                self._lose(record.message_start_time, record.message_start_time)
            else:
                yield from inner

    def _lose(self, name: int, time: int) -> None:
        self._lost[name] = time
        first = self._summary.statistics.message_start_time if self._summary and self._summary.statistics else None
        place = "" if first is None else f", the first at {max(0, min(self._lost.values()) - first) / 1e9:.2f} s"
        self.damage = f"has {len(self._lost)} damaged chunk{'s' if len(self._lost) > 1 else ''} of messages{place}"

    def _read(self, topics: Collection[str] | None, start: int) -> Iterator[Record]:
        summary = self._summary
        schemas = dict(summary.schemas) if summary else {}
        channels = {n: _channel(schemas.get(c.schema_id), c) for n, c in summary.channels.items()} if summary else {}
        with self.path.open("rb") as file:
            if summary:
                wanted = {number for number, channel in channels.items() if topics is None or channel.topic in topics}
                outer = self._chunks(file, summary, wanted, start)
            else:
                outer = StreamReader(file, emit_chunks=True, record_size_limit=MAX_MESSAGE_BYTES).records
            for record in self._unpacked(outer):
                if isinstance(record, records.Schema):
                    schemas.setdefault(record.id, record)
                elif isinstance(record, records.Channel):
                    channels.setdefault(record.id, _channel(schemas.get(record.schema_id), record))
                elif not isinstance(record, records.Message):
                    continue
                elif not (channel := channels.get(record.channel_id)):
                    self.damage = self.damage or "has messages whose topic is lost"
                elif topics is None or channel.topic in topics:
                    yield Record(channel, record.log_time, record.data, record.publish_time, record.sequence)


def _is_sound(summary: Summary, path: Path) -> bool:
    """Whether the index can be trusted, by the checksum that the footer may hold."""
    with path.open("rb") as file:
        end = file.seek(-FOOTER_TAIL, io.SEEK_END) + 16
        first, _, checksum = struct.unpack("<QQI", file.read(20))
        file.seek(first)
        return bool(summary.chunk_indexes) and checksum in (0, zlib.crc32(file.read(end - first)))


def _has_data_checksum(path: Path) -> bool:
    """It is the last field before the summary."""
    with path.open("rb") as file:
        file.seek(-FOOTER_TAIL, io.SEEK_END)
        file.seek(int.from_bytes(file.read(8), "little") - 4)
        return any(file.read(4))


def _definition(channel: Channel) -> tuple[str, str]:
    """Its format and its text. Humble's sqlite3 files hold none, and MCAP's readers need one."""
    store = typestore("cdr")
    if channel.definition or channel.serialization != "cdr" or channel.type_name not in store.types:
        return channel.definition_format, channel.definition
    return "ros2msg", store.generate_msgdef(channel.type_name, ros_version=2)[0]


class McapSink(StorageWriter):
    def __init__(self, path: Path, data_checksum: bool) -> None:
        self._file = path.open("wb")
        self._writer = Writer(self._file, compression=CompressionType.NONE, enable_data_crcs=data_checksum)
        self._writer.start(profile="ros2", library="cluie_ros")
        self._schemas: dict[tuple[str, str, str], int] = {}
        self._channels: dict[Channel, int] = {}

    def sign(self, record: str) -> None:
        self._writer.add_metadata(FIELD, {"record": record})

    def add(self, channel: Channel) -> None:
        key = channel.type_name, *_definition(channel)
        if key not in self._schemas:
            self._schemas[key] = self._writer.register_schema(*key[:2], key[2].encode(errors="surrogateescape"))
        metadata = {QOS: channel.qos} | ({DIGEST: channel.digest} if channel.digest else {}) | dict(channel.keys)
        number = self._writer.register_channel(channel.topic, channel.serialization, self._schemas[key], metadata)
        self._channels[channel] = number

    def write(self, record: Record) -> None:
        sent = record.time if record.sent is None else record.sent
        data = cast(bytes, record.data)  # it only copies them, which a view allows too
        self._writer.add_message(self._channels[record.channel], record.time, data, sent, record.sequence)

    def attach(self, extra: Extra) -> None:
        if isinstance(extra, Attachment):
            self._writer.add_attachment(extra.created, extra.time, extra.name, extra.media_type, extra.data)
        else:
            self._writer.add_metadata(extra.name, extra.values)

    def finish(self, metadata: str, version: int) -> None:
        self._writer.add_metadata(ROSBAG2, {SERIALIZED: metadata})
        self._writer.finish()

    def close(self) -> None:
        self._file.close()
