"""One file of a recording, which plays however it was cut off."""

import contextlib
import datetime
import errno
import os
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from cluie_ros.base.system import sync_descriptor
from cluie_ros.io.messages import EncodedFrame
from cluie_ros.pilot.muxing import Muxer

_FRAGMENTS = {
    "movflags": "empty_moov+default_base_moof+frag_keyframe",
    "frag_duration": "100000",
    "video_track_timescale": "90000",
}
CONTAINERS = {
    ".mkv": ("matroska", {"cluster_time_limit": "100", "write_crc32": "0"}),  # a CRC would cover the duration
    ".ts": ("mpegts", {}),
    ".mp4": ("mp4", _FRAGMENTS),
    ".mov": ("mov", _FRAGMENTS),
}
_IN_MP4 = ("h264", "hevc", "mjpeg", "mpeg4")
_CODECS = {".ts": ("h264", "hevc", "mpeg2video"), ".mp4": _IN_MP4, ".mov": _IN_MP4}  # Matroska takes any but PNG
_DURATION = b"\x44\x89\x88"  # Matroska's element, which holds a double of milliseconds
_HEADER_BYTES = 4096
GONE = "the file was deleted or moved"


def suffix_for(codec: str, wanted: str) -> str:
    if codec == "png":
        return ".mov"
    return wanted if codec in _CODECS.get(wanted.lower(), [codec]) else ".mkv"


def wall_time(frame: EncodedFrame) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(time.time() - time.monotonic() + frame.pts).astimezone()


class _QuietFile:
    """Keeps the first error for its owner. One that is raised inside FFmpeg's call is printed as a traceback."""

    def __init__(self, file: BinaryIO) -> None:
        self.error: OSError | None = None
        self._file = file

    def _call(self, method: Callable[..., Any], *arguments: object) -> int:
        try:
            return 0 if self.error else int(method(*arguments) or 0)
        except OSError as error:
            self.error = error
            return 0

    def write(self, data: bytes) -> int:
        rest = memoryview(data)
        while rest and not self.error:
            rest = rest[self._call(self._file.write, rest) :]
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._call(self._file.seek, offset, whence)

    def tell(self) -> int:
        return self._call(self._file.tell)


class RecordingFile:
    """It takes the first of `names` that is free. One thread writes and closes it, and another may `watch` it."""

    def __init__(self, names: Iterator[Path], first: EncodedFrame, record: str) -> None:
        for self.path in names:
            with contextlib.suppress(FileExistsError):
                self._file = self.path.open("xb+", buffering=0)
                break
        self._identity = os.fstat(self._file.fileno())
        self.codec = first.codec
        self.camera = first.camera
        self.frames = 0  # given to the muxer
        self.kept = 0  # of those, the ones that it has passed on
        self.size = 0
        self.seconds = 0.0  # that the kept ones span
        self.deleted = False
        self.fault = ""  # that ends this file, and no later one
        self._first = first
        self._record = record
        self._latest_pts = first.pts
        self._quiet = _QuietFile(self._file)
        self._muxer: Muxer | None = None
        self._duration_at: int | None = None

    def write(self, frame: EncodedFrame) -> None:
        if self.fault:
            raise OSError(0, self.fault)
        self._muxer = self._muxer or self._open_muxer()
        self._muxer.write(frame)
        self._raise_any_error()
        if (size := self._file.tell()) != self.size:
            self.size = size
            # MPEG-TS writes each frame at once, and the others write a run of frames when the next begins.
            self.kept = self.frames + 1 if self.path.suffix.lower() == ".ts" else self.frames
            self.seconds = self._latest_pts - self._first.pts
            self._state_duration()
        self.frames += 1
        self._latest_pts = max(self._latest_pts, frame.pts)

    def _open_muxer(self) -> Muxer:
        form, options = CONTAINERS[self.path.suffix.lower()]
        created = wall_time(self._first).astimezone(datetime.timezone.utc)
        tags = {"creation_time": f"{created:%Y-%m-%dT%H:%M:%S.%fZ}"}
        if form == "matroska":
            tags["DURATION"] = "00:00:00.001"  # which makes FFmpeg write the element at once
        return Muxer(self._quiet, form, options | {"flush_packets": "1"}, self._first, tags=tags, record=self._record)

    def _state_duration(self) -> None:
        """FFmpeg would do so only at the end, and players can't seek in a Matroska file that has none."""
        if self.path.suffix.lower() != ".mkv":
            return
        if self._duration_at is None:
            self._file.seek(0)
            self._duration_at = self._file.read(_HEADER_BYTES).find(_DURATION + struct.pack(">d", 1))
        if self._duration_at >= 0:
            self._file.seek(self._duration_at + len(_DURATION))
            self._file.write(struct.pack(">d", max(1, 1000 * self.seconds)))
        self._file.seek(self.size)

    def _raise_any_error(self) -> None:
        if self._quiet.error:
            raise self._quiet.error

    def sync(self) -> None:
        try:
            sync_descriptor(self._file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # which a network share may say of any sync
                raise

    def watch(self) -> None:
        """Syncs it, and notes any fault."""
        try:
            self.sync()
            self.check()
        except OSError as error:
            self.fault = error.strerror or str(error)
        if self.deleted:
            self.fault = GONE

    def check(self) -> None:
        """A file counts only while it is at its path: a file manager's Delete moves it to the Trash."""
        try:
            # A closed file on FAT gets a new inode number whenever it is looked up afresh.
            self.deleted = not os.path.samestat(self.path.stat(), self._identity) and not self._file.closed
        except (FileNotFoundError, NotADirectoryError):
            self.deleted = True

    def finish(self) -> None:
        """Writes what the muxer still holds."""
        if self._muxer:
            self._muxer.close()
        self._raise_any_error()
        self.kept = self.frames
        self.seconds = self._latest_pts - self._first.pts
        self.size = os.fstat(self._file.fileno()).st_size
        self.sync()
        self.check()

    def close(self) -> None:
        """A file with no frame that plays is removed."""
        with contextlib.suppress(OSError), self._file:
            if self.kept < self.frames or self._quiet.error:
                self._file.truncate(self.size)  # so that it ends with the last frame that was counted
        with contextlib.suppress(OSError):
            if not (self.kept or self.deleted):
                self.path.unlink()
