"""`cluie stream`, from its start to its end."""

import contextlib
import logging
import threading
import time
from pathlib import Path

from cluie_ros.base.atomic import check_writable
from cluie_ros.base.errors import CluieError
from cluie_ros.correction.maps import save_map, unused_name
from cluie_ros.pilot.link import Link
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pipeline import Pipeline

log = logging.getLogger(__name__)

LAST_FRAME = 0.3  # seconds for it to get out
_FAREWELL = 1.2  # seconds for the page to learn that a recording has ended
LOOK = 0.05  # seconds between looks at how things stand


class Session:
    def __init__(self, parameters: Parameters, record: Path | None = None, map_file: Path | None = None) -> None:
        """`map_file` gets the colour map whenever one is held, and else at the end. An earlier dive's is kept."""
        self._map_file, self._saved = map_file and unused_name(map_file), False
        if map_file:
            check_writable(map_file.parent)
        self._noticed: set[str] = set()
        self._pipeline = pipeline = Pipeline(parameters)
        with contextlib.ExitStack() as parts:
            self._link = Link(lambda: pipeline.parameters, pipeline.update, record)
            self._link.always = bool(map_file)
            parts.callback(self._link.close)
            parts.callback(pipeline.close)
            assert self._link.source
            self._source = self._link.source
            self._pump = pipeline.add_camera(self._source.name, self._link, planar=True)
            pipeline.load()
            self._parts = parts.pop_all()

    def close(self) -> None:
        """Raises CluieError if the recording lacks frames."""
        self._parts.close()
        if self._link.logbook and (shortfall := self._link.logbook.shortfall()):
            raise CluieError(shortfall)

    def _save_map(self) -> bool:
        if self._map_file and (correction := self._pump.live.one_map()) is not None:
            try:
                save_map(self._map_file, correction, "{}")
                log.info("saved the colour map to %s", self._map_file)
                self._saved = True
            except (CluieError, OSError) as error:  # the picture goes on
                log.warning("the colour map can't be saved: %s", error)
        return self._saved

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set, or a recording has been played."""
        if self._source.finite:  # a live camera flows raw while the back end loads; this would lose its beginning
            self._pipeline.await_network(stop)
        self._link.start(self._pump)
        live, said, held = self._pump.live, "", False
        while not stop.wait(LOOK) and not self._source.ended.is_set():
            if held < (held := live.stream.held(live.controls) and live.stream.presence > 0):
                self._save_map()
            state, fine = live.state()
            if (notice := self._pump.cleaner.notice) and notice not in self._noticed:
                self._noticed.add(notice)
                log.warning("%s", notice)
            flowing = live.stream.presence and self._link.wanted() and not self._link.trouble()
            if flowing and not fine and state != said and self._pump.traffic.published.values():
                log.warning("%s", said := state)
        if self._map_file and not (self._saved or self._save_map()):
            raise CluieError(f"no colour map was saved to {self._map_file}")
        if self._source.failure:
            raise CluieError(self._source.failure)
        if not stop.is_set():
            time.sleep(_FAREWELL if self._link.watched else LAST_FRAME)
