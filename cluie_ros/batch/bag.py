"""Copies a bag, with an enhanced topic beside each camera."""

import dataclasses
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from cluie_ros.base.errors import CluieError
from cluie_ros.base.topic_names import base_topic, sibling
from cluie_ros.io.bags.messages import IMAGE, INFO, image_channel, serialize
from cluie_ros.io.bags.overlap import read_ahead, write_behind
from cluie_ros.io.bags.storage import Channel, Record
from cluie_ros.io.bags.writer import writing
from cluie_ros.io.recordings import Playback, Sample, Window
from cluie_ros.io.recordings.bag import ROUNDING, BagRecording
from cluie_ros.stream.replay import Replay


@dataclass
class _Camera:
    playback: Playback
    replay: Replay
    channel: Channel
    written: int = 0

    def record(self, sample: Sample, time: int) -> Record:
        enhanced = self.replay.play(sample, packed=True).packed()
        self.written += 1
        return Record(self.channel, time, serialize(self.channel, enhanced, sample.header, self.written))


def _added_channels(channels: list[Channel], tracks: list[str]) -> tuple[dict[str, Channel], dict[str, Channel]]:
    """For the images and for their CameraInfo, each by the topic that it comes from."""
    by_topic = {channel.topic: channel for channel in channels}
    images: dict[str, Channel] = {}
    infos: dict[str, Channel] = {}
    for track in tracks:
        source = by_topic[track]
        alone = [sibling(other, "") for other in tracks].count(sibling(track, "")) == 1
        name = "image" if alone else base_topic(track).rpartition("/")[2]
        topic = sibling(track, f"enhanced/{name}") + ("" if source.type_name == IMAGE else "/compressed")
        if topic in by_topic or topic in (channel.topic for channel in images.values()):
            raise CluieError(f"the bag would get {topic} twice; enhance the original bag, or choose with --topic")
        images[track] = image_channel(source, topic)
        info, enhanced_info = by_topic.get(sibling(track, "camera_info")), sibling(track, "enhanced/camera_info")
        if info and info.type_name == INFO and enhanced_info not in by_topic:
            infos[info.topic] = dataclasses.replace(info, topic=enhanced_info)
    return images, infos


def enhance_to_bag(
    recording: BagRecording,
    playbacks: dict[str, Playback],
    replays: Mapping[str, Replay],
    window: Window,
    target: Path,
    made_by: str,
    replace: bool,
) -> list[str]:
    """Gives the topics added. A window trims the copy, but latched messages from before it move to its start."""
    bag, channels = recording.bag, list(recording.bag.survey.counts)
    images, infos = _added_channels(channels, list(playbacks))
    cameras = {track: _Camera(playback, replays[track], images[track]) for track, playback in playbacks.items()}
    start, end = recording.span(list(cameras), window)
    latched = {channel.topic for channel in channels if channel.latched}
    total = sum(filter(None, (recording.expected(track, window) for track in cameras)))

    def originals() -> Generator[Record, None, None]:
        yield from bag.records(latched, 0, start)
        yield from bag.records(bag.topics(), start, end)

    def outputs(records: Iterator[Record]) -> Iterator[Record]:
        time = start
        for record in records:
            topic, time = record.channel.topic, record.time
            seconds = recording.seconds(time)
            if seconds >= window.end - ROUNDING:
                continue
            if topic in latched or seconds >= window.start:
                if seconds < window.start:  # or a player would wait through all that was trimmed
                    record = record._replace(time=recording.recorded(window.start), sent=None)
                yield record
                if topic in infos:
                    yield record._replace(channel=infos[topic])
            if camera := cameras.get(topic):
                for sample in camera.playback.feed(seconds, recording.message(record)):
                    yield camera.record(sample, time)
                    bar.update()
        for camera in cameras.values():
            for sample in camera.playback.finish():
                yield camera.record(sample, time)

    with (
        tqdm(total=total, unit="frame", leave=False, disable=None) as bar,
        writing(target, bag, [*channels, *images.values(), *infos.values()], made_by, replace) as write,
        read_ahead(originals()) as records,
    ):
        write_behind(outputs(records), write)
        if not any(playback.frames for playback in playbacks.values()):
            raise recording.nothing_read(*next(iter(playbacks.items())))
    return [channel.topic for channel in images.values()]
