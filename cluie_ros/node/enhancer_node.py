"""The node: parameters, cameras, the worker and diagnostics."""

import contextlib
import logging
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cv2
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.errors import CluieError
from cluie_ros.node import diagnostics
from cluie_ros.node.camera import Camera
from cluie_ros.node.startup import create_node, read_parameters
from cluie_ros.stream.parameters import RULES
from cluie_ros.stream.pipeline import Pipeline

if TYPE_CHECKING:  # a node with no video link starts without it
    from cluie_ros.pilot.link import Link

log = logging.getLogger(__name__)

TEND_PERIOD, DIAGNOSTICS_PERIOD = 0.05, 0.5  # seconds


class _RosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


class EnhancerNode:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._pipeline = Pipeline(read_parameters(node))
        self._link: Link | None = None
        self._cameras: list[Camera] = []
        self._complaints: dict[str, str] = {}

    def start(self) -> None:
        node, pipeline, parameters = self._node, self._pipeline, self._pipeline.parameters
        if parameters.linked:
            from cluie_ros.pilot.link import Link

            self._link = Link(lambda: pipeline.parameters, self._steer)
        for number, namespace in enumerate(parameters.cameras or ("",)):
            self._cameras.append(Camera.of(pipeline, node, namespace, None if number else self._link))
        pipeline.load()
        node.add_on_set_parameters_callback(self._on_parameters)
        if self._link:
            self._link.start(self._cameras[0].pump)
        node.create_service(SetBool, "~/enable", lambda request, reply: self._on_switch("enabled", request, reply))
        node.create_service(SetBool, "~/hold", lambda request, reply: self._on_switch("hold", request, reply))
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
        values = {change.name: change.value for change in changes if change.name in RULES}
        try:
            for name in values:
                if not RULES[name].live:
                    raise CluieError(f"parameter {name} is read at start-up; restart the node to change it")
            self._pipeline.update(values)
        except CluieError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _steer(self, changes: dict[str, Any]) -> None:
        """Through ROS, so that the parameters show what the page has set."""
        with self._pipeline.lock:
            checked = self._pipeline.parameters.changed(changes)
            self._node.set_parameters_atomically([Parameter(name, value=getattr(checked, name)) for name in changes])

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
        report = DiagnosticArray(status=[diagnostics.network_status(self._node, pipeline.supervisor), *cameras])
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
        enhancer = EnhancerNode(node)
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
