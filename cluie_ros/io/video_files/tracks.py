"""Copies all that a video file holds beside its images: sound, subtitles, data, chapters and metadata."""

import contextlib
import functools
import io
import logging
import math
import re
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

from cluie_ros.io.video_files.inventory import is_stale
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.io.video_files.reader import open_video
from cluie_ros.io.video_files.sound import SLIP, SoundConverter, add_sound
from cluie_ros.io.video_files.timing import TrackTimes

log = logging.getLogger(__name__)

# The tags that MP4 and MOV have a place for. With any other, all are written as QuickTime's keys.
_MOV_TAGS = re.compile(
    r"(?i)(title|artist|album|date|comment|genre|copyright|description|location|creation_time|timecode)(-\w+)?"
)
_SOUND_CODECS = {"webm": ["libopus"], "mp4": ["aac"], "avi": ["pcm_s16le"]}
KINDS = {"audio": "sound", "video": "second image"}


def later_timecode(timecode: str, frames: int, rate: float) -> str:
    """Drop-frame timecode, written with a semicolon, skips the first numbers of nine minutes in ten."""
    if not (match := re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode)):
        return timecode
    hours, minutes, seconds, number = map(int, match.group(1, 2, 3, 5))
    per_second, minutes = max(1, round(rate)), 60 * hours + minutes
    skipped = 0 if match[4] == ":" else per_second // 15
    count = (60 * minutes + seconds) * per_second + number - skipped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * per_second - 9 * skipped)
    count += skipped * (9 * tens + max(0, rest - skipped) // (60 * per_second - skipped))
    seconds, number = divmod(count, per_second)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{match[4]}{number:02}"


class Tracks:
    """The output's time 0 is `origin` seconds after the source's first image. `end` is counted in the same way."""

    def __init__(self, source: Path, output: Any, video: Any, origin: float, end: float = math.inf) -> None:
        self.left_out: list[str] = []
        self._output, self._origin, self._form = output, origin, output.format.name.partition(",")[0]
        self._source, self._main = _, main = open_video(source)
        self._zero = float((main.start_time or 0) * main.time_base) + origin
        self._end = end - origin
        # A timecode track is written anew, from the tag.
        others = [
            each
            for each in self._source.streams
            if each.index != main.index and not (each.type == "data" and "timecode" in each.metadata)
        ]
        self._times = TrackTimes(source) if others else None
        self._converters: dict[int, SoundConverter] = {}
        self._copies = {each.index: copy for each in others if (copy := self._add(each))}
        output.metadata.update(tags := self._tags(self._source))
        if self._form in ("mp4", "mov") and not all(map(_MOV_TAGS.fullmatch, tags)):
            output.container_options["movflags"] = "use_metadata_tags"
        video.metadata.update(self._tags(main))
        self._copy_chapters()
        copied = [each.index for each in others if each.index in self._copies and each.type != "attachment"]
        self._packets = self._timed(copied)
        self._next = next(self._packets, None)
        self._last: dict[int, float] = {}  # by track: the seconds at which its last packet began
        self._refused = 0

    def _timed(self, indices: list[int]) -> Generator[tuple[float, Any], None, None]:
        if self._times and indices:
            with contextlib.closing(self._times.packets(indices)) as packets:
                yield from ((seconds - self._origin, packet) for seconds, packet in packets)

    def _tags(self, holder: Any) -> dict[str, str]:
        tags = {key: value for key, value in holder.metadata.items() if not is_stale(key, value)}
        for key in (key for key in tags if key.lower() == "timecode"):
            rate = float(self._main.guessed_rate or 30)
            tags[key] = later_timecode(tags[key], round(self._origin * rate), rate)
        return tags

    def _add(self, track: Any) -> Any:
        known = track.type != "video" and (track.type != "data" or getattr(track, "name", None) not in (None, "none"))
        fits = known and self._fits(lambda trial: trial.add_stream_from_template(track))
        if track.type == "audio" and track.codec_context and not (fits and self._stays_in_step(track)):
            copy = self._convert(track, "to keep it in step" if fits else f"since .{self._form} can't hold it as it is")
        else:
            copy = self._output.add_stream_from_template(track) if fits else None
        if copy:
            copy.metadata.update(self._tags(track))
            copy.disposition = track.disposition.value
        else:
            self.left_out.append(f"track {track.index} ({KINDS.get(track.type, track.type)})")
        return copy

    def _stays_in_step(self, track: Any) -> bool:
        """Only Matroska has a time for each packet. Elsewhere sound runs on from its start, and in AVI from 0."""
        if self._form in ("matroska", "webm"):
            return True
        if self._form == "avi" and self._source.format.name != "avi":  # which has no way to skip a codec's lead-in
            return False
        exact = self._form == "avi" or track.codec_context.name.startswith("pcm")
        due = 0.0 if exact else None
        with contextlib.closing(self._timed([track.index])) as packets:
            for seconds, packet in packets:
                length = float((packet.duration or 0) * packet.time_base)
                if seconds + length < 0 or seconds >= self._end:
                    continue
                # A gap in MP4 shows as one long packet.
                usual = (track.codec_context.frame_size or math.inf) / (track.codec_context.sample_rate or 1)
                if (due is not None and abs(seconds - due) > 1.5 * SLIP) or length > 2 * usual + SLIP:
                    return False
                due = (seconds if due is None or not length else due) + length if length else None
        return True

    def _convert(self, track: Any, why: str) -> Any:
        own = track.codec_context.name
        lossless = [own, "pcm_s16le"] if own.startswith("pcm") and self._form != "mp4" else []
        for codec in [*lossless, *_SOUND_CODECS.get(self._form, ["aac"])]:
            if self._fits(functools.partial(add_sound, track=track, codec=codec)):
                stream = add_sound(self._output, track, codec)
                self._converters[track.index] = SoundConverter(self._output, stream, self._end)
                if codec not in lossless[:1]:
                    how = "encoded anew" if codec == own else f"converted from {own} to {codec.removeprefix('lib')}"
                    log.info("the sound of track %d is %s, %s", track.index, how, why.replace("matroska", "mkv"))
                return stream
        return None

    def _fits(self, add: Callable[[Any], object]) -> bool:
        """Only writing a header tells."""
        av = load_av()
        try:
            with av.open(io.BytesIO(), "w", format=self._form) as trial:
                add(trial)
                trial.start_encoding()
        except (av.FFmpegError, ValueError, AttributeError):
            return False
        return True

    def _copy_chapters(self) -> None:
        kept = []
        for chapter in self._source.chapters() if hasattr(self._source, "chapters") else ():
            zero = round(self._zero / chapter["time_base"])
            if chapter["end"] > zero and (chapter["start"] - zero) * chapter["time_base"] < self._end:
                kept.append(chapter | {"start": max(0, chapter["start"] - zero), "end": chapter["end"] - zero})
        self.chapters_trimmed = not kept  # whether none lies in the part that is kept
        if kept:
            self._output.set_chapters(kept)

    def copy_until(self, seconds: float) -> None:
        """So that the tracks are interleaved with the images."""
        while self._next and self._next[0] <= min(seconds, self._end + 1):
            moment, packet = self._next
            if converter := self._converters.get(packet.stream_index):
                converter.put(moment, packet)
            else:
                self._copy(moment, packet)
            self._next = next(self._packets, None)

    def _copy(self, seconds: float, packet: Any) -> None:
        index, base = packet.stream_index, packet.time_base
        early = seconds + (packet.duration or 0) * base / 2 < 0 and (self._origin or self._form == "avi")
        if (
            early or seconds >= self._end or seconds < self._last.get(index, -math.inf)
        ):  # the last where two parts overlap
            return
        self._last[index], ticks = seconds, round(seconds / base)
        packet.pts, packet.dts = ticks + (0 if None in (packet.pts, packet.dts) else packet.pts - packet.dts), ticks
        packet.stream = self._copies[index]
        try:
            self._output.mux(packet)
        except ValueError:  # out of order, in a damaged file
            self._refused += 1

    def finish(self) -> None:
        self.copy_until(math.inf)
        for converter in self._converters.values():
            converter.finish()
        if damaged := self._refused + sum(each.damaged for each in self._converters.values()):
            self.left_out.append(f"{damaged} damaged packets of the other tracks")

    def close(self) -> None:
        self._packets.close()
        self._source.close()
