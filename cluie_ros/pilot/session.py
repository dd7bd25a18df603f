"""`cluie stream`, from its start to its end."""

import contextlib
import logging
import threading
import time
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import CluieError
from cluie_ros.correction.masks import open_mask
from cluie_ros.pilot.link import Link
from cluie_ros.stream.live import Live
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pump import Pump
from cluie_ros.stream.supervisor import Supervisor
from cluie_ros.weights import describe_weights, load_weights

log = logging.getLogger(__name__)

LAST_FRAME = 0.3  # seconds for it to get out
LOOK = 0.05  # seconds between looks at how things stand


class Session:
    def __init__(self, parameters: Parameters, record: Path | None = None) -> None:
        self._parameters, self._steering = parameters, threading.Lock()
        self._live = live = Live(None)
        live.mask, live.controls, live.rate = (
            open_mask(parameters.mask),
            parameters.controls(),
            parameters.correction_rate,
        )
        weights = load_weights(parameters.weights) if parameters.mode == "cluie" else None
        with contextlib.ExitStack() as parts:
            self._link = parts.enter_context(contextlib.closing(Link(lambda: self._parameters, self._steer, record)))
            if weights:
                log.info("%s", describe_weights(parameters.weights, weights))
                live.supervisor = parts.enter_context(contextlib.closing(Supervisor(parameters.worker_options())))
            assert self._link.source
            self._source = self._link.source
            self._pump = Pump(self._source.name, live, 0, self._link, lambda: self._parameters, planar=True)
            parts.callback(self._pump.close)
            self.close = parts.pop_all().close

    def _steer(self, changes: dict[str, Any]) -> None:
        with self._steering:
            self._parameters = self._parameters.changed(changes)
            self._live.controls = self._parameters.controls()

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set, or a recording has been played."""
        supervisor, said = self._live.supervisor, ""
        # A live camera flows raw while the back end loads. A recording can wait, and would lose its beginning.
        while self._source.finite and supervisor and not (supervisor.status.ready or supervisor.status.failures):
            if stop.wait(LOOK):
                return
        self._link.start(self._pump)
        while not stop.wait(LOOK) and not self._source.ended.is_set():
            state, fine = self._live.state()
            flowing = self._live.stream.presence and self._link.wanted() and not self._link.trouble()
            if flowing and not fine and state != said and self._pump.traffic.published.values():
                log.warning("%s", said := state)
        if self._source.failure:
            raise CluieError(self._source.failure)
        if not stop.is_set():
            time.sleep(LAST_FRAME)
