"""Writes a bag of the same kind as the one that was read."""

import contextlib
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import uncache_file
from cluie_ros.io.bags.mcap_file import McapSink
from cluie_ros.io.bags.reader import Bag
from cluie_ros.io.bags.ros1_file import Ros1Sink
from cluie_ros.io.bags.sqlite_file import SqliteSink
from cluie_ros.io.bags.storage import Channel, Record, StorageWriter, Survey

SUFFIXES = ".mcap", ".db3", ".bag"
PLUGINS = {".mcap": "mcap", ".db3": "sqlite3"}
UNCACHE_BYTES = 32 << 20


def _open_sink(file: Path, original: Bag) -> StorageWriter:
    if file.suffix == ".mcap":
        return McapSink(file, original.data_checksum)
    return SqliteSink(file) if file.suffix == ".db3" else Ros1Sink(file)


def _version(channels: Iterable[Channel], custom_data: dict[str, Any]) -> int:
    """The oldest that can hold these channels, so that Humble opens the copy of a Humble bag."""
    versions = [9 if re.search(r"reliability: *[a-z]", c.qos) else 8 if c.digest else 5 for c in channels]
    return max([*versions, 6 if custom_data else 5])


def _metadata(file: Path, survey: Survey, version: int, custom_data: dict[str, Any]) -> dict[str, Any]:
    def topic(channel: Channel) -> dict[str, Any]:
        return {
            "name": channel.topic,
            "type": channel.type_name,
            "serialization_format": channel.serialization,
            "offered_qos_profiles": (yaml.safe_load(channel.qos) or []) if version >= 9 else channel.qos,
        } | ({"type_description_hash": channel.digest} if version >= 8 else {})

    def extent() -> dict[str, Any]:
        return {
            "starting_time": {"nanoseconds_since_epoch": survey.first or 0},
            "duration": {"nanoseconds": (survey.last or 0) - (survey.first or 0)},
            "message_count": survey.counts.total(),
        }

    return {
        "version": version,
        "storage_identifier": PLUGINS.get(file.suffix),
        **extent(),
        "topics_with_message_count": [
            {"topic_metadata": topic(c), "message_count": n} for c, n in survey.counts.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.name],
        "files": [{"path": file.name, **extent()}],
        **({"custom_data": custom_data or None} if version >= 6 else {}),
        **({"ros_distro": "cluie_ros"} if version >= 8 else {}),
    }


@contextlib.contextmanager
def writing(
    target: Path, original: Bag, channels: Iterable[Channel], made_by: str, replace: bool = True
) -> Iterator[Callable[[Record], None]]:
    """Yields a function that writes a record. `target` is one file if it has a storage suffix, and else a folder."""
    bare, suffix = target.suffix in SUFFIXES, original.suffix
    if (suffix == ".bag") != (target.suffix == ".bag"):
        raise CluieError(f"the output {target.name} must end in .bag if, and only if, the input is a ROS 1 bag")
    survey = Survey()
    survey.counts.update(dict.fromkeys(channels, 0))
    with atomic.staged(target, replace) as draft:
        file = draft if bare else draft / f"{draft.name}_0{suffix}"
        file.parent.mkdir(exist_ok=True)
        try:
            with contextlib.closing(_open_sink(file, original)) as sink:
                sink.sign(made_by)
                for channel in survey.counts:
                    sink.add(channel)
                for extra in original.extras():
                    sink.attach(extra)
                cached = 0

                def write(record: Record) -> None:
                    nonlocal cached
                    sink.write(record)
                    survey.add(record.channel, record.time)
                    cached += len(record.data)
                    if cached >= UNCACHE_BYTES:
                        uncache_file(file)
                        cached = 0

                yield write
                version = _version(survey.counts, original.custom_data)
                metadata = _metadata(file, survey, version, original.custom_data)
                sink.finish(yaml.safe_dump(metadata, sort_keys=False), version)
        except sqlite3.Error as error:
            raise CluieError(f"can't write {target}: {error}") from error
        if not bare:
            (draft / "metadata.yaml").write_text(
                yaml.safe_dump({"rosbag2_bagfile_information": metadata}, sort_keys=False)
            )
