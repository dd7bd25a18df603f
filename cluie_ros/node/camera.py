"""One camera's subscriptions, kept in step with whatever publishes it."""

import dataclasses
import importlib.util
import logging
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rclpy.node import Node

from cluie_ros.io.messages import IMAGE_TYPES, header_of
from cluie_ros.node.middleware import Middleware
from cluie_ros.node.outputs import INFO_DEPTH, Outputs
from cluie_ros.node.topics import Offer, Topics, camera_places, find_camera, find_offer
from cluie_ros.stream.live import Live
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.pump import PACKET_QUEUE, Pump

if TYPE_CHECKING:
    from cluie_ros.pilot.link import Link

log = logging.getLogger(__name__)

# The pump keeps only the newest picture, so depth adds no delay; a CompressedImage may hold video packets.
DEPTHS = {"raw": 1, "compressed": PACKET_QUEUE, "ffmpeg": PACKET_QUEUE, "foxglove": PACKET_QUEUE}
SETTLED_LOOK = 0.5  # seconds between looks at the graph while frames flow
BLIND_AFTER = 5.0  # seconds with no camera in the graph, after which the graph is no longer trusted
INFO_TYPE = "sensor_msgs/msg/CameraInfo"


class Camera:
    """`link` is its video link, if it has one. With a source in that, it publishes its raw frames and reads none."""

    def __init__(
        self,
        node: Node,
        namespace: str,
        live: Live | Pipeline,
        eye: int,
        parameters: Callable[[], Parameters],
        link: "Link | None" = None,
    ) -> None:
        self.topics, self.link = Topics.resolve(node, namespace), link
        self.sourced = bool(link and link.source)
        self.outputs = Outputs(node, self.topics, link)
        if isinstance(live, Pipeline):
            self.pump = live.add_camera(self.topics.image, self.outputs, planar=bool(link))
        else:
            self.pump = Pump(self.topics.image, live, eye, self.outputs, parameters, planar=bool(link))
        self.outputs.treatment = lambda: self.pump.treatment
        self.offer: Offer | None = None  # the camera's, as last seen
        self.missing_package = ""
        self.resting = False  # not active; or lazy, and no one listens
        self.looking_since = time.monotonic()
        self._node, self._parameters = node, parameters
        self._subscriptions: dict[str, tuple[Offer, Any]] = {}
        self._looked_at = self._seen_at = self.looking_since
        self._graph_is_hidden = Middleware(os.environ).hides_the_graph

    @classmethod
    def of(cls, pipeline: Pipeline, node: Node, namespace: str, link: "Link | None") -> "Camera":
        return cls(node, namespace, pipeline, 0, lambda: pipeline.parameters, link)

    def tend(self) -> None:
        """Call often. A subscription follows its publisher, since it has to match that one's type and QoS."""
        self.outputs.infos.settle()
        now, parameters, silence = time.monotonic(), self._parameters(), self.pump.traffic.received.silence()
        if silence is not None and silence < SETTLED_LOOK and now - self._looked_at < SETTLED_LOOK:
            return
        self._looked_at = now
        self.offer = None if self.sourced else find_camera(self._node, self.topics.image, parameters.transport)
        self.resting = not self.outputs.active or (parameters.lazy and not self.outputs.heard())
        if self.offer or self.resting or self.sourced:
            self._seen_at = now
        if self.resting:
            self.looking_since = now
        blind = self._graph_is_hidden or now - self._seen_at > BLIND_AFTER
        info = find_offer(self._node, self.topics.info, [INFO_TYPE])
        if info or blind:
            self._subscribe("info", info or Offer(self.topics.info, INFO_TYPE, False, False), INFO_DEPTH, self._on_info)
        scouts = self._scouts(parameters.transport) if blind and not (self.resting or self.sourced) else {}
        for role in self._subscriptions.keys() - {"info", *scouts, *["image"] * (not self.resting)}:
            self._unsubscribe(role)
        if self.offer and not self.resting:
            reliable = self.offer.reliable if parameters.reliability == "auto" else parameters.reliability == "reliable"
            wanted = dataclasses.replace(self.offer, reliable=reliable, latched=False)
            if self._subscribe("image", wanted, DEPTHS[IMAGE_TYPES[wanted.type_name]], self.pump.put):
                log.info(
                    "reading %s (%s, %s)", wanted.topic, wanted.type_name, "reliable" if reliable else "best effort"
                )
        for role, scout in scouts.items():
            self._subscribe(role, scout, DEPTHS[IMAGE_TYPES[scout.type_name]], self.pump.put)

    def _scouts(self, transport: str) -> dict[str, Offer]:
        """Under a Discovery Server or behind a bridge, a publisher shows itself only to a subscriber.

        So each place that is better than the one in use gets a subscription, of the kind that matches any publisher.
        """
        scouts, reading = {}, self._subscriptions.get("image")
        for topic, types in camera_places(self.topics.image, transport):
            if self.offer and topic == self.offer.topic:
                break
            likely = next((name for name in types if topic.endswith(f"/{IMAGE_TYPES[name]}")), types[0])
            if importlib.util.find_spec(likely.partition("/")[0]) and not (reading and reading[0].topic == topic):
                scouts[topic] = Offer(topic, likely, reliable=False, latched=False)
        return scouts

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
