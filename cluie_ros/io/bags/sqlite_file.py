"""rosbag2's sqlite3 files. `rosbags` refuses one that is cut, so they are read here."""

import contextlib
import itertools
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from cluie_ros.io.bags.storage import Channel, Record, Storage, StorageWriter, Survey

TABLES = """
CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
CREATE TABLE metadata(id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL);
CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE message_definitions(id INTEGER PRIMARY KEY, topic_type TEXT NOT NULL, encoding TEXT NOT NULL,
    encoded_message_definition TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
"""
SIDE_FILES = ("-wal", "-journal")


class SqliteStorage(Storage):
    def _connect(self) -> contextlib.closing[sqlite3.Connection]:
        sides = [side for end in SIDE_FILES if (side := Path(f"{self.path}{end}")).is_file() and side.stat().st_size]
        if sides and self.scratch not in self.path.parents:  # recovery writes, so it is done on a copy
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            for file in (self.path, *sides):
                shutil.copyfile(file, folder / file.name)
            self.path = folder / self.path.name
        address = self.path.resolve().as_uri() + ("" if sides else "?immutable=1")
        database = sqlite3.connect(address, uri=True, check_same_thread=False)  # one thread at a time uses it
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA writable_schema=ON")  # lets a file be read that is shorter than it says
        return contextlib.closing(database)

    def _survey(self, survey: Survey) -> None:
        with self._connect() as database:
            channels = _channels(database)
            survey.counts.update(dict.fromkeys(channels.values(), 0))
            for number, time in self._whole_rows(database.execute("SELECT topic_id, timestamp FROM messages")):
                survey.add(channels[number], time)
            with contextlib.suppress(sqlite3.OperationalError):  # Humble's files have no such table
                for (text,) in database.execute("SELECT metadata FROM metadata"):
                    self.own_metadata = str(text)
        with self.path.open("rb") as file:
            header = file.read(32)
        if self.path.stat().st_size < int.from_bytes(header[16:18], "big") * int.from_bytes(header[28:32], "big"):
            raise EOFError

    def _records(self, topics: Collection[str], start: int) -> Iterator[Record]:
        with self._connect() as database:
            channels = {number: channel for number, channel in _channels(database).items() if channel.topic in topics}
            # In the order written, and with no use of the index, whose pages may lie beyond a cut.
            query = (
                "SELECT topic_id, timestamp, data FROM messages NOT INDEXED "
                f"WHERE timestamp >= ? AND topic_id IN ({', '.join('?' * len(channels))})"
            )
            for number, time, data in self._whole_rows(database.execute(query, [start, *channels])):
                yield Record(channels[number], time, data)

    def _whole_rows(self, rows: sqlite3.Cursor) -> Iterator[Any]:
        """SQLite fills a half-written page with zeros, so where there is one the last row is not trusted."""
        if self.path.stat().st_size % rows.connection.execute("PRAGMA page_size").fetchone()[0] == 0:
            return rows
        return (row for row, _ in itertools.pairwise(rows))


def _channels(database: sqlite3.Connection) -> dict[int, Channel]:
    definitions = {}
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'").fetchone():
        query = "SELECT topic_type, encoded_message_definition, encoding FROM message_definitions"
        definitions = {name: (text, form) for name, text, form in database.execute(query)}
    channels = {}
    for row in map(dict, database.execute("SELECT * FROM topics")):
        text, form = definitions.get(row["type"], ("", ""))
        digest, qos = row.get("type_description_hash", ""), row.get("offered_qos_profiles", "")
        channels[row["id"]] = Channel(row["name"], row["type"], row["serialization_format"], text, form, digest, qos)
    return channels


class SqliteSink(StorageWriter):
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, check_same_thread=False)  # one thread at a time uses it
        self._database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;" + TABLES)  # it is a draft
        self._channels: dict[Channel, int] = {}
        self._defined: set[str] = set()

    def sign(self, record: str) -> None:
        self._database.execute("CREATE TABLE cluie_ros(record TEXT NOT NULL)")
        self._database.execute("INSERT INTO cluie_ros VALUES (?)", [record])

    def add(self, channel: Channel) -> None:
        number = self._channels[channel] = len(self._channels) + 1
        row = number, channel.topic, channel.type_name, channel.serialization, channel.qos, channel.digest
        self._database.execute("INSERT INTO topics VALUES (?, ?, ?, ?, ?, ?)", row)
        if channel.definition_format and channel.type_name not in self._defined:
            self._defined.add(channel.type_name)
            definition = channel.type_name, channel.definition_format, channel.definition, channel.digest
            self._database.execute("INSERT INTO message_definitions VALUES (NULL, ?, ?, ?, ?)", definition)

    def write(self, record: Record) -> None:
        row = self._channels[record.channel], record.time, record.data
        self._database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)

    def finish(self, metadata: str, version: int) -> None:
        self._database.execute("INSERT INTO schema VALUES (?, 'cluie_ros')", [4 if version >= 8 else 3])
        self._database.execute("INSERT INTO metadata VALUES (NULL, ?, ?)", [version, metadata])
        self._database.commit()

    def close(self) -> None:
        self._database.close()
