"""`cluie stream`, from its start to its end."""

import contextlib
import logging
import threading
import time
from concurrent import futures
from pathlib import Path

from cluie_ros.base.atomic import check_writable
from cluie_ros.base.background import in_background
from cluie_ros.base.errors import CluieError
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.maps import save_map, unused_name
from cluie_ros.pilot.link import VideoLink
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.result import CorrectionState, Sink
from cluie_ros.stream.status import Activity, CameraStatus

log = logging.getLogger(__name__)

LAST_FRAME_S = 0.3  # for it to get out
FAREWELL_S = 1.2  # for the page to learn that a recording has ended
POLL_INTERVAL_S = 0.1
SAVE_TIMEOUT_S = 10.0


class Session:
    def __init__(self, parameters: Parameters, record: Path | None = None, map_file: Path | None = None) -> None:
        """`map_file` gets the colour matrix whenever one is held, and else at the end. An earlier dive's is kept."""
        self._map_file = map_file and unused_name(map_file)
        if map_file:
            check_writable(map_file.parent)
        self._saving: futures.Future[bool] | None = None
        self._notices: set[str] = set()
        self._complaint = ""
        self._pipeline = Pipeline(parameters)
        with contextlib.ExitStack() as parts:
            self._link = VideoLink(self._pipeline, self._pipeline.update, record)
            parts.callback(self._link.close)
            parts.callback(self._pipeline.close)
            assert self._link.source
            self._source = self._link.source
            # A plain sink wants every frame, so that there is a correction to save even while no one watches.
            self._camera = self._link.add_camera(self._source.name, [Sink()] if map_file else [])
            self._pipeline.load()
            self._parts = parts.pop_all()

    def close(self) -> None:
        """Raises CluieError if the recording lacks frames."""
        self._parts.close()

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set, or a recording has been played."""
        if self._source.finite:  # a live camera flows raw while the back end loads; this would lose its beginning
            self._pipeline.await_network(stop)
        self._link.start()
        was_held = False
        while not stop.wait(POLL_INTERVAL_S) and not self._source.ended.is_set():
            status = self._camera.status()
            held = status.correction.activity is Activity.HELD and status.correction.state is not CorrectionState.RAW
            if held and not was_held:
                self._begin_saving_map()
            was_held = held
            self._log(status)
        if self._map_file and not self._finish_saving_map():
            raise CluieError(f"no map was saved to {self._map_file}")
        if self._source.failure:
            raise CluieError(self._source.failure)
        if not stop.is_set():
            time.sleep(FAREWELL_S if self._link.watched else LAST_FRAME_S)

    def _log(self, status: CameraStatus) -> None:
        if status.notice and status.notice not in self._notices:
            self._notices.add(status.notice)
            log.warning("%s", status.notice)
        is_starting = status.correction.state is CorrectionState.RAW
        if not (status.activity.fine or is_starting) and status.for_engineers() != self._complaint:
            self._complaint = status.for_engineers()
            log.warning("%s", self._complaint)

    def _begin_saving_map(self) -> None:
        path, colour_map, earlier = self._map_file, self._camera.one_map(), self._saving
        if path and colour_map is not None:
            self._saving = in_background(lambda: self._save_map(path, colour_map, earlier))

    def _save_map(self, path: Path, colour_map: ColourMap, earlier: "futures.Future[bool] | None") -> bool:
        """Whether the file holds a map, this one or an earlier one."""
        was_saved = bool(earlier and earlier.result())
        try:
            save_map(path, colour_map, self._pipeline.record(self._link.label))
        except (CluieError, OSError) as error:  # the video goes on
            log.warning("the map can't be saved: %s", error)
            return was_saved
        log.info("saved the map to %s", path)
        return True

    def _finish_saving_map(self) -> bool:
        deadline = time.monotonic() + SAVE_TIMEOUT_S

        def is_saved() -> bool:
            saving = [self._saving] if self._saving else []
            return any(each.result() for each in futures.wait(saving, deadline - time.monotonic()).done)

        if not is_saved():
            self._begin_saving_map()
        return is_saved()
