"""What the storage formats have in common."""

import abc
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cluie_ros.base.errors import CluieError

MAX_MESSAGE_BYTES = 1 << 30


@dataclass(frozen=True)
class Channel:
    """A topic as one file records it, with all that a faithful copy needs."""

    topic: str
    type_name: str
    serialization: str = "cdr"  # or ros1
    definition: str = ""
    definition_format: str = ""
    digest: str = ""
    qos: str = ""  # YAML, kept as text; in ROS 1, the latching flag
    caller: str | None = None  # ROS 1 only
    keys: tuple[tuple[str, str], ...] = ()  # MCAP only: the rest of the channel's metadata

    @property
    def ros_type(self) -> str:
        """BlueOS records a ROS message under Foxglove's own name for it."""
        foxglove = self.serialization == "cdr" and self.type_name.startswith("foxglove.")
        return self.type_name.replace("foxglove.", "foxglove_msgs/msg/") if foxglove else self.type_name

    @property
    def latched(self) -> bool:
        return self.qos == "1" or "durability: 1" in self.qos or "transient_local" in self.qos


class Record(NamedTuple):
    channel: Channel
    time: int  # nanoseconds, when it was recorded
    data: bytes | memoryview
    sent: int | None = None  # when it was published, where the format keeps that
    sequence: int = 0


class Attachment(NamedTuple):
    name: str
    media_type: str
    data: bytes
    created: int
    time: int


class Metadata(NamedTuple):
    name: str
    values: dict[str, str]


Extra = Attachment | Metadata  # what an MCAP file holds beside its messages


@dataclass
class Survey:
    counts: Counter[Channel] = field(default_factory=Counter)  # holds channels with no message too
    first: int | None = None
    last: int | None = None

    def add(self, channel: Channel, time: int) -> None:
        self.counts[channel] += 1
        self.widen(time, time)

    def widen(self, first: int | None, last: int | None) -> None:
        times = [time for time in (self.first, self.last, first, last) if time is not None]
        self.first, self.last = min(times, default=None), max(times, default=None)


class Storage(abc.ABC):
    """One file, read only. Damage ends a reading early and is described in `damage`; it never raises."""

    in_time_order = True  # roughly; if not, a late message doesn't mean that no earlier one follows

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self.scratch = path, scratch
        self.damage = ""
        self.own_metadata = ""  # rosbag2's YAML, which a file holds too
        self.data_checksum = False  # whether one covers all of the file's data

    def extras(self) -> Iterator[Extra]:
        return iter(())

    @abc.abstractmethod
    def _survey(self, survey: Survey) -> None: ...

    @abc.abstractmethod
    def _records(self, topics: Collection[str], start: int) -> Iterator[Record]:
        """It may also give records from before `start`."""

    def survey(self) -> Survey:
        survey = Survey()
        try:
            self._survey(survey)
        except Exception as error:  # the libraries meet a cut with errors of every kind
            self._note(error)
        return survey

    def records(self, topics: Collection[str], start: int = 0) -> Iterator[Record]:
        try:
            yield from self._records(topics, start)
        except Exception as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        if isinstance(error, OSError) and error.errno:
            self.damage = f"can't be read to its end ({error.strerror})"
        else:
            self.damage = self.damage or "is cut short or damaged"


class StorageWriter(abc.ABC):
    """A bag being written."""

    @abc.abstractmethod
    def sign(self, record: str) -> None:
        """Keeps the record of what made the bag. It is called first, which puts that near the start of the file."""

    @abc.abstractmethod
    def add(self, channel: Channel) -> None: ...

    @abc.abstractmethod
    def write(self, record: Record) -> None: ...

    def attach(self, extra: Extra) -> None:
        raise CluieError(f"only MCAP can keep the bag's '{extra.name}'; give an output that ends in .mcap, or a folder")

    @abc.abstractmethod
    def finish(self, metadata: str, version: int) -> None:
        """`metadata` is rosbag2's, as YAML."""

    @abc.abstractmethod
    def close(self) -> None:
        """Lets go of the file, finished or not."""
