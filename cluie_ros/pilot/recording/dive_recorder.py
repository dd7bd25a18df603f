"""What is kept of a dive: `--record`'s file, and `--save`'s videos and stills."""

import contextlib
import datetime
import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import RAW, make_record
from cluie_ros.io.image_files.stills import dated, write_still
from cluie_ros.io.messages import EncodedFrame, Message
from cluie_ros.io.messages.packets import PacketStream
from cluie_ros.pilot.recording.file import CONTAINERS, suffix_for, wall_time
from cluie_ros.pilot.recording.folder import DiveFolder
from cluie_ros.pilot.recording.raw_frames import PreRoll, RawEncoder, as_it_came
from cluie_ros.pilot.recording.recorder import Names, Recorder
from cluie_ros.stream.result import CorrectionState, FrameResult

log = logging.getLogger(__name__)

SLOW_BACKLOG_S = 1.5  # for which frames may wait before the disk is called slow
_WORST_FIRST = ("stopped", "saving", "waiting", "recording", "off")


class RecordingStatus(NamedTuple):
    """Of the latest take. docs/streaming.md describes the fields."""

    on: bool
    state: str
    reason: str
    fault: str
    file: str
    seconds: float
    bytes: int
    backlog_s: float
    lost: int
    lost_enhanced: int

    def troubles(self) -> list[str]:
        if self.reason:
            return [f"the recording to {self.file or 'its file'} has stopped: {self.reason}"]
        return [f"the disk is slow, and {self.backlog_s:.0f} s of video wait for it"] if self.backlog_s else []


class _Take:
    """From one press of Record to the next."""

    def __init__(self, raw: list[Recorder], enhanced: list[Recorder], bit_depth: int) -> None:
        self.raw = raw
        self.enhanced = enhanced
        self.on = True
        self._bit_depth = bit_depth
        self._encoder: RawEncoder | None = None

    def put_raw(self, frame: EncodedFrame) -> None:
        for recorder in self.raw:
            recorder.put(frame)

    def encode_raw(self, message: Message) -> None:
        self._encoder = self._encoder or RawEncoder(self._bit_depth, self.put_raw, self._lose_raw, self._stop_raw)
        self._encoder.put(message)

    def _lose_raw(self, reason: str) -> None:
        for recorder in self.raw:
            recorder.count_lost(reason)

    def _stop_raw(self) -> None:
        for recorder in self.raw:
            recorder.stop()

    def stop(self) -> None:
        self.on = False
        for recorder in self.enhanced:
            recorder.stop()
        if self._encoder:
            self._encoder.stop()
        else:
            self._stop_raw()

    def close(self) -> None:
        if self._encoder:
            self._encoder.close()
        for recorder in (*self.raw, *self.enhanced):
            recorder.close()


class DiveRecorder:
    """It records from the start. `describe` gives the record of a frame in that state, or of the video."""

    def __init__(
        self,
        file: Path | None,
        folder: Path | None,
        source: str,
        describe: Callable[[CorrectionState | None], str],
        bit_depth: int = 0,
    ) -> None:
        if file and file.suffix.lower() not in CONTAINERS:
            raise CluieError(f"can't record to {file.name}; end its name in one of {', '.join(CONTAINERS)}")
        if file and not file.parent.is_dir():
            raise CluieError(f"can't record to {file}: there is no folder {file.parent}")
        self._file = (file, DiveFolder(file.parent)) if file else None
        self._folder = DiveFolder(folder) if folder else None
        self._raw_record = make_record(RAW, {}, source)
        self._describe = describe
        self._bit_depth = bit_depth
        self._lock = threading.Lock()
        self._packets = PacketStream()
        self._pre_roll = PreRoll()
        self._fault = ""
        self._takes = [self._new_take()]

    @property
    def on(self) -> bool:
        return self._takes[-1].on

    def switch(self, on: bool) -> None:
        with self._lock:
            if self.on and not on:
                self._takes[-1].stop()
            elif on and not self.on:
                self._takes.append(self._new_take())

    def _new_take(self) -> _Take:
        raw, enhanced = [], []
        if self._file:
            raw.append(self._recorder(self._file[0].name, _named_as(*self._file), lambda: self._raw_record))
        if self._folder:
            names, place = _TakeNames(self._folder), self._folder.path.resolve().name
            raw.append(self._recorder(f"the raw video in {place}", names.of("raw"), lambda: self._raw_record))
            enhanced.append(
                self._recorder(f"the enhanced video in {place}", names.of("enhanced"), lambda: self._describe(None))
            )
        take = _Take(raw, enhanced, self._bit_depth)
        for frame in self._pre_roll.frames():
            take.put_raw(frame)
        return take

    def _recorder(self, label: str, names: Names, record: Callable[[], str]) -> Recorder:
        def note(cause: str) -> None:
            self._fault = self._naming(label, cause)

        return Recorder(label, names, record, note)

    def _naming(self, label: str, cause: str) -> str:
        """With both a file and a folder there may be two disks, so it says which."""
        return f"{cause} ({label})" if cause and self._file and self._folder else cause

    def dismiss_fault(self) -> None:
        self._fault = ""

    def put_raw(self, message: Message) -> None:
        """An EncodedFrame or a camera's message, straight from the source."""
        frame = as_it_came(message, self._packets)
        with self._lock:
            if frame:
                self._pre_roll.add(frame)
            if self.on and frame:
                self._takes[-1].put_raw(frame)
            elif self.on:
                self._takes[-1].encode_raw(message)

    def put_enhanced(self, frame: EncodedFrame) -> None:
        for recorder in self._takes[-1].enhanced:
            recorder.put(frame)

    def status(self) -> RecordingStatus:
        """The state is that of the file that fares worst, or of an earlier take that is still being saved."""
        take = self._takes[-1]
        raw, enhanced = ([each.status() for each in group] for group in (take.raw, take.enhanced))
        worst = min([*raw, *enhanced], key=lambda each: _WORST_FIRST.index(each.state))
        state = worst.state
        if not take.on and state != "stopped":
            recorders = (recorder for each in self._takes for recorder in (*each.raw, *each.enhanced))
            state = "off" if all(recorder.finished for recorder in recorders) else "saving"
        elif state == "waiting" and all(each.state == "recording" for each in raw):
            state = "recording"  # the enhanced video begins a moment later, or never in a node that is not active
        backlog = max(each.backlog for each in (*raw, *enhanced))
        return RecordingStatus(
            on=take.on,
            state=state,
            reason=self._naming(worst.label, worst.reason),
            fault=self._fault,
            file=(worst.file if worst.reason else "") or raw[0].file,
            seconds=min(each.seconds for each in raw),
            bytes=sum(each.bytes for each in (*raw, *enhanced)),
            backlog_s=backlog if backlog > SLOW_BACKLOG_S else 0.0,
            lost=max(each.lost for each in raw),
            lost_enhanced=sum(each.lost for each in enhanced),
        )

    def save_still(self, result: FrameResult) -> str:
        """Gives the beginning of the two files' names."""
        assert self._folder
        arrived = time.time() - (time.monotonic() - result.meta.arrived_at)
        seconds = result.meta.stamp if result.meta.header.is_date else arrived
        when = datetime.datetime.fromtimestamp(seconds).astimezone()
        name = dated(when, milliseconds=True)
        stills = {
            "raw": (result.raw, self._raw_record),
            "enhanced": (result.enhanced(), self._describe(result.state)),
        }
        written: list[Path] = []
        try:
            self._folder.check()
            for kind, (frame, record) in stills.items():
                path = self._folder.path / f"{name}_{kind}.jpg"
                if not path.exists():  # or this very frame is saved already
                    write_still(path, frame.packed().rgb(), record, when, float(result.meta.aspect))
                    written.append(path)
        except (OSError, CluieError) as error:
            for path in written:  # a pair is kept whole or not at all
                with contextlib.suppress(OSError):
                    path.unlink()
            reason = getattr(error.__cause__ or error, "strerror", None) or "it could not be written"
            raise CluieError(f"the still was not saved: {reason}") from error
        return name

    def check_folder(self) -> None:
        if self._folder:
            self._folder.check()

    def close(self) -> None:
        self.switch(False)
        for take in self._takes:
            take.close()
        if unplayable := sum(take.raw[0].unplayable for take in self._takes):
            log.info("%d frames came before the first key frame, and could not be kept", unplayable)

    def shortfall(self) -> str:
        """Once it is closed."""
        recorders = (recorder for take in self._takes for recorder in (*take.raw, *take.enhanced))
        return "; ".join(filter(None, (recorder.shortfall() for recorder in recorders)))


class _TakeNames:
    """A take's raw and enhanced files share the time of whichever began first. Later parts are numbered."""

    def __init__(self, folder: DiveFolder) -> None:
        self._folder = folder
        self._stem = ""
        self._lock = threading.Lock()

    def of(self, kind: str) -> Names:
        def names(first: EncodedFrame) -> Iterator[Path]:
            with self._lock:
                self._stem = self._stem or self._folder.unused_stem(dated(wall_time(first)))
            return self._folder.names(f"{self._stem}_{kind}", suffix_for(first.codec, ".mkv"))

        return names


def _named_as(file: Path, folder: DiveFolder) -> Names:
    def names(first: EncodedFrame) -> Iterator[Path]:
        if (suffix := suffix_for(first.codec, file.suffix)) != file.suffix:
            log.warning("%s can't hold %s, so the recording goes to a %s file", file.suffix, first.codec, suffix)
        return folder.names(file.stem, suffix)

    return names
