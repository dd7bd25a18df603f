"""A node that stands on both sides of the enhancer: it plays the camera and it listens."""

import threading
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CompressedImage, Image

from cluie_ros.base.arrays import Pixels
from cluie_ros.io.messages import DecodedImage, EncodedFrame, Message, RawImage
from cluie_ros.node.camera_info import set_header


def to_ros(message: Message) -> Any:
    """A recording's message as an rclpy one. Video packets go as CompressedImage, which every ROS has."""
    assert not isinstance(message, EncodedFrame)
    if isinstance(message, DecodedImage):
        frame = message.frame.packed()
        height, width = frame.shape
        message = RawImage(message.header, f"{frame.order}8", width, height, 3 * width, frame.pixels.reshape(-1))
    if isinstance(message, RawImage):
        fields = {name: getattr(message, name) for name in ("encoding", "height", "width", "step", "is_bigendian")}
        converted = Image(**fields)
    else:
        converted = CompressedImage(format=message.format)
    set_header(converted, message.header)
    converted.data.frombytes(memoryview(message.data))
    return converted


def pixels_of(image: Any) -> Pixels:
    """Of an Image with three bytes a pixel and no padding."""
    return np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)


class Probe:
    """Its callbacks run on a thread of its own."""

    def __init__(self, namespace: str | None = None) -> None:
        self.namespace = namespace or f"/cluie_{uuid.uuid4().hex[:8]}"
        self.diagnostics: dict[str, Any] = {}  # the latest status by name
        self._context = Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = Node(f"probe_{uuid.uuid4().hex[:8]}", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.listen(DiagnosticArray, "/diagnostics", self._on_diagnostics)
        self._closed = False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def _spin(self) -> None:
        while not self._closed:
            self._executor.spin_once(timeout_sec=0.1)

    def _on_diagnostics(self, report: Any) -> None:
        self.diagnostics |= {s.name: s for s in report.status if s.hardware_id.startswith(f"{self.namespace}/")}

    def publisher(self, kind: Any, topic: str, qos: QoSProfile | int = 1) -> Any:
        return self.node.create_publisher(kind, topic, qos)

    def listen(self, kind: Any, topic: str, callback: Callable[[Any], None], qos: QoSProfile | int = 10) -> Any:
        return self.node.create_subscription(kind, topic, callback, qos)

    def camera_figures(self) -> dict[str, str]:
        """From the enhancer's diagnostics."""
        status = self.diagnostics.get(f"enhancer: {self.namespace}/image_raw")
        return {pair.key: pair.value for pair in status.values} if status else {}

    def network_is_ready(self) -> bool:
        status = self.diagnostics.get("enhancer: network")
        return bool(status and (status.level == status.OK or status.values[0].value != "none"))

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.try_shutdown()
