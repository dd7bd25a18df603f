"""Where each frame was taken, and how far from the scene: from what the user gave, and from a bag's own topics."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import digest, name_source
from cluie_ros.io.bags.files import bag_files
from cluie_ros.io.depth_images import DepthFolder, DepthTopic
from cluie_ros.io.image_files.exif import read_exif, taken_at
from cluie_ros.io.image_files.images import list_images
from cluie_ros.io.recordings import Recording, Sample
from cluie_ros.io.recordings.base import RangeOf
from cluie_ros.io.recordings.files import FolderRecording
from cluie_ros.io.telemetry import Series, Telemetry, read_telemetry

log = logging.getLogger(__name__)

Spans = list[tuple[datetime, datetime]]


@dataclass(frozen=True)
class Given:
    telemetry: tuple[Path, ...] = ()
    offset: float = 0.0
    choices: Mapping[str, str] = field(default_factory=dict)
    range: str = ""  # a folder of depth images, or a topic

    @property
    def depth_folder(self) -> Path | None:
        return Path(self.range) if self.range and Path(self.range).is_dir() else None

    def settings(self) -> dict[str, object]:
        """For the record of what made an output. It names no folder."""
        files = " ".join(name_source(file, bag_files(file)) for file in self.telemetry)
        folder = self.depth_folder
        settings = {
            "telemetry": files and digest(files.encode(errors="surrogateescape")),
            "telemetry_offset": self.offset,
            "telemetry_source": dict(self.choices),
            "range": name_source(folder, list_images(folder, recursive=True)) if folder else self.range,
        }
        return {name: value for name, value in settings.items() if value}


class Whereabouts:
    """`dates` gives the camera's times, and is called only if there are files of telemetry."""

    def __init__(self, given: Given, dates: Callable[[], Spans]) -> None:
        self.asked = self.unranged = 0  # frames whose range was sought; those that had none
        self._given = given
        self._found: list[Series] = []
        self._of_bags: dict[Path, Telemetry] = {}
        self._depths = DepthFolder(folder) if (folder := given.depth_folder) else None
        self.of_files = Telemetry([])
        if given.telemetry:
            if not (spans := dates()):
                raise CluieError(
                    "the input has no time of day to match the telemetry by: no EXIF date or creation_time"
                )
            near = spans[0][0].timestamp() + given.offset
            self._found = [series for file in given.telemetry for series in read_telemetry(file, near)]
            self.of_files = self._chosen(self._found, given.choices)
            if mismatch := self.of_files.mismatch(spans):
                raise CluieError(mismatch)

    def _chosen(self, found: list[Series], choices: Mapping[str, str]) -> Telemetry:
        telemetry = Telemetry(found, choices, self._given.offset)
        for line in telemetry.describe():
            log.info("%s", line, extra={"once": True})
        return telemetry

    def _range_topic(self, recording: Recording) -> tuple[str, str] | None:
        """With its type."""
        name = self._given.range
        if not name or self._depths:
            return None
        topics = recording.topics()
        if not (found := [(topic, kind) for topic, kind in topics.items() if topic.strip("/") == name.strip("/")]):
            raise CluieError(f"--range is {name}, which is neither a folder nor a topic of {recording.path.name}")
        return found[0]

    def telemetry(self, recording: Recording) -> Telemetry:
        """Files come before a bag's own topics."""
        if not recording.topics():
            return self.of_files
        if recording.path not in self._of_bags:
            topic, kind = self._range_topic(recording) or ("", "")
            choices = {**self._given.choices, **({"altitude": topic} if kind.endswith("Range") else {})}
            self._of_bags[recording.path] = telemetry = self._chosen(self._found + recording.telemetry(), choices)
            if mismatch := telemetry.mismatch(recording.dates()):
                log.warning("%s", mismatch)
        return self._of_bags[recording.path]

    def _counted(self, distance: float | Array | None) -> float | Array | None:
        self.asked += 1
        self.unranged += distance is None
        return distance

    def range_of_file(self, file: Path, name: Path) -> float | Array | None:
        """`name` is its path within the input."""
        if self._given.range and not self._depths:
            raise CluieError(f"--range is {self._given.range}, which is no folder")
        depth = self._depths.of(name) if self._depths else None
        if depth is not None or "altitude" not in self.of_files.chosen:
            return self._counted(depth)
        return self._counted(self.of_files.at(taken_at(read_exif(file))).altitude)

    def ranges(self, recording: Recording) -> RangeOf:
        """For one ignore one camera."""
        if isinstance(recording, FolderRecording):
            return lambda sample: self.range_of_file(recording.file_of(sample), Path(sample.header.frame_id))
        if self._depths:
            raise CluieError("a folder of depth images goes with a folder of images; give --telemetry, or a topic")
        telemetry, (topic, kind) = self.telemetry(recording), self._range_topic(recording) or ("", "Range")
        depths = None if kind.endswith("Range") else DepthTopic(recording, topic)

        def range_of(sample: Sample) -> float | Array | None:
            depth = depths.of(sample) if depths else None
            return self._counted(telemetry.at(recording.taken_at(sample)).altitude if depth is None else depth)

        return range_of

    def complaint(self, usual_range: float) -> str:
        """After a survey map was applied."""
        remedy = "; give --telemetry or --range" if self.unranged == self.asked else ""
        outcome = f"and got the map's correction for {usual_range:.1f} m, which burns nothing out"
        return f"{self.unranged} of {self.asked} frames had no range, {outcome}{remedy}" if self.unranged else ""
