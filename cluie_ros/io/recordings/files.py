"""Videos and image folders as recordings."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.io.dive_folder import describe_files, walk
from cluie_ros.io.image_files.depths import common_bit_depth
from cluie_ros.io.image_files.exif import read_exif, taken_at
from cluie_ros.io.image_files.images import SUFFIXES, list_images
from cluie_ros.io.image_files.pairs import subfolders
from cluie_ros.io.image_files.photographs import read_pages
from cluie_ros.io.image_files.spaces import in_working_space
from cluie_ros.io.messages import DecodedImage, Header, RawImage
from cluie_ros.io.messages.samples import BitDepth
from cluie_ros.io.recordings.base import Recording, Sample, Timed, Window
from cluie_ros.io.video_files.reader import VideoReader


class _OneTrack(Recording):
    def tracks(self, wanted: list[str] | None = None) -> list[str]:
        if wanted:
            raise CluieError(f"{self.path} is not a bag and has no topics; leave out --topic")
        return [self.path.resolve().name]


class VideoRecording(_OneTrack):
    one_image = True

    def __init__(self, path: Path, rate: float | None = None, srgb: bool = False) -> None:
        super().__init__(path)
        self._srgb = srgb
        with contextlib.closing(VideoReader(path, rate, srgb)) as video:
            self._count, self._rate, self._given = video.count, video.rate, rate
            self.timed = video.timed
            self.aspect = video.aspect
            self.created = video.created
            self.is_converted = video.is_converted
            self.other_tracks = video.other_tracks
            self.advice += video.advice

    def extent(self, track: str) -> tuple[int, float]:
        return self._count, self._count / self._rate

    def rate(self, track: str) -> float:
        return self._rate

    def taken_at(self, sample: Sample) -> datetime | None:
        return self.created and self.created + timedelta(seconds=sample.time)

    def dates(self) -> list[tuple[datetime, datetime]]:
        return [(self.created, self.created + timedelta(seconds=self._count / self._rate))] if self.created else []

    def bit_depth(self, track: str) -> int:
        return 0  # a video states its own

    def messages(self, track: str, window: Window) -> Iterator[Timed]:
        with contextlib.closing(VideoReader(self.path, self._given, self._srgb)) as video:
            for time, frame in video.images(window.start, window.end):
                yield time, frame if isinstance(frame, FrameError) else DecodedImage(Header.at(time), frame)
            self.losses += [loss for loss in video.losses if loss not in self.losses]
            self.notes += [note for note in video.notes if note not in self.notes]


def dates_of(files: Iterable[Path]) -> list[tuple[datetime, datetime]]:
    return [(when, when) for file in files if (when := taken_at(read_exif(file)))]


def eye_folders(folder: Path) -> dict[str, list[Path]]:
    """A stereo pair's images, by the name of each camera's folder."""
    eyes = {path.name: files for path in subfolders(folder).values() if (files := list_images(path))}
    if len(eyes) != 2 or list_images(folder) or len({len(files) for files in eyes.values()}) != 1:
        found = ", ".join(f"{name} ({len(files)})" for name, files in eyes.items()) or "no such folder"
        raise CluieError(
            f"--stereo needs {folder} to hold just two folders with as many images in each, such as left and right; "
            f"it holds {found}"
        )
    return eyes


class FolderRecording(_OneTrack):
    """Without a rate its images are stills, which count as one a second. With `stereo` it has a folder a camera."""

    def __init__(self, path: Path, rate: float | None, stereo: bool = False) -> None:
        super().__init__(path)
        self.stills = rate is None
        self.one_image = not path.is_dir()
        self.timed = False
        self._rate = rate or 1.0
        self._eyes = eye_folders(path) if stereo and path.is_dir() else {}
        self.files = next(iter(self._eyes.values()), [path])
        if path.is_dir() and not self._eyes:
            contents = walk(path)
            self.files = contents.images
            self.notes += describe_files(path, contents.unused_by_a_reader())
            if not self.files:
                raise CluieError(" ".join([f"{path} holds no images ({', '.join(SUFFIXES)}).", *self.notes]))

    def tracks(self, wanted: list[str] | None = None) -> list[str]:
        return list(self._eyes) if self._eyes and not wanted else super().tracks(wanted)

    def extent(self, track: str) -> tuple[int, float]:
        return len(self.files), len(self.files) / self._rate

    def rate(self, track: str) -> float:
        return self._rate

    def bit_depth(self, track: str) -> int:
        return common_bit_depth(self._eyes.get(track, self.files))

    def file_of(self, sample: Sample) -> Path:
        return self.path / sample.header.frame_id if self.path.is_dir() else self.path

    def taken_at(self, sample: Sample) -> datetime | None:
        return taken_at(read_exif(self.file_of(sample)))

    def dates(self) -> list[tuple[datetime, datetime]]:
        return dates_of(self.files)

    def messages(self, track: str, window: Window) -> Iterator[Timed]:
        for number, file in enumerate(self._eyes.get(track, self.files)):
            if window.start <= (time := number / self._rate) < window.end:
                name = file.relative_to(self.path).as_posix() if self.path.is_dir() else file.name
                if (number - math.ceil(window.start * self._rate - 1e-9)) % window.stride:
                    yield time, RawImage(Header.at(time, name), "mono8", 1, 1, 1, b"\0")  # only counted, so not read
                    continue
                try:
                    page = read_pages(file, name)[0]
                except FrameError as error:
                    yield time, error
                    continue
                page = in_working_space(page)
                samples = BitDepth(page.declared_bits).to_8_bits(page.samples) if page.declared_bits else page.samples
                height, width, channels = samples.shape
                encoding = f"{'mono' if channels == 1 else 'rgb'}{8 * samples.itemsize}"
                data = np.ascontiguousarray(samples).reshape(-1).view(np.uint8)
                yield time, RawImage(Header.at(time, name), encoding, width, height, len(data) // height, data)
