"""Records one stream of encoded frames, on threads of its own."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cluie_ros.io.messages import EncodedFrame
from cluie_ros.pilot.muxing import NoHeaderError
from cluie_ros.pilot.recording.file import GONE, RecordingFile
from cluie_ros.stream.stats import RateWindow

log = logging.getLogger(__name__)

BACKLOG_BYTES = 128 << 20  # that may wait for a slow disk
SYNC_INTERVAL_S = 1.0
STALL_TIMEOUT_S = 3.0  # of one disk call, after which it is reported
GIVE_UP_TIMEOUT_S = 10.0  # and after which the exit no longer waits for it
IDLE_TIMEOUT_S, IDLE_INTERVALS = 1.0, 2.5  # with no frame, after which nothing is being recorded; and a slow camera's
REPEAT_INTERVAL_S = 10.0  # after which the same fault is news again

Names = Callable[[EncodedFrame], Iterator[Path]]  # for a file that begins with this frame, the best first


class RecorderStatus(NamedTuple):
    label: str
    state: str  # waiting, recording, saving, off or stopped
    reason: str  # why it has stopped
    file: str  # the name of the latest
    seconds: float  # of video on the disk
    bytes: int
    backlog: float  # seconds for which the oldest unwritten frame has waited
    lost: int  # frames


class _Queued(NamedTuple):
    frame: EncodedFrame
    at: float


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


class Recorder:
    """No file is overwritten, and no fault ends it: it goes on at the next key frame, in a new file."""

    def __init__(self, label: str, names: Names, record: Callable[[], str], on_fault: Callable[[str], None]) -> None:
        self.unplayable = 0  # frames that came before the first key frame
        self._label = label
        self._names = names
        self._record = record
        self._on_fault = on_fault
        self._changed = threading.Condition()  # over the queue, and never held during a disk call
        self._queue: deque[_Queued] = deque()
        self._queued_bytes = 0
        self._overflowing = False
        self._stopping = False
        self._refused = 0  # frames, counted by whoever puts them
        self._failed = 0  # and by the writer
        self._file_lock = threading.Lock()  # keeps the open file from being closed while it is synced
        self._file: RecordingFile | None = None
        self._files: list[RecordingFile] = []  # those that hold frames
        self._fault = ""
        self._busy_since: dict[int, float] = {}  # by thread, while it is in a disk call
        self._written = RateWindow()
        self._reported_at: dict[str, float] = {}
        self._finished = threading.Event()
        threading.Thread(target=self._write_all, name="recorder", daemon=True).start()
        threading.Thread(target=self._sync_all, name="recorder's sync", daemon=True).start()

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    def put(self, frame: EncodedFrame) -> None:
        with self._changed:
            if self._stopping:
                return
            if self._queued_bytes > BACKLOG_BYTES:
                self._overflowing = True
            elif frame.key and self._queued_bytes < BACKLOG_BYTES // 2:
                self._overflowing = False
            if self._overflowing:
                self._refused += 1
            else:
                self._queue.append(_Queued(frame, time.monotonic()))
                self._queued_bytes += len(frame.data)
                self._changed.notify()
        self._report(self._cause())

    def count_lost(self, reason: str) -> None:
        """A frame that arrived, and that could not even be put."""
        with self._changed:
            self._refused += 1
        self._report(reason)

    def stop(self) -> None:
        """Takes no more frames, and doesn't wait for the disk."""
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def close(self) -> None:
        """Waits for every frame to reach the disk, unless that stalls. Then see `shortfall`."""
        self.stop()
        if not self._finished.wait(STALL_TIMEOUT_S):
            log.info("waiting for the disk to take the rest of %s", self._label)
        while self._stall() < GIVE_UP_TIMEOUT_S and not self._finished.wait(0.1):
            pass

    def status(self) -> RecorderStatus:
        with self._changed:
            backlog = time.monotonic() - self._queue[0].at if self._queue else 0.0
        files = [file for file in self._files if not file.deleted]
        cause = self._cause()
        return RecorderStatus(
            label=self._label,
            state="stopped" if cause else self._healthy_state(bool(files)),
            reason=cause,
            file=files[-1].path.name if files else "",
            seconds=sum(file.seconds for file in files),
            bytes=sum(file.size for file in files),
            backlog=backlog,
            lost=self._refused + self._failed,
        )

    def _healthy_state(self, has_file: bool) -> str:
        if self._stopping:
            return "off" if self._finished.is_set() else "saving"
        is_flowing = self._written.silence() < max(IDLE_TIMEOUT_S, IDLE_INTERVALS * self._written.interval()) or bool(
            self._queue
        )
        return "recording" if has_file and is_flowing else "waiting"

    def shortfall(self) -> str:
        """Once it is closed: what is missing, if anything is."""
        file, cause = self._file, self._cause()
        missing = self._refused + self._failed + len(self._queue) + (file.frames - file.kept if file else 0)
        causes = ", ".join(dict.fromkeys(filter(None, [*self._reported_at, cause])))
        if missing:
            return f"{missing} {'frame' if missing == 1 else 'frames'} could not be recorded to {self._label}: {causes}"
        return f"the end of {self._label} may not be on the disk: {causes}" if cause or self._fault else ""

    def _stall(self) -> float:
        """The seconds for which the disk has kept a call waiting."""
        now = time.monotonic()
        return now - min(self._busy_since.copy().values(), default=now)

    def _cause(self) -> str:
        """Why frames aren't reaching the disk now."""
        if self._finished.is_set():
            return ""
        if self._stall() > STALL_TIMEOUT_S:
            return "the disk has stalled"
        if self._overflowing:
            return "the disk is too slow"
        return self._fault or (self._file.fault if self._file else "")

    def _report(self, cause: str) -> None:
        if not cause:
            return
        is_news = time.monotonic() - self._reported_at.get(cause, -math.inf) > REPEAT_INTERVAL_S
        self._reported_at = self._reported_at | {cause: time.monotonic()}
        if is_news:
            self._on_fault(cause)
            log.warning("the recording to %s has stopped: %s; it goes on as soon as it can", self._label, cause)

    @contextlib.contextmanager
    def _on_disk(self) -> Iterator[None]:
        self._busy_since[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            del self._busy_since[threading.get_ident()]

    def _next_frame(self) -> EncodedFrame | None:
        """It stays in the queue until it is written, and so counts as missing if the disk never takes it."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopping)
            return self._queue[0].frame if self._queue else None

    def _write_all(self) -> None:
        while frame := self._next_frame():
            with self._on_disk():
                self._write_or_count(frame)
            with self._changed:
                self._queue.popleft()
                self._queued_bytes -= len(frame.data)
        with self._on_disk():
            self._end_file()
        self._finished.set()

    def _write_or_count(self, frame: EncodedFrame) -> None:
        try:
            self._write(frame)
        except NoHeaderError:
            self._end_file()
            if self._files or self._fault:
                self._failed += 1
                self._report(self._fault or "no key frame had come for a new file")
            else:
                self.unplayable += 1
        except Exception as error:
            self._failed += 1
            self._fail(_reason(error))
            self._end_file()

    def _fail(self, reason: str) -> None:
        self._fault = reason
        self._report(reason)

    def _write(self, frame: EncodedFrame) -> None:
        if self._file and (self._file.codec, self._file.camera) != (frame.codec, frame.camera):
            change = "the camera changed its codec" if self._file.camera == frame.camera else "another camera took over"
            log.warning("%s, so the recording goes on in a new file", change)
            self._end_file()
        if not self._file:
            if not frame.key:
                raise NoHeaderError
            self._file = RecordingFile(self._names(frame), frame, self._record())
        file = self._file
        file.write(frame)
        if file.kept:
            self._keep(file)
            self._fault = ""
            self._written.add()

    def _keep(self, file: RecordingFile) -> None:
        if file not in self._files:
            self._files = [*self._files, file]
            log.info("recording to %s", file.path)

    def _end_file(self) -> None:
        if not (file := self._file):
            return
        with self._file_lock:
            try:
                file.finish()
            except Exception as error:  # on a full disk, this fails as the write did
                self._fail(_reason(error))
            file.close()
            if file.deleted or file.fault:
                self._fail(file.fault or GONE)
            if file.kept and not file.deleted:
                self._keep(file)
            self._failed += file.frames if file.deleted else file.frames - file.kept
            self._file = None

    def _sync_all(self) -> None:
        """Apart from the writer, so that a slow sync holds up no frame."""
        while not self._finished.wait(SYNC_INTERVAL_S):
            with self._file_lock, self._on_disk():
                for earlier in self._files:
                    with contextlib.suppress(OSError):  # a disk that fails says nothing of its finished files
                        earlier.check()
                if self._file:
                    self._file.watch()
            self._report(self._cause())
