"""Reads a video file through PyAV. It goes on past damage, and says what was lost."""

import contextlib
import dataclasses
import datetime
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.colour_space import WHITE, ColourSpace
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.frame import BT709, AnyFrame, Frame, yuv_matrix
from cluie_ros.base.limits import MAX_PIXELS, check_frame_size
from cluie_ros.base.wording import counted
from cluie_ros.io.video_files.pyav import from_av, load_av, open_input, thread_by_slices

REORDERING = 64  # packets, within which a packet's frame has come out if it ever will
FRUITLESS_READS = 100  # errors in a row, after which the file counts as ended
LONGEST_DROPOUT = 3600.0  # seconds; a longer gap is a step of the recorder's clock
NAMED_PLACES = 5
_BARE = ("h264", "hevc")  # formats that give no frame a time
_JOIN = 8  # images that may come between the last packet of one part and the first image of the next
_LATE_RUN = 4  # frames in a row that may come out past their turn
_STEADY = 4  # equal gaps in a row that are the camera's rate, whatever the file states
ATTACHED_PICTURE = 0x400  # AV_DISPOSITION_ATTACHED_PIC


def open_video(path: Path, **options: str) -> tuple[Any, Any]:
    """The container and its main video stream."""
    av = load_av()
    try:
        container = open_input(str(path.resolve()), options={"max_pixels": str(MAX_PIXELS), **options})
    except (av.FFmpegError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is damaged, cut short, or no video"
        raise CluieError(f"can't read the video {path}: {reason}") from error
    streams = [each for each in container.streams.video if not each.disposition.value & ATTACHED_PICTURE]
    if not streams or streams[0].codec_context is None:
        container.close()
        raise CluieError(f"can't read the video {path}: it holds no images in a codec that FFmpeg knows")
    if streams[0].codec_context.name == "hevc":  # or it waits for a key frame, and under intra refresh none comes
        streams[0].codec_context.options = {"flags": "output_corrupt"}
    return container, streams[0]


def packets_of(container: Any, streams: list[Any]) -> Iterator[Any]:
    """Every packet that can be reached, with None for each place at which the file could not be read."""
    failures = 0
    while failures < FRUITLESS_READS:
        try:
            for packet in container.demux(streams):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except IndexError:  # PyAV's last step, where damage has made up a stream that the header lacked
            return
        except load_av().FFmpegError:
            if not failures:
                yield None
            failures += 1


def clock_jumps(step: float, rate: float, form: str) -> bool:
    """Whether so many seconds between two frames are a step of the recorder's clock. AVI's times are out of order."""
    return not (-1 if form == "avi" else -0.5 / rate) < step < LONGEST_DROPOUT


def stated_rate(stream: Any) -> float:
    rate = float(stream.guessed_rate or stream.average_rate or 0)
    return rate if 0 < rate <= 1000 else 30.0


def turned(frame: AnyFrame, quarters: int) -> AnyFrame:
    """Anticlockwise. Turning 4:2:2 on its side makes it 4:4:4."""
    if quarters % 4 == 0:
        return frame
    if isinstance(frame, Frame):
        return dataclasses.replace(frame, pixels=np.ascontiguousarray(np.rot90(frame.pixels, quarters)))
    planes, (height, width) = frame.planes, frame.shape
    if quarters % 2 and len(planes[1]) == height and planes[1].shape[1] < width:
        planes = planes[0], *(plane.repeat(2, axis=1)[:, :width] for plane in planes[1:])
    turned_planes = tuple(np.ascontiguousarray(np.rot90(plane, quarters)) for plane in planes)
    return dataclasses.replace(frame, planes=turned_planes, interlaced=False)


def _in_working_space(frame: AnyFrame, space: ColourSpace) -> AnyFrame:
    """YUV keeps its layout and its depth, and takes BT.709's matrix."""
    if isinstance(frame, Frame):
        return Frame((space.to_working(frame.rgb(), 255) >> 8).astype(np.uint8), "rgb", frame.mono)
    return frame.recoloured(lambda rgb: space.to_working(rgb, WHITE), yuv_matrix(BT709, False, frame.peak.bit_length()))


def quarter_turns(image: Any) -> int:
    return round(getattr(image, "rotation", 0) / 90) % 4


def _creation_time(container: Any) -> datetime.datetime | None:
    """FFmpeg spells it in UTC, whatever the container."""
    tags = {key.lower(): value for key, value in container.metadata.items()}
    with contextlib.suppress(KeyError, ValueError):
        created = datetime.datetime.fromisoformat(tags["creation_time"].replace("Z", "+00:00"))
        return created if created.tzinfo else created.replace(tzinfo=datetime.timezone.utc)
    return None


class _Places:
    """Counts frames, and keeps the first few of their times."""

    def __init__(self) -> None:
        self.count, self._times = 0, list[float]()

    def add(self, time: float, count: int = 1) -> None:
        self.count += count
        if len(self._times) <= NAMED_PLACES and not any(abs(time - known) < 1 for known in self._times):
            self._times.append(max(time, 0))

    def say(self, what: str) -> list[str]:
        places = ", ".join(f"{time:.2f} s" for time in sorted(self._times[:NAMED_PLACES]))
        more = " and later" if len(self._times) > NAMED_PLACES else ""
        return [f"{counted(self.count, 'frame')} {what}, at {places}{more}"] if self.count else []


class VideoReader:
    """For one pass through the file. Times are seconds from its first frame. `losses` and `notes` grow meanwhile."""

    def __init__(self, path: Path, rate: float | None = None, srgb: bool = False) -> None:
        """`rate` is for a bare stream; `timed` says whether the file has times of its own.

        With `srgb`, HDR, linear and wide-gamut video is converted to that; `is_converted` says whether this is.
        """
        self.advice: list[str] = []
        self.losses: list[str] = []
        self.notes: list[str] = []
        self._name = path.name
        self._container, self._stream = container, stream = open_video(path)
        self._codec = stream.codec_context
        check_frame_size(max(self._codec.width, 1), max(self._codec.height, 1))
        thread_by_slices(self._codec)
        self.timed, self.aspect = container.format.name not in _BARE, float(stream.sample_aspect_ratio or 1)
        self.rate = stated_rate(stream) if self.timed or not rate else rate
        if not (self.timed or rate):
            again, probed = open_video(path, framerate="1")  # which FFmpeg takes only if the stream states none
            with again:
                if stated_rate(probed) != self.rate:
                    self._note(f"it states no frame rate, so {self.rate:g} a second is a guess")
                    self.advice.append("--fps sets the frame rate.")
        self._space = ColourSpace.coded(self._codec.color_primaries, self._codec.color_trc) if srgb else None
        self.is_converted = self._space is not None
        self.created = _creation_time(container)
        videos = (each for each in container.streams.video if not each.disposition.value & ATTACHED_PICTURE)
        self.other_tracks = [
            f"{each.index} ({each.width}x{each.height})" for each in videos if each is not stream and each.codec_context
        ]
        self._origin = float((stream.start_time or 0) * stream.time_base)
        self._shift = -self._origin  # from the file's clock to ours, in which its steps are closed up
        self._promised_end = self._promise()
        seconds = self._promised_end - self._origin if self._promised_end else (container.duration or 0) / 1e6
        self.count = max(0, round(seconds * self.rate))
        self._lost, self._spoilt, self._missing = _Places(), _Places(), _Places()
        # Packets that the container calls damaged, as MPEG-TS also does where two whole parts were joined.
        self._suspects: list[tuple[float, int]] = []  # their time, and the images that had come by then
        self._shown = 0

    def _promise(self) -> float:
        """When the header says that the file ends. Other formats only guess, from what is there."""
        form, stream = self._container.format.name, self._stream
        if "mp4" in form:
            return self._origin + float((stream.duration or 0) * stream.time_base)
        if form == "avi":
            return float(stream.frames * stream.time_base)
        return (self._container.duration or 0) / 1e6 if "matroska" in form else 0.0

    def _decoded(self) -> Iterator[Any]:
        av, stream, base = load_av(), self._stream, float(self._stream.time_base)
        # Elsewhere a packet need not be a frame, so only errors count.
        exact = self._codec.name in ("h264", "hevc") and self._container.format.name != "avi"
        awaited: dict[int, tuple[bool, float]] = {}  # by pts: whether the decoder refused it, and its place
        reached, place, timed_by_all = self._origin, 0.0, "matroska" in self._container.format.name

        def give_up(pts: int) -> None:
            is_refused, its_place = awaited.pop(pts)
            if is_refused or exact:
                self._lost.add(its_place)

        for packet in packets_of(self._container, list(self._container.streams) if timed_by_all else [stream]):
            if packet is None:
                self._lost.add(place)
                continue
            if (moment := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((moment + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index != stream.index:
                continue
            place = place + 1 / self.rate if moment is None else moment * base + self._shift
            if tracked := packet.pts is not None and not packet.is_discard:
                awaited[packet.pts] = False, place
            try:
                images = self._codec.decode(packet)
                if packet.is_corrupt:
                    self._suspects.append((place, self._shown))
            except av.FFmpegError:
                images = []
                awaited.update({packet.pts: (True, place)}) if tracked else self._lost.add(place)
            for image in images:
                exact = exact and not image.interlaced_frame  # each field may be a packet
                awaited.pop(image.pts, None)
                yield image
            if len(awaited) > REORDERING:
                give_up(next(iter(awaited)))
        with contextlib.suppress(av.FFmpegError):
            for image in self._codec.decode(None):
                awaited.pop(image.pts, None)
                yield image
        for pts in list(awaited):
            give_up(pts)
        if reached + 1.5 / self.rate < self._promised_end:
            ends = (f"{end - self._origin:.2f} s" for end in (self._promised_end, reached))
            self.losses.append("{} promises {}, and ends at {}".format(self._name, *ends))

    def _in_time(self, images: Iterator[Any]) -> Iterator[Any]:
        """After damage a decoder may give a frame past its turn. A clock has stepped back only if it stays back."""
        if not self.timed or self._container.format.name == "avi":
            yield from images
            return
        base, latest, late = float(self._stream.time_base), -math.inf, list[Any]()
        for image in images:
            if image.pts is not None and image.pts < latest and len(late) < _LATE_RUN:
                late.append(image)
                continue
            if image.pts is not None and image.pts >= latest:
                for number, each in enumerate(late, 1):
                    self._spoilt.add(each.pts * base + self._shift)
                    each.pts = latest + number * (image.pts - latest) // (len(late) + 1)
            yield from late
            latest, late = latest if image.pts is None else image.pts, []
            yield image
        yield from late

    def images(self, start: float = 0.0, end: float = math.inf) -> Iterator[tuple[float, AnyFrame | FrameError]]:
        """Upright, as a player shows them."""
        interval = 1 / self.rate
        time, shape, usual, gaps = -interval, None, interval, list[tuple[float, float]]()

        def count_missing() -> None:
            for since, gap in gaps:
                self._missing.add(since + usual, round(gap / usual) - 1)
            gaps.clear()

        for image in self._in_time(self._decoded()):
            self._shown += 1
            untimed = image.pts is None or not self.timed
            stated = time + interval if untimed else float(image.pts * self._stream.time_base) + self._shift
            if clock_jumps(stated - time, self.rate, self._container.format.name):
                self._note(f"its clock jumps at {max(time, 0):.2f} s, which was closed up")
                self._suspects = [each for each in self._suspects if each[1] < self._shown - _JOIN]
                self._shift, stated = self._shift + time + interval - stated, time + interval
            if (gap := stated - time) < 1.5 * usual or (gaps and abs(gap / gaps[-1][1] - 1) > 0.2):
                count_missing()
                usual = max(interval, min(usual, gap))
            if gap >= 1.5 * usual and time >= start:
                gaps.append((time, gap))
            if len(gaps) == _STEADY:
                usual, gaps[:] = gap, []
            time = stated if stated > time else time + interval
            if time >= end - 1e-6:
                break
            if time < start - 1e-6 and start:
                continue
            if image.is_corrupt:
                self._spoilt.add(time)
            if shape not in (None, shape := (image.width, image.height)):
                self._note(f"its size changes at {time:.2f} s")
            try:
                frame = _in_working_space(from_av(image), self._space) if self._space else from_av(image)
                yield max(time, start), turned(frame, quarter_turns(image))
            except FrameError as error:
                yield time, error
        count_missing()
        for place, _ in self._suspects:
            self._spoilt.add(place)
        self.losses += self._lost.say(f"of {self._name} could not be decoded")
        self.losses += self._spoilt.say(f"of {self._name} came out damaged")
        if self._missing.count > self._lost.count:
            self.notes += [f"{line}; the gaps keep their length" for line in self._missing.say("missing")]

    def frames(self, start: float = 0.0, end: float = math.inf) -> Iterator[tuple[float, Pixels]]:
        """Those that could be decoded, as BGR pixels."""
        for time, frame in self.images(start, end):
            if not isinstance(frame, FrameError):
                yield time, frame.packed().bgr()

    def _note(self, text: str) -> None:
        if len(self.notes) < NAMED_PLACES:
            self.notes.append(f"{self._name}: {text}")

    def close(self) -> None:
        self._container.close()
