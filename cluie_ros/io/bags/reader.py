"""A whole bag: its files in order, what they hold, and what is missing from them."""

import contextlib
import hashlib
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
import zstandard

from cluie_ros.base.errors import CluieError
from cluie_ros.io.bags.files import bag_files, storage_suffix
from cluie_ros.io.bags.mcap_file import McapStorage
from cluie_ros.io.bags.ros1_file import Ros1Storage
from cluie_ros.io.bags.sqlite_file import SqliteStorage
from cluie_ros.io.bags.storage import MAX_MESSAGE_BYTES, Channel, Extra, Record, Storage, Survey
from cluie_ros.io.image_files.images import natural_key

STORAGES: dict[str, type[Storage]] = {".mcap": McapStorage, ".db3": SqliteStorage, ".bag": Ros1Storage}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message starts so
MAX_METADATA_BYTES = 1 << 24
DISORDER = 10**9  # nanoseconds by which a recorder may write messages out of order


class Bag:
    """Never writes to the bag. `losses` lists whatever is missing, and grows if a reading finds more."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        self.losses: list[str] = []
        self.survey = Survey()
        self.listed: dict[str, str] = {}  # the type of each topic that metadata.yaml names
        self.custom_data: dict[str, Any] = {}  # what `ros2 bag record --custom-data` stored
        self._scratch = tempfile.TemporaryDirectory(prefix="cluie-bag-")
        self._completed: dict[Channel, Channel] = {}
        self._damage: dict[str, str] = {}
        self._files: list[tuple[Storage, Survey]] = []
        try:
            self._open(path.parent if path.name == "metadata.yaml" else path)
        except BaseException:
            self.close()
            raise

    def _open(self, path: Path) -> None:
        files = sorted(bag_files(path), key=natural_key)
        if not files:
            raise CluieError(f"{path} holds no .mcap or .db3 file; give the folder that `ros2 bag record` made")
        self.suffix = storage_suffix(files[0])
        for file in files:
            storage = STORAGES[storage_suffix(file)](self._unpacked(file), Path(self._scratch.name))
            survey = storage.survey()
            self._files.append((storage, survey))
            self.survey.counts.update(survey.counts)
            self.survey.widen(survey.first, survey.last)
            self._note_damage(storage)
            with contextlib.suppress(yaml.YAMLError, AttributeError, TypeError, ValueError):
                self.custom_data |= yaml.safe_load(storage.own_metadata[:MAX_METADATA_BYTES]).get("custom_data") or {}
        self.data_checksum = any(storage.data_checksum for storage, _ in self._files)
        if path.is_dir():
            self._check_promises(path, {file.name for file in files})
        if self.survey.first is None:
            raise CluieError(f"{path} holds no message that can be read" + "".join(f"; {loss}" for loss in self.losses))

    def _unpacked(self, file: Path) -> Path:
        if file.suffix != ".zstd":
            return file
        target = Path(self._scratch.name) / file.stem
        with file.open("rb") as packed, target.open("wb") as unpacked:
            try:
                shutil.copyfileobj(
                    zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True), unpacked
                )
            except zstandard.ZstdError:
                self.losses.append(f"{file.name} can't be decompressed to its end")
        return target

    def _check_promises(self, folder: Path, found: set[str]) -> None:
        try:
            with (folder / "metadata.yaml").open("rb") as file:
                promises = yaml.safe_load(file.read(MAX_METADATA_BYTES))["rosbag2_bagfile_information"]
            listed = {Path(name).name for name in promises["relative_file_paths"]}
            promised = int(promises["message_count"])
            topics = [entry["topic_metadata"] for entry in promises["topics_with_message_count"]]
            digests = {topic["name"]: str(topic.get("type_description_hash") or "") for topic in topics}
            offers = {topic["name"]: topic.get("offered_qos_profiles") or "" for topic in topics}
            offers = {name: each if isinstance(each, str) else yaml.safe_dump(each) for name, each in offers.items()}
            self.custom_data |= promises.get("custom_data") or {}
            self.listed = {str(topic["name"]): str(topic.get("type")) for topic in topics}
        except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
            self.notes.append("There is no usable metadata.yaml, so the files were read as they are.")
            return
        # Some writers keep a type's hash or the QoS here alone, and a copy of the bag should still have them.
        self._completed = {
            c: replace(c, digest=c.digest or digests.get(c.topic, ""), qos=c.qos or offers.get(c.topic, ""))
            for c in self.survey.counts
        }
        counts, self.survey.counts = self.survey.counts, Counter()
        for channel, count in counts.items():
            self.survey.counts[self._completed[channel]] += count
        self.losses += [f"{name} is listed in metadata.yaml but is missing" for name in sorted(listed - found)]
        if (held := self.survey.counts.total()) < promised:
            self.losses.append(f"metadata.yaml promises {promised} messages, and the files hold {held}")

    def _note_damage(self, storage: Storage) -> None:
        if storage.damage:  # a later reading may have found more
            earlier = self._damage.get(storage.path.name)
            self.losses[:] = [loss for loss in self.losses if loss != earlier]
            self._damage[storage.path.name] = f"{storage.path.name} {storage.damage}"
            self.losses.append(self._damage[storage.path.name])

    def extras(self) -> Iterator[Extra]:
        """Each once, though every file of a split bag may repeat it."""
        seen = set()
        for storage, _ in self._files:
            for extra in storage.extras():
                if (digest := hashlib.sha256(repr(extra).encode()).digest()) not in seen:
                    seen.add(digest)
                    yield extra
            self._note_damage(storage)

    def topics(self) -> dict[str, tuple[str, int]]:
        """Each topic's type and number of messages."""
        counts: Counter[str] = Counter()
        for channel, count in self.survey.counts.items():
            counts[channel.topic] += count
        return {channel.topic: (channel.ros_type, counts[channel.topic]) for channel in self.survey.counts}

    def records(
        self, topics: Collection[str], start: int = 0, end: float = float("inf")
    ) -> Generator[Record, None, None]:
        """Those recorded from `start` up to `end`, in nanoseconds."""
        for storage, survey in self._files:
            if survey.first is None or survey.last is None or survey.last < start or survey.first >= end:
                continue
            read = 0
            for record in storage.records(topics, start):
                read += 1
                if record.time >= end + DISORDER and storage.in_time_order:
                    self._note_damage(storage)
                    return
                if start <= record.time < end:
                    yield self._decompressed(
                        record._replace(channel=self._completed.get(record.channel, record.channel))
                    )
            self._note_damage(storage)
            held = sum(count for channel, count in survey.counts.items() if channel.topic in topics)
            on_topic = f" on {next(iter(topics))}" if len(topics) == 1 else ""
            loss = f"{storage.path.name} promises {held} messages{on_topic}, and gave {read}"
            if start <= survey.first and read < held and loss not in self.losses:
                self.losses.append(loss)

    def _decompressed(self, record: Record) -> Record:
        if record.channel.serialization != "cdr" or record.data[:4] != ZSTD_MAGIC:
            return record
        try:
            if zstandard.frame_content_size(record.data) <= MAX_MESSAGE_BYTES:
                return record._replace(data=zstandard.decompress(record.data, max_output_size=MAX_MESSAGE_BYTES))
        except zstandard.ZstdError:
            pass
        if (loss := f"a message on {record.channel.topic} can't be decompressed") not in self.losses:
            self.losses.append(loss)
        return record

    def close(self) -> None:
        self._scratch.cleanup()
