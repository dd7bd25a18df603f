"""The live pipeline, which the node, `cluie stream`, the demo and the report's timing all drive."""

import logging
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cluie_ros.base import provenance
from cluie_ros.base.background import within
from cluie_ros.base.mask import Mask
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.maps import load_map, map_record
from cluie_ros.correction.masks import open_mask
from cluie_ros.enhancer import AUTO_LEVELS
from cluie_ros.io.messages import Decoder
from cluie_ros.kernels.native.library import library
from cluie_ros.stream.camera_thread import CameraThread
from cluie_ros.stream.parameters import Parameters, row_of
from cluie_ros.stream.result import CorrectionState, Origin, Sink
from cluie_ros.stream.scheduler import InferenceScheduler
from cluie_ros.stream.supervisor import Supervisor, WorkerStatus
from cluie_ros.weights.file import describe_weights, load_weights, weights_record

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.02
READ_TIMEOUT_S = 3.0  # for the files that a change names, while frames may be flowing
RECORDED_CONTROLS = ("enabled", "strength", "smoothing", "contrast", "hold", "snow", "denoise")


class _Files(NamedTuple):
    """What the parameters name, as it was read."""

    masks: dict[str, Mask | None]
    maps: dict[str, ColourMap | None]
    weights: dict[str, str]  # their record; empty until they are needed


class Pipeline:
    """Owns the worker and the cameras' pipelines. Add the cameras, `load`, and feed them."""

    def __init__(self, parameters: Parameters) -> None:
        library()
        self.parameters = parameters
        self.lock = threading.RLock()  # over every change of the settings
        self._supervisor: Supervisor | None = None
        self._cameras: list[tuple[CameraThread, InferenceScheduler]] = []
        self._loaded = False
        self._files = _Files({}, {}, {})
        self._files = self._read_files(parameters, set())

    def add_camera(
        self, name: str, sinks: Sequence[Sink], decoder: Decoder | None = None, always_decode: bool = False
    ) -> CameraThread:
        """In the order of `cameras`. Both cameras of a stereo pair share one scheduler."""
        number = len(self._cameras)
        is_second_eye = self.parameters.stereo and number == 1
        scheduler = self._cameras[0][1] if is_second_eye else InferenceScheduler(self.parameters.stereo and number == 0)
        decoder = decoder or Decoder(self.parameters.bit_depth)
        camera = CameraThread(name, scheduler, sinks, decoder, int(is_second_eye), always_decode)
        self._cameras.append((camera, scheduler))
        self._configure_cameras()
        return camera

    def load(self) -> None:
        """Starts the worker, if one is needed. Raw frames pass until it is ready."""
        with self.lock:
            self._loaded = True
            self._apply(self.parameters, self._read_files(self.parameters, set()))

    def unload(self) -> None:
        """Ends the worker, and forgets its corrections."""
        with self.lock:
            self._loaded = False
            self._apply(self.parameters, self._files)
            for _, scheduler in self._cameras:
                scheduler.forget()

    def update(self, changes: Mapping[str, object]) -> None:
        """From any thread. If it raises CluieError, nothing has changed."""
        with self.lock:
            parameters = self.parameters.changed(changes)
            renewed = {str(parameters.value(name)) for name in changes if row_of(name) in ("map", "mask")}
            self._apply(parameters, within(READ_TIMEOUT_S, lambda: self._read_files(parameters, renewed)))

    def _needs_network(self, parameters: Parameters) -> bool:
        return self._loaded and parameters.mode == "cluie" and not all(each.map for each in parameters.of_cameras())

    def _read_files(self, parameters: Parameters, renewed: set[str]) -> _Files:
        """Those that haven't been read, and those that are named in `renewed`."""
        known, files = self._files, _Files({}, {}, dict(self._files.weights))
        for own in parameters.of_cameras():
            if own.mask in known.masks and own.mask not in renewed:
                files.masks[own.mask] = known.masks[own.mask]
            else:
                files.masks[own.mask] = open_mask(own.mask)
            if own.map in known.maps and own.map not in renewed:
                files.maps[own.map] = known.maps[own.map]
            else:
                files.maps[own.map] = load_map(own.map) if own.map else None
        if self._needs_network(parameters) and not self._supervisor:
            weights = load_weights(parameters.weights)  # a bad file is refused here, and not retried for ever
            log.info("%s", describe_weights(parameters.weights, weights), extra={"once": True})
            files.weights.update(weights_record(parameters.weights, weights))
        return files

    def _apply(self, parameters: Parameters, files: _Files) -> None:
        before = self._supervisor
        needed = self._needs_network(parameters)
        self._supervisor = (before or Supervisor(parameters.worker_options())) if needed else None
        for note in parameters.notes():
            log.warning("%s", note, extra={"once": True})
        self.parameters = parameters
        self._files = files
        self._configure_cameras()
        if before and not needed:
            before.close()

    def _configure_cameras(self) -> None:
        origin = Origin.NETWORK if self.parameters.mode == "cluie" else Origin.AUTO_LEVELS
        for number, (camera, scheduler) in enumerate(self._cameras):
            own = self.parameters.of_camera(number)
            camera.set_mask(self._files.masks[own.mask])
            saved_map = self._files.maps[own.map]
            scheduler.configure(self._supervisor, own.controls(), own.correction_rate, saved_map, origin)

    def needs_range(self, camera: int) -> bool:
        saved_map = self._files.maps.get(self.parameters.of_camera(camera).map)
        return bool(saved_map and saved_map.needs_range)

    def worker_status(self) -> WorkerStatus | None:
        """None while no worker is needed."""
        return supervisor.status if (supervisor := self._supervisor) else None

    def await_network(self, stop: threading.Event) -> str:
        """Until the back end is ready or has failed, or `stop` is set. Gives the fault, if there is one."""
        while (worker := self.worker_status()) and not worker.ready:
            if worker.failures or stop.wait(POLL_INTERVAL_S):
                return worker.fault
        return ""

    def record(self, source: str, camera: int = 0, state: CorrectionState | None = None) -> str:
        """What made a frame of that camera that is in this `state`. With none, what is set to make its video."""
        own, files = self.parameters.of_camera(camera), self._files
        mask, saved_map = files.masks.get(own.mask), files.maps.get(own.map)
        if state is CorrectionState.RAW:
            method = provenance.RAW
        elif saved_map is not None:
            method = map_record(own.map, saved_map)
        elif state is CorrectionState.AUTO_LEVELS or own.mode != "cluie":
            method = AUTO_LEVELS
        else:
            method = files.weights
        if state is CorrectionState.FADING:
            method = method | {"correction": "fading"}
        settings = {name: getattr(own, name) for name in RECORDED_CONTROLS}
        settings["contrast"] = self._cameras[camera][1].status().contrast if self._cameras else own.contrast
        settings |= {"size": own.size or "auto", "mask": mask.digest() if mask else None}
        return provenance.make_record(method, settings, source)

    def close(self) -> None:
        for camera, _ in self._cameras:
            camera.close()
        if self._supervisor:
            self._supervisor.close()
