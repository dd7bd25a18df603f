"""A bag as a recording."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.topic_names import base_topic, is_unread_twin
from cluie_ros.io.bags.messages import deserialize
from cluie_ros.io.bags.reader import Bag
from cluie_ros.io.bags.storage import Record
from cluie_ros.io.dive_folder import describe_files, strays_in_bag
from cluie_ros.io.messages import IMAGE_TYPES, Message, VideoPacket, from_ros, is_depth
from cluie_ros.io.messages.decoder import spelling_of
from cluie_ros.io.recordings.base import Recording, Sample, Timed, Window
from cluie_ros.io.recordings.timeline import LONGEST_DROPOUT, SECOND, Timeline, heard_until, usual_interval
from cluie_ros.io.telemetry import Series
from cluie_ros.io.telemetry.topics import read_topics

KEY_FRAME_SEARCH = 30.0  # seconds before a window in which a video's key frame is sought
PROBED_MESSAGES = 5
NAMED_JUMPS = 5
# A depth image's own name, or its namespace's: not a camera that is called depth_camera.
DEPTH_TOPIC = re.compile(r"(^|/)((aligned_)?depth(_registered|_to_\w+)?/\w+|\w*depth\w*)$", re.IGNORECASE)
ROUNDING = 1e-6  # seconds


def _date(seconds: float) -> datetime:
    return datetime.fromtimestamp(0, timezone.utc) + timedelta(seconds=seconds)


class BagRecording(Recording):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.bag = Bag(path)
        self.notes, self.losses = self.bag.notes, self.bag.losses
        self.notes += describe_files(path, dict.fromkeys(strays_in_bag(path), "ignored, as no part of the bag"))
        self._counts = {topic: n for topic, (kind, n) in self.bag.topics().items() if kind in IMAGE_TYPES and n}
        self._firsts: dict[str, Message | None] = {}
        self._early_times: dict[str, list[int]] = {}
        for topic in self._counts:
            with contextlib.closing(self.bag.records([topic])) as records:
                early = list(itertools.islice(records, PROBED_MESSAGES))
            self._early_times[topic] = [record.time for record in early]
            self._firsts[topic] = next((m for m in map(self.message, early) if not isinstance(m, FrameError)), None)
        self._timeline = self._find_timeline()

    def _is_depth(self, topic: str) -> bool:
        """Some depth cameras call their images mono16, and only the name tells."""
        if (first := self._firsts[topic]) is None:
            return False
        return is_depth(first) or (spelling_of(first).lower().startswith("mono16") and "depth" in topic.lower())

    def _find_timeline(self) -> Timeline:
        """The images' times are read through only where their number doesn't account for the bag's length."""
        first, last = self._recorded = self.bag.survey.first or 0, self.bag.survey.last or 0
        if not (early := {t: times for t, times in self._early_times.items() if times and not self._is_depth(t)}):
            return Timeline(first, last)
        intervals = {topic: usual_interval(times) for topic, times in early.items() if len(times) > 2}
        filled = max((self._counts[topic] * interval for topic, interval in intervals.items()), default=0)
        if last - first < filled + LONGEST_DROPOUT / 2:
            return Timeline(min(times[0] for times in early.values()), last)
        times = (record.time for record in self.bag.records(list(early)))
        rest = self.bag.records(self.bag.topics().keys() - early.keys())
        others = sorted({record.time // SECOND: record.time for record in rest}.values())  # one a second is enough
        timeline = Timeline.of(times, min(intervals.values(), default=usual_interval([])), others)
        backwards = [-time for time in reversed(others)]
        self._recorded = -heard_until(backwards, -timeline.origin), heard_until(others, timeline.last)
        self.notes += [
            f"The bag's clock jumps by {size:,.0f} s at {place:.1f} s; times here, and in a video, close that up."
            for place, size in timeline.jumps[:NAMED_JUMPS]
        ]
        return timeline

    def tracks(self, wanted: list[str] | None = None) -> list[str]:
        depths = [topic for topic in self._counts if self._is_depth(topic)]
        unread = [topic for topic in self._counts if is_unread_twin(topic) and topic not in depths]
        images = sorted(topic for topic in self._counts if topic not in depths + unread)
        if wanted:
            return list(dict.fromkeys(self._find(topic, images, depths) for topic in wanted))
        if not images:
            kinds = dict.fromkeys(depths, "depth") | dict.fromkeys(unread, "a transport that is not read")
            others = ", ".join(f"{t} ({kinds.get(t, kind)})" for t, (kind, _) in self.bag.topics().items())
            raise CluieError(f"{self.path} has no image topic with images in it; it holds {others}")
        cameras = [topic for topic in images if "/enhanced/" not in topic] or images
        chosen = sorted({base_topic(topic): topic for topic in reversed(cameras)}.values())  # the raw form wins
        notes = [f"{topic} holds depth images, and was ignored." for topic in depths]
        notes += [f"{t} is a copy of a camera, and was ignored." for t in images + unread if t not in chosen]
        self.notes += [note for note in notes if note not in self.notes]
        return chosen

    def topics(self) -> dict[str, str]:
        return {topic: kind for topic, (kind, _) in self.bag.topics().items()}

    def telemetry(self) -> list[Series]:
        return read_topics(self.bag)

    def empty_tracks(self) -> list[str]:
        listed = self.bag.listed | self.topics()
        heard = set(map(base_topic, self._counts))
        cameras = (topic for topic, kind in listed.items() if kind in IMAGE_TYPES and "/enhanced/" not in topic)
        return sorted({base_topic(topic) for topic in cameras if not DEPTH_TOPIC.search(base_topic(topic))} - heard)

    def _find(self, topic: str, images: list[str], depths: list[str]) -> str:
        for name in (lambda held: held, base_topic):
            if found := [held for held in images if name(held).strip("/") == topic.strip("/")]:
                return found[0]
        problem = "holds depth images" if topic in depths else "is not an image topic of this bag"
        raise CluieError(f"{topic} {problem}; its image topics are: {', '.join(images) or 'none'}")

    def extent(self, track: str) -> tuple[int, float]:
        return self._counts[track], self._timeline.length

    def taken_at(self, sample: Sample) -> datetime:
        is_stamped = sample.carried or sample.header.nanoseconds
        return _date(sample.stamp if is_stamped else self.recorded(sample.time) / SECOND)

    def dates(self) -> list[tuple[datetime, datetime]]:
        firsts = (first.header.seconds for first in self._firsts.values() if first)
        starts = (first or self.recorded(0) / SECOND for first in firsts)
        return [(_date(start), _date(start + self._timeline.length)) for start in starts]

    def bounds(self) -> tuple[float, float]:
        first, last = self._recorded
        return min(0.0, (first - self._timeline.origin) / SECOND), self._timeline.seconds(last)

    def seconds(self, time: int) -> float:
        return self._timeline.seconds(time)

    def recorded(self, seconds: float) -> int:
        """The inverse of `seconds`."""
        return self._timeline.recorded(seconds)

    def span(self, tracks: list[str], window: Window) -> tuple[int, float]:
        """What must be read for the window, in nanoseconds. It may hold more."""
        if self._timeline.jumps:
            return 0, math.inf
        video = any(isinstance(self._firsts.get(track), VideoPacket) for track in tracks)
        start = max(0, self.recorded(window.start - KEY_FRAME_SEARCH * video)) if window.start else 0
        return start, self.recorded(window.end) if math.isfinite(window.end) else math.inf

    @staticmethod
    def message(record: Record) -> Message | FrameError:
        try:
            return from_ros(deserialize(record.channel, record.data), record.channel.ros_type)
        except FrameError as error:
            return error

    def messages(self, track: str, window: Window) -> Iterator[Timed]:
        for record in self.bag.records([track], *self.span([track], window)):
            if (time := self.seconds(record.time)) < window.end - ROUNDING:
                yield time, self.message(record)

    def close(self) -> None:
        self.bag.close()
