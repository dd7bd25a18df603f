"""A bag as a recording."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cluie_ros.bags.messages import deserialize
from cluie_ros.bags.reader import Bag
from cluie_ros.bags.storage import Record
from cluie_ros.encodings import IMAGE_TYPES, is_depth, is_packet
from cluie_ros.errors import CluieError, FrameError
from cluie_ros.recordings.base import Recording, Window
from cluie_ros.topic_names import base_topic

KEY_FRAME_SEARCH = 30.0  # seconds before a window in which a video's key frame is sought
PROBED_MESSAGES = 5


class BagRecording(Recording):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.bag = Bag(path)
        self.notes, self.losses = self.bag.notes, self.bag.losses
        self._origin = self.bag.survey.first or 0
        self._counts = {topic: n for topic, (kind, n) in self.bag.topics().items() if kind in IMAGE_TYPES and n}
        self._firsts = {topic: self._first_message(topic) for topic in self._counts}

    def _first_message(self, topic: str) -> Any:
        with contextlib.closing(self.bag.records([topic])) as records:
            messages = map(self.message, itertools.islice(records, PROBED_MESSAGES))
            return next((message for message in messages if not isinstance(message, FrameError)), None)

    def tracks(self, wanted: list[str] | None = None) -> list[str]:
        depths = [topic for topic, first in self._firsts.items() if first and is_depth(first)]
        pictures = sorted(topic for topic in self._counts if topic not in depths)
        if wanted:
            return list(dict.fromkeys(self._find(topic, pictures, depths) for topic in wanted))
        if not pictures:
            others = ", ".join(
                f"{t} ({'depth' if t in depths else kind})" for t, (kind, _) in self.bag.topics().items()
            )
            raise CluieError(f"{self.path} has no image topic with pictures in it; it holds {others}")
        self.notes += [f"{topic} holds depth images, and was passed over." for topic in depths]
        cameras = [topic for topic in pictures if "/enhanced/" not in topic] or pictures
        chosen = [topic for topic in cameras if base_topic(topic) == topic or base_topic(topic) not in cameras]
        self.notes += [
            f"{topic} is a copy of a camera, and was passed over." for topic in pictures if topic not in chosen
        ]
        return chosen

    def _find(self, topic: str, pictures: list[str], depths: list[str]) -> str:
        for name in (lambda held: held, base_topic):
            if found := [held for held in pictures if name(held).strip("/") == topic.strip("/")]:
                return found[0]
        problem = "holds depth images" if topic in depths else "is not an image topic of this bag"
        raise CluieError(f"{topic} {problem}; its image topics are: {', '.join(pictures) or 'none'}")

    def extent(self, track: str) -> tuple[int, float]:
        return self._counts[track], self.seconds(self.bag.survey.last or 0)

    def seconds(self, time: int) -> float:
        return (time - self._origin) / 1e9

    def span(self, tracks: list[str], window: Window) -> tuple[int, float]:
        """What must be read for the window, in nanoseconds."""
        video = any(first and is_packet(first) for first in map(self._firsts.get, tracks))
        start = max(0, self._origin + round((window.start - KEY_FRAME_SEARCH * video) * 1e9))
        return start, self._origin + round(window.end * 1e9) if math.isfinite(window.end) else math.inf

    @staticmethod
    def message(record: Record) -> Any:
        try:
            return deserialize(record.channel, record.data)
        except FrameError as error:
            return error

    def messages(self, track: str, window: Window) -> Iterator[tuple[float, Any]]:
        for record in self.bag.records([track], *self.span([track], window)):
            yield self.seconds(record.time), self.message(record)

    def close(self) -> None:
        self.bag.close()
