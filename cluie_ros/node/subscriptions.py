"""One camera's subscriptions, kept in step with whatever publishes it."""

import dataclasses
import importlib.util
import logging
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node

from cluie_ros.io.messages import IMAGE_TYPES
from cluie_ros.node.middleware import Middleware
from cluie_ros.node.outputs import INFO_DEPTH
from cluie_ros.node.topics import PublisherInfo, Topics, camera_places, find_camera, find_publisher
from cluie_ros.stream.camera import PACKET_QUEUE
from cluie_ros.stream.parameters import Parameters

log = logging.getLogger(__name__)

RECORDED_IMAGES = 30  # that may wait for the executor, where every one is to be recorded
POLL_INTERVAL_S = 0.5  # between looks at the graph while frames flow
GRAPH_TIMEOUT_S = 5.0  # with no camera in the graph, after which the graph is no longer trusted
INFO_TYPE = "sensor_msgs/msg/CameraInfo"

Callback = Callable[[Any], None]


class _Subscription(NamedTuple):
    publisher: PublisherInfo
    handle: Any


class CameraSubscriptions:
    """With no `on_image`, the frames come from a video link, and only CameraInfo is read."""

    def __init__(self, node: Node, topics: Topics, on_image: Callback | None, on_info: Callback) -> None:
        self.publisher: PublisherInfo | None = None  # the camera's, as last seen
        self.missing_package = ""
        self.looking_since = time.monotonic()
        self._node = node
        self._topics = topics
        self._on_image = on_image
        self._on_info = on_info
        self._subscriptions: dict[str, _Subscription] = {}  # by role: image, info, or a probe's topic
        self._polled_at = self._seen_at = self.looking_since
        self._graph_is_hidden = Middleware(os.environ).hides_the_graph

    def follow(self, parameters: Parameters, silence: float, resting: bool) -> None:
        """Call often. A subscription follows its publisher, since it has to match that one's type and QoS."""
        now = time.monotonic()
        if silence < POLL_INTERVAL_S and now - self._polled_at < POLL_INTERVAL_S:
            return
        self._polled_at = now
        reads_images = self._on_image is not None and not resting
        if self._on_image:
            self.publisher = find_camera(self._node, self._topics.image, parameters.transport)
        if self.publisher or not reads_images:
            self._seen_at = now
        if resting:
            self.looking_since = now
        blind = self._graph_is_hidden or now - self._seen_at > GRAPH_TIMEOUT_S
        self._follow_info(blind)
        probes = self._probes(parameters.transport) if blind and reads_images else {}
        kept = {"info", "image", *probes} if reads_images else {"info"}
        for role in self._subscriptions.keys() - kept:
            self._unsubscribe(role)
        if self.publisher and reads_images:
            self._follow_images(self.publisher, parameters)
        for role, probe in probes.items():
            self._subscribe_to_images(role, probe, parameters)

    def _follow_info(self, blind: bool) -> None:
        publisher = find_publisher(self._node, self._topics.info, [INFO_TYPE])
        if publisher or blind:
            any_publisher = PublisherInfo(self._topics.info, INFO_TYPE, reliable=False, latched=False)
            self._subscribe("info", publisher or any_publisher, INFO_DEPTH, self._on_info)

    def _follow_images(self, publisher: PublisherInfo, parameters: Parameters) -> None:
        reliable = publisher.reliable if parameters.reliability == "auto" else parameters.reliability == "reliable"
        wanted = dataclasses.replace(publisher, reliable=reliable, latched=False)
        if self._subscribe_to_images("image", wanted, parameters):
            log.info("reading %s (%s, %s)", wanted.topic, wanted.type_name, "reliable" if reliable else "best effort")

    def _probes(self, transport: str) -> dict[str, PublisherInfo]:
        """Under a Discovery Server or behind a bridge, a publisher shows itself only to a subscriber.

        So each place that is better than the one in use gets a subscription, of the kind that matches any publisher.
        """
        probes, reading = {}, self._subscriptions.get("image")
        for topic, types in camera_places(self._topics.image, transport):
            if self.publisher and topic == self.publisher.topic:
                break
            likely = next((name for name in types if topic.endswith(f"/{IMAGE_TYPES[name]}")), types[0])
            is_read = reading is not None and reading.publisher.topic == topic
            if importlib.util.find_spec(likely.partition("/")[0]) and not is_read:
                probes[topic] = PublisherInfo(topic, likely, reliable=False, latched=False)
        return probes

    def _subscribe_to_images(self, role: str, publisher: PublisherInfo, parameters: Parameters) -> bool:
        """The pipeline keeps only the newest image, so depth adds no latency. A CompressedImage may hold video."""
        assert self._on_image
        raw_depth = RECORDED_IMAGES if parameters.save_to else 1
        depth = raw_depth if IMAGE_TYPES[publisher.type_name] == "raw" else PACKET_QUEUE
        return self._subscribe(role, publisher, depth, self._on_image)

    def _subscribe(self, role: str, publisher: PublisherInfo, depth: int, callback: Callback) -> bool:
        """Whether a new subscription was made."""
        if role in self._subscriptions and self._subscriptions[role].publisher == publisher:
            return False
        self._unsubscribe(role)
        try:
            kind = publisher.message_type()
        except ImportError:
            self.missing_package = publisher.type_name.partition("/")[0]
            return False
        handle = self._node.create_subscription(kind, publisher.topic, callback, publisher.qos(depth))
        self._subscriptions[role] = _Subscription(publisher, handle)
        return True

    def _unsubscribe(self, role: str) -> None:
        if role in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(role).handle)
