"""The live pipeline, which the node, `cluie stream` and the report's timing all drive."""

import logging
import threading
from collections.abc import Mapping

from cluie_ros.correction.maps import load_map
from cluie_ros.correction.masks import open_mask
from cluie_ros.kernels.native.library import library
from cluie_ros.stream.live import Live
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pump import Pump, Sink
from cluie_ros.stream.supervisor import Supervisor
from cluie_ros.weights import describe_weights, load_weights

log = logging.getLogger(__name__)

_LOOK = 0.02  # seconds between looks at a back end that is loading


class Pipeline:
    """Owns the worker, and each camera's stream and thread. Add the cameras, `load`, and feed the pumps."""

    def __init__(self, parameters: Parameters) -> None:
        library()
        self.parameters = parameters
        self.supervisor: Supervisor | None = None
        self.pumps: list[Pump] = []
        self.lock = threading.RLock()  # over every change of the settings
        cameras = [parameters.of_camera(number) for number in range(max(1, len(parameters.cameras)))]
        self._masks = {each.mask: open_mask(each.mask) for each in cameras}
        self._maps = {each.map: load_map(each.map) if each.map else None for each in cameras}
        self.mapped = "" not in self._maps  # whether every camera has a saved map, and so needs no network
        self._loaded = False

    def add_camera(self, topic: str, sink: Sink, planar: bool = False) -> Pump:
        """In the order of `cameras`. Both eyes of a stereo pair share one stream."""
        number = len(self.pumps)
        paired = self.parameters.stereo and number < 2
        live = self.pumps[0].live if paired and number else Live(None, stereo=paired)
        pump, own = Pump(topic, live, number * paired, sink, lambda: self.parameters, planar), self._own(number)
        pump.mask, live.stream.fixed = self._masks[own.mask], self._maps[own.map]
        self.pumps.append(pump)
        return pump

    def _own(self, number: int) -> Parameters:
        return self.parameters.of_camera(number if self.parameters.cameras else 0)

    def load(self) -> None:
        """Starts the worker, if one is needed. Raw frames pass until it is ready."""
        with self.lock:
            self._loaded = True
            self.update({})

    def unload(self) -> None:
        """Ends the worker, and forgets its corrections."""
        with self.lock:
            self._loaded = False
            self.update({})
            for pump in self.pumps:
                pump.live.forget()

    def await_network(self, stop: threading.Event) -> str:
        """Until the back end is ready or has failed, or `stop` is set. Gives the fault, if there is one."""
        while (worker := self.supervisor) and not (worker.status.ready or worker.status.failures or stop.wait(_LOOK)):
            pass
        return worker.status.fault if worker and not worker.status.ready else ""

    def update(self, changes: Mapping[str, object]) -> None:
        """From any thread. If it raises CluieError, nothing has changed."""
        with self.lock:
            parameters = self.parameters.changed(changes)
            before, needed = self.supervisor, self._loaded and not self.mapped and parameters.mode == "cluie"
            if needed and not before:
                # A bad file is refused here, and not retried for ever in the worker.
                described = describe_weights(parameters.weights, load_weights(parameters.weights))
                log.info("%s", described, extra={"once": True})
            self.supervisor = (before or Supervisor(parameters.worker_options())) if needed else None
            self.parameters = parameters
            for number, pump in enumerate(self.pumps):
                pump.live.configure(self.supervisor, self._own(number).controls(), parameters.correction_rate)
            if before and not needed:
                before.close()

    def close(self) -> None:
        for pump in self.pumps:
            pump.close()
        if self.supervisor:
            self.supervisor.close()
