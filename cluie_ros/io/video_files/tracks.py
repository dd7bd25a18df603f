"""Copies all that a video file holds beside its pictures: sound, subtitles, data, chapters and metadata."""

import io
import logging
import math
import re
from pathlib import Path
from typing import Any

from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.io.video_files.reader import open_video, packets_of

log = logging.getLogger(__name__)

STALE_TAGS = re.compile(r"(?i)encoder|duration|bps|number_of_|_statistics_|(major|minor|compatible)_(brand|version)")
KINDS = {"audio": "sound", "video": "second picture"}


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
    """The output's time 0 is `origin` seconds after the source's first picture. `end` is counted in the same way."""

    def __init__(self, source: Path, output: Any, video: Any, origin: float, end: float = math.inf) -> None:
        self._output, self._origin = output, origin
        self._source, self._main = _, main = open_video(source)
        self._zero = float((main.start_time or 0) * main.time_base) + origin
        self._end = end - origin
        self._copies = {each.index: copy for each in self._source.streams if (copy := self._add(each))}
        output.metadata.update(self._tags(self._source))
        video.metadata.update(self._tags(main))
        self._copy_chapters()
        copied = [each for each in self._source.streams if each.index in self._copies and each.type != "attachment"]
        self._packets = filter(None, packets_of(self._source, copied) if copied else ())
        self._next = next(self._packets, None)
        self._shifts: dict[int, int] = {}  # by track, in its own time base
        self._last: dict[int, int] = {}
        self._refused = 0

    def _tags(self, holder: Any) -> dict[str, str]:
        tags = {key: value for key, value in holder.metadata.items() if not STALE_TAGS.match(key)}
        for key in (key for key in tags if key.lower() == "timecode"):
            rate = float(self._main.guessed_rate or 30)
            tags[key] = later_timecode(tags[key], round(self._origin * rate), rate)
        return tags

    def _add(self, track: Any) -> Any:
        if track.index == self._main.index or (track.type == "data" and "timecode" in track.metadata):
            return None  # a timecode track is written anew, from the tag
        if track.type != "video" and self._fits(track):
            copy = self._output.add_stream_from_template(track)
            copy.metadata.update(self._tags(track))
            copy.disposition = track.disposition.value
            return copy
        remedy = "" if track.type == "video" else "; a file of the input's own kind may hold it"
        log.warning("track %d (%s) is left out%s", track.index, KINDS.get(track.type, track.type), remedy)
        return None

    def _fits(self, track: Any) -> bool:
        """Only writing a header tells."""
        av = load_av()
        try:
            with av.open(io.BytesIO(), "w", format=self._output.format.name.partition(",")[0]) as trial:
                trial.add_stream_from_template(track)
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
        if kept:
            self._output.set_chapters(kept)

    def copy_until(self, seconds: float) -> None:
        """So that the tracks are interleaved with the pictures."""
        while (packet := self._next) is not None:
            if (moment := packet.pts if packet.dts is None else packet.dts) is not None:
                index, base = packet.stream_index, packet.time_base
                shift = self._shifts.setdefault(index, -round(self._zero / base))
                if (moment + shift - self._last.get(index, moment + shift)) * base < -1:  # the clock stepped back
                    shift = self._shifts[index] = self._last[index] - moment
                if (moment + shift) * base > min(seconds, self._end + 1):
                    return
                self._copy(packet, moment + shift, shift)
            self._next = next(self._packets, None)

    def _copy(self, packet: Any, moment: int, shift: int) -> None:
        index, length = packet.stream_index, packet.duration or 0
        if (self._origin and moment + length / 2 < 0) or moment * packet.time_base >= self._end:
            return
        self._last[index] = moment + max(length, 1)
        packet.pts, packet.dts = moment if packet.pts is None else packet.pts + shift, moment
        packet.stream = self._copies[index]
        try:
            self._output.mux(packet)
        except ValueError:  # out of order, in a damaged file
            self._refused += 1

    def finish(self) -> None:
        self.copy_until(math.inf)
        if self._refused:
            log.warning("%d damaged packets of the other tracks are left out", self._refused)

    def close(self) -> None:
        self._source.close()
