"""Records the camera's own packets, on a thread of its own, in a file that plays however it was cut off."""

import contextlib
import io
import itertools
import logging
import os
import queue
import threading
import time
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

from cluie_ros.base.errors import CluieError
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.pilot.sources import Coded

log = logging.getLogger(__name__)

FRAGMENTS = {"movflags": "empty_moov+default_base_moof+frag_keyframe", "frag_duration": "500000"}
CONTAINERS = {
    ".mkv": ("matroska", {"cluster_time_limit": "500"}),
    ".ts": ("mpegts", {}),
    ".mp4": ("mp4", FRAGMENTS),
    ".mov": ("mov", FRAGMENTS),
}
BACKLOG_BYTES = 128 << 20  # that may wait for a slow disk
SYNC_INTERVAL = 1.0  # seconds
REORDERING = 0.3  # seconds by which a frame may be shown after a later one is decoded
TICK = Fraction(1, 90_000)


class _Part:
    """One file, in one codec. It begins with a key frame."""

    def __init__(self, file: BinaryIO, suffix: str, first: Coded) -> None:
        av, (form, options) = load_av(), CONTAINERS[suffix]
        self.codec, self._file = first.format, file
        self._output = av.open(file, "w", format=form, container_options=options | {"flush_packets": "1"})
        if first.stream:
            self._stream = self._output.add_stream_from_template(first.stream)
        else:  # FFmpeg finds the size and the parameter sets, which the header needs, in the frame itself
            with av.open(io.BytesIO(first.data), format=first.format) as probed:
                self._stream = self._output.add_stream_from_template(probed.streams.video[0])
        self._stream.time_base = TICK
        self._origin, self._decoded, self._synced_at = first.pts, -1, time.monotonic()

    def write(self, frame: Coded) -> None:
        """RTP gives no time of decoding, so one is made up that rises and is never after the frame is shown."""
        shown = round((frame.pts - self._origin) / TICK)
        lead = round(REORDERING / TICK)
        self._decoded = max(self._decoded + 90, shown)  # a millisecond, which is Matroska's tick
        packet = load_av().Packet(frame.data)
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, TICK, frame.key
        packet.dts, packet.pts = self._decoded - lead, max(shown, self._decoded - lead)
        self._output.mux(packet)
        if time.monotonic() - self._synced_at > SYNC_INTERVAL:
            self._synced_at = time.monotonic()
            self._file.flush()
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._output.close()


class Recorder:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in CONTAINERS:
            raise CluieError(f"can't record to {path.name}; end its name in one of {', '.join(CONTAINERS)}")
        try:
            self._file: BinaryIO = path.open("xb")
        except FileExistsError as error:
            raise CluieError(f"{path} exists, and a recording is never overwritten; choose another name") from error
        except OSError as error:
            raise CluieError(f"can't record to {path}: {error.strerror}") from error
        self.path, self.trouble = path, ""
        self._first_path = path
        self._queue: queue.SimpleQueue[Coded | None] = queue.SimpleQueue()
        self._queued = self._taken = 0  # bytes; one thread writes each
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def put(self, frame: Coded) -> None:
        if self._queued - self._taken > BACKLOG_BYTES:
            self._give_up("the disk is too slow")
        if not self.trouble:
            self._queued += len(frame.data)
            self._queue.put(frame)

    def _give_up(self, reason: str) -> None:
        if not self.trouble:
            self.trouble = f"the recording to {self.path} has ended: {reason}"
            log.warning("%s; what it holds still plays, and the picture goes on", self.trouble)
            self._queue.put(None)

    def _run(self) -> None:
        part: _Part | None = None
        try:
            for frame in iter(self._queue.get, None):
                self._taken += len(frame.data)
                if part and part.codec != frame.format:
                    part.close()
                    part = None
                    self._next_file()
                if not part and frame.key:
                    part = _Part(self._file, self.path.suffix.lower(), frame)
                if part:
                    part.write(frame)
        except Exception as error:
            self._give_up(getattr(error, "strerror", None) or str(error))
        for close in (part.close if part else self._forget, self._file.close):
            with contextlib.suppress(Exception):  # on a full disk, these fail as the write did
                close()

    def _forget(self) -> None:
        """No frame came, and an empty file would stand in the next attempt's way."""
        if not self._file.tell():
            self.path.unlink()

    def _next_file(self) -> None:
        self._file.close()
        for number in itertools.count(2):
            self.path = self._first_path.with_stem(f"{self._first_path.stem}-{number}")
            with contextlib.suppress(FileExistsError):
                self._file = self.path.open("xb")
                break
        log.warning("the camera changed its codec, so the recording goes on in %s", self.path)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(1.0)
