"""MCAP files."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import cast

from mcap import records
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.writer import CompressionType, Writer

from cluie_ros.bags.storage import MAX_MESSAGE_BYTES, Channel, Record, Sink, Storage, Survey

QOS, DIGEST = "offered_qos_profiles", "topic_type_hash"


def _channel(schema: records.Schema | None, channel: records.Channel) -> Channel:
    return Channel(
        topic=channel.topic,
        type_name=schema.name if schema else "",
        serialization=channel.message_encoding,
        definition=schema.data.decode(errors="surrogateescape") if schema else "",
        definition_format=schema.encoding if schema else "",
        digest=channel.metadata.get(DIGEST, ""),
        qos=channel.metadata.get(QOS, ""),
    )


class McapStorage(Storage):
    _indexed = False

    def _survey(self, survey: Survey) -> None:
        try:
            with self.path.open("rb") as file:
                summary = SeekingReader(file, record_size_limit=MAX_MESSAGE_BYTES).get_summary()
        except Exception:  # no footer; the scan below finds out how much is left
            summary = None
        if not summary or not (statistics := summary.statistics) or not summary.chunk_indexes:
            for record in self._read(None, 0):
                survey.add(record.channel, record.time)
            return
        self._indexed = True
        for number, channel in summary.channels.items():
            count = statistics.channel_message_counts.get(number, 0)
            survey.counts[_channel(summary.schemas.get(channel.schema_id), channel)] += count
        if statistics.message_count:
            survey.widen(statistics.message_start_time, statistics.message_end_time)

    def _records(self, topics: Collection[str], start: int) -> Iterator[Record]:
        return self._read(list(topics), start)

    def _read(self, topics: list[str] | None, start: int) -> Iterator[Record]:
        channels: dict[int, Channel] = {}
        with self.path.open("rb") as file:
            kind = SeekingReader if self._indexed else NonSeekingReader
            reader = kind(file, validate_crcs=True, record_size_limit=MAX_MESSAGE_BYTES)
            # Sorting a file with no index would read all of it into memory, and lose it all at the cut.
            for schema, channel, message in reader.iter_messages(
                topics, log_time_order=self._indexed, starting_at=start
            ):
                if channel.id not in channels:
                    channels[channel.id] = _channel(schema, channel)
                yield Record(
                    channels[channel.id], message.log_time, message.data, message.publish_time, message.sequence
                )


class McapSink(Sink):
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._writer = Writer(self._file, compression=CompressionType.NONE, enable_crcs=False)  # as rosbag2 records
        self._writer.start(profile="ros2", library="cluie_ros")
        self._schemas: dict[tuple[str, str, str], int] = {}
        self._channels: dict[Channel, int] = {}

    def add(self, channel: Channel) -> None:
        key = channel.type_name, channel.definition_format, channel.definition
        if key not in self._schemas:
            self._schemas[key] = self._writer.register_schema(*key[:2], key[2].encode(errors="surrogateescape"))
        metadata = {QOS: channel.qos} | ({DIGEST: channel.digest} if channel.digest else {})
        number = self._writer.register_channel(channel.topic, channel.serialization, self._schemas[key], metadata)
        self._channels[channel] = number

    def write(self, record: Record) -> None:
        sent = record.time if record.sent is None else record.sent
        data = cast(bytes, record.data)  # it only copies them, which a view allows too
        self._writer.add_message(self._channels[record.channel], record.time, data, sent, record.sequence)

    def finish(self, metadata: str, version: int) -> None:
        self._writer.add_metadata("rosbag2", {"serialized_metadata": metadata})
        self._writer.finish()

    def close(self) -> None:
        self._file.close()
