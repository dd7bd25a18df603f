"""One camera's publishers. Nothing is computed for one that no one listens to."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.frame import Frame
from cluie_ros.io.image_files.views import fit_width, split_view
from cluie_ros.io.messages import Header
from cluie_ros.io.messages.compressed import JPEG_FORMAT, encode_jpeg
from cluie_ros.node.camera_info import InfoRelay, set_header
from cluie_ros.node.topics import Topics
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.result import FrameResult, Sink
from cluie_ros.stream.stats import RateWindow

INFO_DEPTH = 10
MONO = "mono8"


class _Canvas:
    """An Image that is drawn into and published again and again: assigning to `data` would copy it."""

    def __init__(self) -> None:
        self.message = Image()

    def prepare(self, shape: tuple[int, int], encoding: str, header: Header) -> Pixels:
        height, width = shape
        step = width if encoding == MONO else 3 * width
        if (self.message.height, self.message.width, self.message.step) != (height, width, step):
            self.message = Image(height=height, width=width, step=step)
            self.message.data.frombytes(bytes(step * height))
        self.message.encoding = encoding
        set_header(self.message, header)
        return np.frombuffer(self.message.data, np.uint8).reshape(shape if encoding == MONO else (*shape, 3))


class OutputStatus(NamedTuple):
    rate: float  # of the frames that were not withheld
    published: int
    withheld: int  # under `fallback: drop`
    jpeg_scaled: bool  # whether the latest one was


def _heard(publisher: Any) -> bool:
    return bool(publisher and publisher.get_subscription_count())


class Outputs(Sink):
    def __init__(
        self, node: Node, topics: Topics, infos: InfoRelay, parameters: Callable[[], Parameters], publishes_raw: bool
    ) -> None:
        def publisher(kind: Any, topic: str, depth: int = 1) -> Any:
            overrides = QoSOverridingOptions.with_default_policies()
            return node.create_publisher(kind, topic, QoSProfile(depth=depth), qos_overriding_options=overrides)

        self._infos = infos
        self._parameters = parameters
        self._image = publisher(Image, topics.output)
        self._jpeg = publisher(CompressedImage, f"{topics.output}/compressed")
        self._split = publisher(Image, topics.split)
        self._raw = publisher(Image, topics.image) if publishes_raw else None
        self._info = publisher(CameraInfo, topics.output_info, INFO_DEPTH)
        self._jpeg_info = publisher(CameraInfo, f"{topics.output}/camera_info", INFO_DEPTH)
        self._status = publisher(DiagnosticArray, topics.status, INFO_DEPTH)
        self._status_name = f"{node.get_name()}: {topics.image}"
        self._node_name = node.get_fully_qualified_name()
        self._canvas = _Canvas()
        self._other_canvas = _Canvas()  # for an encoding that is not the camera's
        self._split_canvas = _Canvas()
        self._raw_canvas = _Canvas()
        self._published = RateWindow()
        self._withheld = 0
        self._jpeg_due = -math.inf
        self._jpeg_scaled = False

    def status(self) -> OutputStatus:
        return OutputStatus(self._published.rate(), self._published.total, self._withheld, self._jpeg_scaled)

    def listening(self) -> bool:
        return any(map(_heard, (self._image, self._jpeg, self._split, self._status, self._raw)))

    def wanted(self) -> bool:
        return any(map(_heard, (self._image, self._split, self._status, self._raw))) or self._jpeg_wanted()

    def _jpeg_wanted(self) -> bool:
        return _heard(self._jpeg) and time.monotonic() >= self._jpeg_due

    def publish(self, result: FrameResult) -> None:
        parameters = self._parameters()
        withheld = parameters.fallback == "drop" and not result.state.is_whole
        if withheld:
            self._withheld += 1
        else:
            self._published.add()
            if _heard(self._status):
                self._publish_status(result)
        self._publish_images(result, parameters, withheld)

    def _publish_images(self, result: FrameResult, parameters: Parameters, withheld: bool) -> None:
        header, shape = result.meta.header, result.frame.shape
        own_encoding = f"{result.frame.order}8" if isinstance(result.frame, Frame) else "bgr8"
        encoding = own_encoding if parameters.encoding == "auto" else parameters.encoding
        in_colour = functools.cache(lambda: result.draw(self._canvas.prepare(shape, own_encoding, header)))
        if not withheld and _heard(self._image):
            canvas = self._canvas if encoding == own_encoding else self._other_canvas
            if encoding == own_encoding:
                in_colour()
            elif encoding == MONO:
                result.draw_luma(canvas.prepare(shape, encoding, header))
            else:
                cv2.cvtColor(in_colour().pixels, cv2.COLOR_BGR2RGB, canvas.prepare(shape, encoding, header))
            self._image.publish(canvas.message)
        if not withheld and (_heard(self._image) or self._jpeg_wanted()):
            self._infos.accompany(self._info, header)
        if not withheld and self._jpeg_wanted():
            self._publish_jpeg(in_colour(), header, parameters)
        if _heard(self._split):
            both = self._split_canvas.prepare(shape, own_encoding, header)
            split_view(result.raw.packed().pixels, in_colour().pixels, both)
            self._split.publish(self._split_canvas.message)
        if self._raw and _heard(self._raw):
            np.copyto(self._raw_canvas.prepare(shape, own_encoding, header), result.raw.packed().pixels)
            self._raw.publish(self._raw_canvas.message)

    def _publish_status(self, result: FrameResult) -> None:
        values = {"correction": result.state.value, "correction age (s)": f"{result.correction_age:.3f}"}
        status = DiagnosticStatus(
            level=DiagnosticStatus.OK if result.state.is_whole else DiagnosticStatus.WARN,
            name=self._status_name,
            message=result.state.value,
            hardware_id=self._node_name,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        set_header(message, result.meta.header)
        self._status.publish(message)

    def _publish_jpeg(self, enhanced: Frame, header: Header, parameters: Parameters) -> None:
        if rate := parameters.jpeg_max_rate:
            self._jpeg_due = max(self._jpeg_due, time.monotonic() - 0.5 / rate) + 1 / rate
        height, width, _ = enhanced.pixels.shape
        pixels = fit_width(enhanced.pixels, parameters.jpeg_max_width or width)
        self._jpeg_scaled = pixels.shape[1] != width
        message = CompressedImage(format=JPEG_FORMAT)
        set_header(message, header)
        message.data.frombytes(encode_jpeg(pixels, enhanced.order, parameters.jpeg_quality))
        self._jpeg.publish(message)
        self._infos.accompany(self._jpeg_info, header, (pixels.shape[1] / width, pixels.shape[0] / height))
