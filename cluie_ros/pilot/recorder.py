"""Records coded frames, on threads of its own, in files that play however they were cut off."""

import contextlib
import errno
import itertools
import logging
import math
import os
import queue
import threading
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cluie_ros.base.errors import CluieError
from cluie_ros.pilot.muxing import Muxer, NoHeaderError
from cluie_ros.pilot.source import Coded

log = logging.getLogger(__name__)

FRAGMENTS = {
    "movflags": "empty_moov+default_base_moof+frag_keyframe",
    "frag_duration": "100000",
    "video_track_timescale": "90000",
}
CONTAINERS = {
    ".mkv": ("matroska", {"cluster_time_limit": "100"}),
    ".ts": ("mpegts", {}),
    ".mp4": ("mp4", FRAGMENTS),
    ".mov": ("mov", FRAGMENTS),
}
BACKLOG_BYTES = 128 << 20  # that may wait for a slow disk
SYNC_INTERVAL = 1.0  # seconds
REORDERING = 20.0  # seconds by which a frame may be shown before one that is decoded before it

_IN_MP4 = ("h264", "hevc", "mjpeg", "mpeg4")
_CODECS = {".ts": ("h264", "hevc", "mpeg2video"), ".mp4": _IN_MP4, ".mov": _IN_MP4}  # Matroska takes the others
_STALL, _GIVE_UP = 3.0, 10.0  # seconds of one write or sync, after which it is reported; and no longer waited for
_IDLE = 2.0  # seconds with no frame, after which nothing is being recorded
_MENDED = 10.0  # seconds after which the same fault is news again


class RecordingStatus(NamedTuple):
    state: str  # off, waiting, recording or stopped
    reason: str = ""  # why it has stopped
    seconds: float = 0.0
    bytes: int = 0
    lost: int = 0  # frames


def _sync(file: BinaryIO) -> None:
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # which a network share may say of any sync
            raise


class _Part:
    """One file. Its syncs have a thread of their own, so that a slow one holds up no frame."""

    def __init__(self, path: Path, number: int) -> None:
        self.path, self.number = path, number
        self.file: BinaryIO = path.open("xb")
        self.muxer: Muxer | None = None
        self.codec = ""
        self.frames = self.kept = self.size = 0  # given to the muxer; passed on by it; bytes
        self.syncing_since = math.inf
        self.fault: OSError | None = None
        self.deleted = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._sync, name="recorder's sync", daemon=True)
        self._thread.start()

    def write(self, frame: Coded) -> None:
        if self.fault:
            raise self.fault
        if not self.muxer:
            form, options = CONTAINERS[self.path.suffix.lower()]
            self.muxer, self.codec = Muxer(self.file, form, options | {"flush_packets": "1"}, frame), frame.format
        self.muxer.write(frame)
        self.file.flush()
        if self.size != (size := self.file.tell()):
            self.kept, self.size = self.frames, size
        self.frames += 1

    def _sync(self) -> None:
        last = False
        while not (last or self.fault):
            last = self._closing.wait(SYNC_INTERVAL)
            try:
                self.syncing_since = time.monotonic()
                _sync(self.file)
                self.deleted = not (os.fstat(self.file.fileno()).st_nlink or self.path.exists())
                self.fault = OSError(0, "the file was deleted") if self.deleted else None
            except OSError as error:
                self.fault = error
            self.syncing_since = math.inf

    def close(self, failed: bool = False) -> int:
        """Gives the frames that were written to it in vain. A file with none that plays is removed."""
        try:
            if self.muxer:
                self.muxer.close()
            self.file.flush()
            self.kept = self.kept if failed else self.frames
        except Exception as error:  # on a full disk, this fails as the write did
            self.fault = self.fault or OSError(0, _reason(error))
        self._closing.set()
        self._thread.join()
        with contextlib.suppress(OSError):
            self.file.close()
        with contextlib.suppress(OSError):
            if not (self.kept or self.deleted):
                self.path.unlink()
        return self.frames - self.kept * (not self.deleted)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


class Recorder:
    """No file is overwritten, and no fault ends it: it goes on at the next key frame, in NAME-2 and so on."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in CONTAINERS:
            raise CluieError(f"can't record to {path.name}; end its name in one of {', '.join(CONTAINERS)}")
        self._first_path, self._number = path, 1
        try:
            self._part: _Part | None = self._new_part(path.suffix)
        except OSError as error:
            raise CluieError(f"can't record to {path}: {error.strerror}") from error
        if self.path != path:
            log.info("%s exists and is never overwritten, so the recording goes to %s", path, self.path)
        self._queue: queue.SimpleQueue[Coded | None] = queue.SimpleQueue()
        # The thread that calls `put` writes the first of each pair, and the recorder's own writes the second.
        self._bytes_put = self._bytes_taken = self._frames_put = self._frames_taken = self._refused = self._failed = 0
        self._overflowing = self._closed = False
        self._busy_since, self._written_at = math.inf, -math.inf
        self._fault, self._seconds, self._bytes, self._latest = "", 0.0, 0, math.inf
        self._said: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def _new_part(self, suffix: str) -> _Part:
        for number in itertools.count(self._number):
            self.path = self._first_path.with_name(self._first_path.stem + f"-{number}" * (number > 1) + suffix)
            with contextlib.suppress(FileExistsError):
                return _Part(self.path, number)
        raise AssertionError

    @property
    def lost(self) -> int:
        """The frames that came, and that no file holds."""
        return self._refused + self._failed

    def _stall(self) -> float:
        """The seconds for which the disk has kept a call waiting."""
        part = self._part
        return time.monotonic() - min(self._busy_since, part.syncing_since if part else math.inf)

    def _cause(self) -> str:
        if self._stall() > _STALL:
            return "the disk has stalled"
        part = self._part
        return (
            "the disk is too slow" if self._overflowing else _reason(part.fault) if part and part.fault else self._fault
        )

    @property
    def trouble(self) -> str:
        return (cause := self._cause()) and f"the recording to {self.path.name} has stopped: {cause}"

    def status(self) -> RecordingStatus:
        cause, flowing = self._cause(), time.monotonic() - self._written_at < _IDLE or self._busy_since < math.inf
        state = "stopped" if cause else "off" if self._closed else "recording" if flowing and self._bytes else "waiting"
        return RecordingStatus(state, cause, self._seconds, self._bytes, self.lost)

    def _report(self) -> None:
        if cause := self._cause():
            if time.monotonic() - self._said.get(cause, -math.inf) > _MENDED:
                log.warning("%s; what it holds still plays, and it goes on as soon as it can", self.trouble)
            self._said[cause] = time.monotonic()

    def put(self, frame: Coded) -> None:
        room = BACKLOG_BYTES - (self._bytes_put - self._bytes_taken)
        self._overflowing = room < 0 or (self._overflowing and not (frame.key and room > BACKLOG_BYTES // 2))
        if self._overflowing:
            self._refused += 1
        elif not self._closed:
            self._bytes_put, self._frames_put = self._bytes_put + len(frame.data), self._frames_put + 1
            self._queue.put(frame)
        self._report()

    def _run(self) -> None:
        for frame in iter(self._queue.get, None):
            self._busy_since = time.monotonic()
            try:
                self._write(frame)
            except NoHeaderError:
                self._failed += bool(self._fault)
            except Exception as error:
                self._fault, self._failed = _reason(error), self._failed + 1
                self._report()
                self._end_part(failed=True)
            self._bytes_taken, self._frames_taken = self._bytes_taken + len(frame.data), self._frames_taken + 1
            self._busy_since = math.inf
        self._busy_since = time.monotonic()
        self._end_part()
        self._busy_since = math.inf

    def _write(self, frame: Coded) -> None:
        suffix = self._first_path.suffix
        suffix = suffix if frame.format in _CODECS.get(suffix.lower(), [frame.format]) else ".mkv"
        if self._part and (self._part.codec not in ("", frame.format) or self._part.path.suffix != suffix):
            changed = (
                "the camera changed its codec" if self._part.codec else f"{self.path.suffix} can't hold {frame.format}"
            )
            log.warning("%s, so the recording goes on in a new %s file", changed, suffix)
            self._end_part()
        if not (frame.key or (self._part and self._part.muxer)):
            self._failed += bool(self._fault)  # before the first key frame there is nothing that could be played
            return
        if fresh := not self._part:
            self._first_path.parent.mkdir(parents=True, exist_ok=True)
        self._part = part = self._part or self._new_part(suffix)
        size, kept = part.size, part.kept
        part.write(frame)
        if part.kept and not kept and part.path != self._first_path:
            log.info("the recording goes on in %s", part.path)
        if part.kept or not (self._fault or fresh):
            self._fault, self._written_at = "", time.monotonic()
            self._bytes += part.size - size
        if not -REORDERING < (step := frame.pts - self._latest) < 0:  # which a B-frame is
            self._seconds, self._latest = self._seconds + (step if 0 < step < _IDLE else 0), frame.pts

    def _end_part(self, failed: bool = False) -> None:
        if part := self._part:
            self._failed += part.close(failed)
            self._fault = _reason(part.fault) if part.fault and not failed else self._fault
            self._part, self._number = None, part.number + bool(part.kept)
            self._report()

    def stop(self) -> None:
        """Takes no more frames, and doesn't wait for the disk."""
        if not self._closed:
            self._closed = True
            self._queue.put(None)

    def close(self) -> None:
        """Waits for every frame to reach the disk, unless that stalls. Then see `shortfall`."""
        self.stop()
        self._thread.join(_STALL)
        if self._thread.is_alive():
            log.info("waiting for the disk to take the rest of %s", self.path)
        while self._thread.is_alive() and self._stall() < _GIVE_UP:
            self._thread.join(0.1)

    def shortfall(self) -> str:
        """Once it is closed: what is missing, if anything is."""
        missing = self.lost + self._frames_put - self._frames_taken
        causes = ", ".join(dict.fromkeys(filter(None, [*self._said, self._cause()])))
        if missing:
            return f"{missing} frame{'s' * (missing > 1)} could not be recorded to {self._first_path}: {causes}"
        return f"the end of {self.path} may not be on the disk: {causes}" if self._cause() else ""
