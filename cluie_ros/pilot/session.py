"""`cluie stream`, from its start to its end."""

import contextlib
import logging
import threading
import time
from pathlib import Path

from cluie_ros.base.errors import CluieError
from cluie_ros.pilot.link import Link
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pipeline import Pipeline

log = logging.getLogger(__name__)

LAST_FRAME = 0.3  # seconds for it to get out
_FAREWELL = 1.2  # seconds for the page to learn that a recording has ended
LOOK = 0.05  # seconds between looks at how things stand


class Session:
    def __init__(self, parameters: Parameters, record: Path | None = None) -> None:
        self._pipeline = pipeline = Pipeline(parameters)
        with contextlib.ExitStack() as parts:
            self._link = Link(lambda: pipeline.parameters, pipeline.update, record)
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

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set, or a recording has been played."""
        if self._source.finite:  # a live camera flows raw while the back end loads; this would lose its beginning
            self._pipeline.await_network(stop)
        self._link.start(self._pump)
        live, said = self._pump.live, ""
        while not stop.wait(LOOK) and not self._source.ended.is_set():
            state, fine = live.state()
            flowing = live.stream.presence and self._link.wanted() and not self._link.trouble()
            if flowing and not fine and state != said and self._pump.traffic.published.values():
                log.warning("%s", said := state)
        if self._source.failure:
            raise CluieError(self._source.failure)
        if not stop.is_set():
            time.sleep(_FAREWELL if self._link.watched else LAST_FRAME)
