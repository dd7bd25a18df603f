"""One camera's subscriptions, kept in step with whatever publishes it."""

import dataclasses
import logging
import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from cluie_ros.encodings import IMAGE_TYPES, header_of
from cluie_ros.node.outputs import INFO_DEPTH, Outputs
from cluie_ros.node.parameters import Parameters
from cluie_ros.node.pump import PACKET_QUEUE, Pump
from cluie_ros.node.topics import Offer, Topics, find_camera, find_offer
from cluie_ros.stream.live import Live

log = logging.getLogger(__name__)

# The pump keeps only the newest picture, so depth adds no delay; a CompressedImage may hold video packets.
DEPTHS = {"raw": 1, "compressed": PACKET_QUEUE, "ffmpeg": PACKET_QUEUE, "foxglove": PACKET_QUEUE}
SETTLED_LOOK = 0.5  # seconds between looks at the graph while frames flow


class Camera:
    def __init__(self, node: Node, namespace: str, live: Live, eye: int, parameters: Callable[[], Parameters]) -> None:
        self.topics = Topics.resolve(node, namespace)
        self.outputs = Outputs(node, self.topics)
        self.pump = Pump(self.topics.image, live, eye, self.outputs, parameters)
        self.offer: Offer | None = None  # the camera's, as last seen
        self.missing_package = ""
        self.resting = False  # lazy, and no one listens
        self.looking_since = time.monotonic()
        self._node, self._parameters = node, parameters
        self._subscriptions: dict[str, tuple[Offer, Any]] = {}
        self._looked_at = 0.0

    def tend(self) -> None:
        """Call often. A subscription waits for its publisher, since it has to match that one's type and QoS."""
        self.outputs.infos.settle()
        now, parameters, silence = time.monotonic(), self._parameters(), self.pump.traffic.received.silence()
        if silence is not None and silence < SETTLED_LOOK and now - self._looked_at < SETTLED_LOOK:
            return
        self._looked_at = now
        self.offer = find_camera(self._node, self.topics.image, parameters.transport)
        self.resting = parameters.lazy and not self.outputs.heard()
        if self.resting:
            self.looking_since = now
            self._unsubscribe("image")
        if info := find_offer(self._node, self.topics.info, ["sensor_msgs/msg/CameraInfo"]):
            self._subscribe("info", info, INFO_DEPTH, self._on_info)
        if self.offer and not self.resting:
            reliable = self.offer.reliable if parameters.reliability == "auto" else parameters.reliability == "reliable"
            wanted = dataclasses.replace(self.offer, reliable=reliable, latched=False)
            if self._subscribe("image", wanted, DEPTHS[IMAGE_TYPES[wanted.type_name]], self.pump.put):
                log.info(
                    "reading %s (%s, %s)", wanted.topic, wanted.type_name, "reliable" if reliable else "best effort"
                )

    def _subscribe(self, role: str, offer: Offer, depth: int, callback: Callable[[Any], None]) -> bool:
        """Whether a new subscription was made."""
        if role in self._subscriptions and self._subscriptions[role][0] == offer:
            return False
        self._unsubscribe(role)
        try:
            kind = offer.message_type()
        except ImportError:
            self.missing_package = offer.type_name.partition("/")[0]
            return False
        self._subscriptions[role] = offer, self._node.create_subscription(kind, offer.topic, callback, offer.qos(depth))
        return True

    def _unsubscribe(self, role: str) -> None:
        if role in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(role)[1])

    def _on_info(self, info: Any) -> None:
        self.pump.traffic.infos.add(header_of(info).seconds)
        self.outputs.infos.receive(info)
