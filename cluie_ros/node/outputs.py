"""One camera's publishers. Nothing is computed for one that no one listens to."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from cluie_ros.base.arrays import Picture
from cluie_ros.base.frame import AnyFrame, Frame
from cluie_ros.base.topic_names import sibling
from cluie_ros.correction.grid import Correction, apply
from cluie_ros.io.messages import Header
from cluie_ros.io.messages.compressed import JPEG_FORMAT, encode_jpeg
from cluie_ros.io.picture_files.views import fit_width, split_view
from cluie_ros.node.camera_info import InfoRelay, set_header
from cluie_ros.node.topics import Topics
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.stream import Treatment

if TYPE_CHECKING:
    from cluie_ros.pilot.link import Link

INFO_DEPTH = 10


class _Canvas:
    """An Image that is drawn into and published again and again: assigning to `data` would copy it."""

    def __init__(self) -> None:
        self.message = Image()

    def prepare(self, frame: Frame, header: Header) -> Picture:
        height, width, _ = frame.pixels.shape
        if (self.message.height, self.message.width) != (height, width):
            self.message = Image(height=height, width=width, step=3 * width)
            self.message.data.frombytes(bytes(3 * width * height))
        self.message.encoding = f"{frame.order}8"
        set_header(self.message, header)
        return np.frombuffer(self.message.data, np.uint8).reshape(height, width, 3)


class Outputs:
    def __init__(self, node: Node, topics: Topics, link: "Link | None" = None) -> None:
        def publisher(kind: Any, topic: str, depth: int = 1) -> Any:
            overrides = QoSOverridingOptions.with_default_policies()
            return node.create_publisher(kind, topic, QoSProfile(depth=depth), qos_overriding_options=overrides)

        self.infos = InfoRelay()
        self._image = publisher(Image, topics.output)
        self._jpeg = publisher(CompressedImage, f"{topics.output}/compressed")
        self._split = publisher(Image, topics.split)
        self._info = publisher(CameraInfo, topics.output_info, INFO_DEPTH)
        self._jpeg_info = publisher(CameraInfo, f"{topics.output}/camera_info", INFO_DEPTH)
        self._status = publisher(DiagnosticArray, topics.status or sibling(topics.output, "status"), INFO_DEPTH)
        self._status_name, self._node_name = f"{node.get_name()}: {topics.image}", node.get_fully_qualified_name()
        self.pictures = (self._image, self._jpeg, self._split)
        self.treatment: Callable[[], Treatment] = Treatment  # of the frame in hand
        self.active = True
        self.jpeg_scaled = False  # whether the latest one was
        self.withheld = 0  # frames, under `fallback: drop`
        self._link, self._raw = link, publisher(Image, topics.image) if link and link.source else None
        self._canvas, self._split_canvas, self._raw_canvas = _Canvas(), _Canvas(), _Canvas()
        self._jpeg_due = -math.inf

    def heard(self) -> bool:
        listened = any(each.get_subscription_count() for each in (*self.pictures, self._status))
        return self.active and (listened or bool(self._link and self._link.heard()))

    def wanted(self) -> bool:
        """Whether a frame would go anywhere right now."""
        pictures = bool(self._link and self._link.wanted()) or self._raw_wanted() or self._enhanced_wanted()
        return self.active and (pictures or bool(self._status.get_subscription_count()))

    def _raw_wanted(self) -> bool:
        return bool(self._raw and self._raw.get_subscription_count())

    def _enhanced_wanted(self) -> bool:
        return bool(self._image.get_subscription_count() or self._split.get_subscription_count() or self._jpeg_wanted())

    def _jpeg_wanted(self) -> bool:
        return bool(self._jpeg.get_subscription_count()) and time.monotonic() >= self._jpeg_due

    def publish(self, frame: AnyFrame, header: Header, correction: Correction, parameters: Parameters) -> None:
        if self._link:
            self._link.publish(frame, header, correction, parameters)
        treatment = self.treatment()
        withheld = parameters.fallback == "drop" and not treatment.whole
        self.withheld += withheld
        if not withheld and self._status.get_subscription_count():
            self._publish_status(header, treatment)
        raw_wanted = self._raw_wanted()
        enhanced_wanted = self._split.get_subscription_count() if withheld else self._enhanced_wanted()
        if not (raw_wanted or enhanced_wanted):
            return
        packed = frame.packed()
        raw = frame.uncleaned.packed if frame.uncleaned else packed.packed
        if enhanced_wanted:
            enhanced = apply(packed, correction, self._canvas.prepare(packed, header))
            if not withheld:
                self._publish_enhanced(Frame(enhanced, packed.order), header, parameters)
            if self._split.get_subscription_count():
                split_view(raw().pixels, enhanced, self._split_canvas.prepare(packed, header))
                self._split.publish(self._split_canvas.message)
        if raw_wanted and self._raw:
            np.copyto(self._raw_canvas.prepare(packed, header), raw().pixels)
            self._raw.publish(self._raw_canvas.message)

    def _publish_status(self, header: Header, treatment: Treatment) -> None:
        values = {"correction": treatment.kind, "correction age (s)": f"{treatment.age:.3f}"}
        status = DiagnosticStatus(
            level=DiagnosticStatus.OK if treatment.whole else DiagnosticStatus.WARN,
            name=self._status_name,
            message=treatment.kind,
            hardware_id=self._node_name,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        set_header(message := DiagnosticArray(status=[status]), header)
        self._status.publish(message)

    def _publish_enhanced(self, enhanced: Frame, header: Header, parameters: Parameters) -> None:
        if self._image.get_subscription_count():
            self._image.publish(self._canvas.message)
        self.infos.accompany(self._info, header)
        if self._jpeg_wanted():
            self._publish_jpeg(enhanced, header, parameters)

    def _publish_jpeg(self, enhanced: Frame, header: Header, parameters: Parameters) -> None:
        if rate := parameters.jpeg_max_rate:
            self._jpeg_due = max(self._jpeg_due, time.monotonic() - 0.5 / rate) + 1 / rate
        height, width, _ = enhanced.pixels.shape
        pixels = fit_width(enhanced.pixels, parameters.jpeg_max_width or width)
        self.jpeg_scaled = pixels.shape[1] != width
        message = CompressedImage(format=JPEG_FORMAT)
        set_header(message, header)
        message.data.frombytes(encode_jpeg(pixels, enhanced.order, parameters.jpeg_quality))
        self._jpeg.publish(message)
        self.infos.accompany(self._jpeg_info, header, (pixels.shape[1] / width, pixels.shape[0] / height))
