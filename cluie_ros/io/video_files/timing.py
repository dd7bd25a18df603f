"""Puts the packets of a video's other tracks on its images' time, in which steps of the clock are closed up."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluie_ros.io.video_files.reader import clock_jumps, open_video, packets_of, stated_rate

_MARGIN = 2.0  # seconds by which a track may run before or after the images of its stretch
_BACK = 0.01  # seconds by which a track's own clock has stepped back


@dataclass
class _Stretch:
    """Images between two steps of the clock, in the file's own seconds."""

    first: float
    last: float
    shift: float = 0.0


def _moment(packet: Any) -> float | None:
    ticks = packet.pts if packet.dts is None else packet.dts
    return None if ticks is None else float(ticks * packet.time_base)


def _stretches(path: Path) -> list[_Stretch]:
    container, stream = open_video(path)
    rate, found, before = stated_rate(stream), list[_Stretch](), math.inf
    with container:
        for packet in filter(None, packets_of(container, [stream])):
            if (moment := _moment(packet)) is None:
                continue
            shown = moment if packet.pts is None else float(packet.pts * packet.time_base)
            if not found or (
                packet.dts is not None
                and before < math.inf
                and clock_jumps(moment - before, rate, container.format.name)
            ):
                found.append(_Stretch(shown, shown))
            found[-1].first, found[-1].last = min(found[-1].first, shown), max(found[-1].last, shown)
            before = math.inf if packet.dts is None else moment
        end = -1 / rate
        for number, stretch in enumerate(found):
            start = stretch.first if number else float((stream.start_time or 0) * stream.time_base)
            stretch.shift = end + 1 / rate - start
            end = stretch.last + stretch.shift
    return found or [_Stretch(0, 0)]


class TrackTimes:
    def __init__(self, path: Path) -> None:
        self._path, self._stretches = path, _stretches(path)

    def packets(self, indices: list[int]) -> Generator[tuple[float, Any], None, None]:
        """Those tracks' packets, each with its seconds from the first image."""
        container, _ = open_video(self._path)
        places, latest, own = dict.fromkeys(indices, 0), dict[int, tuple[float, float]](), dict.fromkeys(indices, 0.0)
        with container:
            for packet in filter(None, packets_of(container, [container.streams[index] for index in indices])):
                if (moment := _moment(packet)) is None:
                    continue
                index = packet.stream_index
                before, end = latest.get(index, (moment, 0.0))
                back = moment < before - _BACK
                later = range(places[index] + back, len(self._stretches))
                if (place := next((n for n in later if self._holds(n, moment)), None)) is not None:
                    places[index], own[index] = place, own[index] * (place == places[index])
                elif moment < before - 1:  # its clock stepped back, and the images' didn't
                    own[index] = end - moment - self._stretches[places[index]].shift
                seconds = moment + self._stretches[places[index]].shift + own[index]
                latest[index] = moment, seconds + float((packet.duration or 0) * packet.time_base)
                yield seconds, packet

    def _holds(self, number: int, moment: float) -> bool:
        return self._stretches[number].first - _MARGIN <= moment <= self._stretches[number].last + _MARGIN
