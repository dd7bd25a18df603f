"""The node: parameters, cameras, the worker and diagnostics."""

import contextlib
import logging
import re
import threading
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
from cluie_ros.base.console.outcome import Once
from cluie_ros.base.errors import CluieError
from cluie_ros.node import diagnostics
from cluie_ros.node.camera import RosCamera
from cluie_ros.node.map_service import MapService
from cluie_ros.node.pairing import StereoPair
from cluie_ros.node.startup import create_node, read_parameters
from cluie_ros.node.topics import Topics
from cluie_ros.stream.parameters import RULES, row_of
from cluie_ros.stream.pipeline import Pipeline

if TYPE_CHECKING:  # a node with no video link starts without it
    from cluie_ros.pilot.link import VideoLink

log = logging.getLogger(__name__)

TEND_INTERVAL_S = 0.05
DIAGNOSTICS_INTERVAL_S = 0.5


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
    def __init__(self, node: Node, stop: threading.Event) -> None:
        self._node = node
        self._stop = stop
        self._pipeline = Pipeline(read_parameters(node))
        self._link: VideoLink | None = None
        self._cameras: list[RosCamera] = []
        self._complaints: dict[str, str] = {}

    def start(self) -> None:
        node, pipeline = self._node, self._pipeline
        parameters = pipeline.parameters
        all_topics = [Topics.resolve(node, namespace) for namespace in parameters.cameras or ("",)]
        if parameters.linked:
            from cluie_ros.pilot.link import VideoLink

            self._link = VideoLink(pipeline, self._steer, topic=all_topics[0].image)
        pair = StereoPair() if parameters.stereo else None
        for number, topics in enumerate(all_topics):
            link = self._link if number == 0 else None
            self._cameras.append(RosCamera(node, topics, pipeline, link, number, pair if number < 2 else None))
        if parameters.lifecycle:
            self._manage()
        else:
            pipeline.load()
        node.add_on_set_parameters_callback(self._on_parameters)
        if self._link:
            self._link.start()
        node.create_service(SetBool, "~/enable", lambda request, reply: self._on_switch("enabled", request, reply))
        node.create_service(SetBool, "~/hold", lambda request, reply: self._on_switch("hold", request, reply))
        MapService(node, pipeline, self._cameras, self._link.check_folder if self._link else lambda: None)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # runs while simulated time stands still
        node.create_timer(TEND_INTERVAL_S, self._tend, clock=steady)
        node.create_timer(DIAGNOSTICS_INTERVAL_S, self._diagnose, clock=steady)

    def close(self) -> None:
        self._pipeline.close()
        if self._link:
            self._link.close()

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
            own = {parameters.own_name(0, name): value for name, value in changes.items()}
            checked = parameters.changed(own)
            self._node.set_parameters_atomically([Parameter(name, value=checked.value(name)) for name in own])

    def _manage(self) -> None:
        from cluie_ros.node.lifecycle import manage

        def configure() -> None:
            self._pipeline.load()
            if (fault := self._pipeline.await_network(self._stop)) or self._stop.is_set():
                raise CluieError(fault or "the node is ending")

        def set_active(active: bool) -> None:
            for camera in self._cameras:
                camera.set_active(active)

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
        node, parameters = self._node, self._pipeline.parameters
        report = DiagnosticArray(status=[diagnostics.network_status(node, self._pipeline.worker_status(), parameters)])
        for camera in self._cameras:
            status = camera.status()
            report.status.append(diagnosis := diagnostics.camera_status(node, status, parameters))
            if diagnosis.level != DiagnosticStatus.OK and not status.camera.input.fault:  # the pipeline logs those
                self._warn_once(camera.topics.image, diagnosis.message)
        report.header.stamp = node.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _warn_once(self, topic: str, message: str) -> None:
        """Until it changes in more than its figures."""
        complaint = re.sub(r"\d+", "", message)
        if self._complaints.get(topic) != complaint:
            self._complaints[topic] = complaint
            log.warning("%s: %s", topic, message)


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
            except Exception as error:  # such as a message whose text is not UTF-8; the image goes on
                node.get_logger().warning(f"a message was skipped: {error!r}", throttle_duration_sec=10)
    finally:
        with contextlib.ExitStack() as ending:
            for step in (rclpy.try_shutdown, node.destroy_node, logger.handlers.clear):
                ending.callback(step)
            if enhancer:
                enhancer.close()
