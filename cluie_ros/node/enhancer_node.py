"""The node: parameters, cameras, the worker and diagnostics."""

import contextlib
import datetime
import logging
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool, Trigger

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.outcome import Once
from cluie_ros.base.errors import CluieError
from cluie_ros.correction.maps import save_map, unused_name
from cluie_ros.io.picture_files.stills import dated
from cluie_ros.node import diagnostics
from cluie_ros.node.camera import Camera
from cluie_ros.node.startup import create_node, read_parameters
from cluie_ros.stream.parameters import RULES, row_of
from cluie_ros.stream.pipeline import Pipeline

if TYPE_CHECKING:  # a node with no video link starts without it
    from cluie_ros.pilot.link import Link

log = logging.getLogger(__name__)

TEND_PERIOD, DIAGNOSTICS_PERIOD = 0.05, 0.5  # seconds


class _RosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()
        self.addFilter(Once())

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


class _Stop(threading.Event):
    """Set by a signal handler, which can take no lock."""

    def __init__(self, stopped: Callable[[], bool]) -> None:
        super().__init__()
        self._stopped = stopped

    def is_set(self) -> bool:
        return self._stopped()

    def wait(self, timeout: float | None = None) -> bool:
        return super().wait(timeout) or self._stopped()


class EnhancerNode:
    def __init__(self, node: Node, stop: threading.Event | None = None) -> None:
        self._node, self._stop = node, stop or threading.Event()
        self._pipeline = Pipeline(read_parameters(node))
        self._link: Link | None = None
        self._cameras: list[Camera] = []
        self._complaints: dict[str, str] = {}

    def start(self) -> None:
        node, pipeline, parameters = self._node, self._pipeline, self._pipeline.parameters
        if parameters.linked:
            from cluie_ros.pilot.link import Link

            self._link = Link(lambda: pipeline.parameters.of_camera(0), self._steer)
        for number, namespace in enumerate(parameters.cameras or ("",)):
            self._cameras.append(Camera.of(pipeline, node, namespace, None if number else self._link))
        if parameters.lifecycle:
            self._manage()
        else:
            pipeline.load()
        node.add_on_set_parameters_callback(self._on_parameters)
        if self._link:
            self._cameras[0].pump.decoder.jpeg_planes = bool(parameters.send_to or parameters.save_to)
            self._link.start(self._cameras[0].pump)
        node.create_service(SetBool, "~/enable", lambda request, reply: self._on_switch("enabled", request, reply))
        node.create_service(SetBool, "~/hold", lambda request, reply: self._on_switch("hold", request, reply))
        node.create_service(Trigger, "~/save_map", self._on_save_map)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # runs while simulated time stands still
        node.create_timer(TEND_PERIOD, self._tend, clock=steady)
        node.create_timer(DIAGNOSTICS_PERIOD, self._diagnose, clock=steady)

    def close(self) -> None:
        self._pipeline.close()
        if self._link:
            self._link.close()
            if self._link.logbook and (shortfall := self._link.logbook.shortfall()):
                raise CluieError(shortfall)

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        values = {change.name: change.value for change in changes if row_of(change.name) in RULES}
        try:
            for name in values:
                if not RULES[row_of(name)].live:
                    raise CluieError(f"parameter {name} is read at start-up; restart the node to change it")
            self._pipeline.update(values)
        except CluieError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _steer(self, changes: dict[str, Any]) -> None:
        """Through ROS, so that the parameters show what the page has set."""
        with self._pipeline.lock:
            parameters = self._pipeline.parameters
            parameters.changed(changes)  # an empty value would hand a camera's own control back to the node
            checked = parameters.changed(
                own := {parameters.own_name(0, name): value for name, value in changes.items()}
            )
            self._node.set_parameters_atomically([Parameter(name, value=checked.value(name)) for name in own])

    def _on_save_map(self, request: Any, reply: Any) -> Any:
        """The reply names each camera's file, on a line of its own."""
        parameters, names = self._pipeline.parameters, self._pipeline.parameters.cameras or ("",)
        folder = Path(parameters.save_to or Path(os.environ.get("ROS_HOME") or "~/.ros", "cluie_maps")).expanduser()
        lines, reply.success = [], True
        for number, (name, camera) in enumerate(zip(names, self._cameras, strict=True)):
            if parameters.stereo and number == 1:
                continue
            stem = "_".join([dated(datetime.datetime.now()), *filter(None, name.split("/")), "map"])
            try:
                if (correction := camera.pump.live.one_map()) is None:
                    raise CluieError("it has no correction yet; wait until it is enhancing, with a subscriber")
                save_map(path := unused_name(folder.absolute() / f"{stem}.yaml"), correction, "{}")
                lines.append(str(path))
            except (CluieError, OSError) as error:
                lines.append(f"no map of {camera.topics.image} was saved: {error}")
                reply.success = False
        reply.message = "\n".join(lines)
        return reply

    def _manage(self) -> None:
        from cluie_ros.node.lifecycle import manage

        def configure() -> None:
            self._pipeline.load()
            if (fault := self._pipeline.await_network(self._stop)) or self._stop.is_set():
                raise CluieError(fault or "the node is ending")

        def set_active(active: bool) -> None:
            for camera in self._cameras:
                camera.outputs.active = active
            if self._link:
                self._link.paused = not active

        set_active(False)
        manage(self._node, configure, set_active, self._pipeline.unload)

    def _on_switch(self, name: str, request: Any, reply: Any) -> Any:
        result = self._node.set_parameters([Parameter(name, value=request.data)])[0]
        reply.success, reply.message = result.successful, result.reason or f"{name} is {str(request.data).lower()}"
        return reply

    def _tend(self) -> None:
        for camera in self._cameras:
            camera.tend()

    def _diagnose(self) -> None:
        pipeline = self._pipeline
        cameras = [diagnostics.camera_status(self._node, camera, pipeline.parameters) for camera in self._cameras]
        idle = (
            "a saved map"
            if pipeline.mapped
            else "levels mode"
            if pipeline.parameters.mode == "levels"
            else "unconfigured"
        )
        report = DiagnosticArray(status=[diagnostics.network_status(self._node, pipeline.supervisor, idle), *cameras])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(report)
        for camera, status in zip(self._cameras, cameras, strict=True):
            if status.level == DiagnosticStatus.OK or camera.pump.traffic.bad.values():  # the pump names those itself
                continue
            complaint = re.sub(r"\d+", "", status.message)
            if self._complaints.get(status.name) != complaint:
                self._complaints[status.name] = complaint
                log.warning("%s: %s", camera.topics.image, status.message)


def spin(stopped: Callable[[], bool]) -> None:
    keep_freed_memory(256)
    cv2.setNumThreads(1)  # a helper that has to wait for a core would hold up the frame
    node = create_node()
    logger = logging.getLogger("cluie_ros")
    logger.handlers, logger.propagate = [_RosLog(node)], False
    logger.setLevel(logging.INFO)
    enhancer = None
    try:
        enhancer = EnhancerNode(node, _Stop(stopped))
        enhancer.start()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stopped():
            try:
                executor.spin_once(timeout_sec=0.1)
            except Exception as error:  # such as a message whose text is not UTF-8; the picture goes on
                node.get_logger().warning(f"a message was skipped: {error!r}", throttle_duration_sec=10)
    finally:
        with contextlib.ExitStack() as ending:
            for step in (rclpy.try_shutdown, node.destroy_node, logger.handlers.clear):
                ending.callback(step)
            if enhancer:
                enhancer.close()
