"""What is kept of a dive: `--record`'s file, and `--save`'s videos and stills."""

import contextlib
import datetime
import threading
from collections.abc import Iterator
from pathlib import Path

from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.grid import Correction, corrected
from cluie_ros.io.picture_files.stills import dated, write_still
from cluie_ros.pilot.recorder import Recorder, RecordingStatus
from cluie_ros.pilot.source import Coded

_WORST_FIRST = ("stopped", "waiting", "recording", "off")


class Logbook:
    """It records from the start. Each new start makes new files."""

    def __init__(self, record: Path | None, folder: Path | None) -> None:
        self.folder, self._record = folder, record
        self._raw: list[Recorder] = []
        self._enhanced: list[Recorder] = []
        self._stopped: list[Recorder] = []
        self._lock = threading.Lock()
        self.switch(True)

    @property
    def on(self) -> bool:
        return bool(self._raw)

    def switch(self, on: bool) -> None:
        with self._lock:
            if on and not self.on:
                self._start()
            elif not on:
                ended, self._raw, self._enhanced = [*self._raw, *self._enhanced], [], []
                for recorder in ended:
                    recorder.stop()
                self._stopped += ended

    def _start(self) -> None:
        raw, enhanced = [self._record] if self._record else [], []
        if self.folder:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise CluieError(f"can't save in {self.folder}: {error.strerror}; choose a folder") from error
            name = dated(datetime.datetime.now())
            raw, enhanced = [*raw, self.folder / f"{name}_raw.mkv"], [self.folder / f"{name}_enhanced.mkv"]
        with contextlib.ExitStack() as opened:
            recorders = [opened.enter_context(contextlib.closing(Recorder(path))) for path in raw + enhanced]
            opened.pop_all()
        self._raw, self._enhanced = recorders[: len(raw)], recorders[len(raw) :]

    def put_raw(self, frame: Coded) -> None:
        for recorder in self._raw:
            recorder.put(frame)

    def put_enhanced(self, frame: Coded) -> None:
        for recorder in self._enhanced:
            recorder.put(frame)

    def status(self) -> RecordingStatus:
        """Of the file that fares worst, with the size and the losses of all."""
        running = [each.status() for each in (*self._raw, *self._enhanced)]
        lost = sum(each.lost for each in (*self._raw, *self._enhanced, *self._stopped))
        worst = min(running, key=lambda each: _WORST_FIRST.index(each.state), default=RecordingStatus("off"))
        return worst._replace(bytes=sum(each.bytes for each in running), lost=lost)

    def troubles(self) -> Iterator[str]:
        return filter(None, (each.trouble for each in (*self._raw, *self._enhanced)))

    def save_still(self, frame: AnyFrame, correction: Correction, seconds: float, aspect: float) -> str:
        """Gives the beginning of the two files' names. `seconds` is the frame's time by the wall clock."""
        assert self.folder
        when = datetime.datetime.fromtimestamp(seconds).astimezone()
        name = dated(when, milliseconds=True)
        try:
            for kind, shown in (("raw", frame.original), ("enhanced", corrected(frame, correction))):
                if not (path := self.folder / f"{name}_{kind}.jpg").exists():  # or this very frame is saved already
                    write_still(path, shown.packed().rgb(), "", when, aspect)
        except (OSError, CluieError) as error:
            reason = getattr(error.__cause__ or error, "strerror", None) or "it could not be written"
            raise CluieError(f"the still was not saved: {reason}") from error
        return name

    def close(self) -> None:
        self.switch(False)
        for recorder in self._stopped:
            recorder.close()

    def shortfall(self) -> str:
        """Once it is closed."""
        return "; ".join(filter(None, (each.shortfall() for each in self._stopped)))
