"""One camera's subscriptions, kept in step with whatever publishes it."""

import dataclasses
import functools
import importlib.util
import logging
import math
import os
import time
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from rclpy.node import Node

from cluie_ros.io.messages import IMAGE_TYPES, from_ros
from cluie_ros.node.middleware import Middleware
from cluie_ros.node.outputs import INFO_DEPTH
from cluie_ros.node.topics import PublisherInfo, Topics, camera_places, find_camera, find_publisher
from cluie_ros.stream.camera_thread import PACKET_QUEUE
from cluie_ros.stream.parameters import Parameters

log = logging.getLogger(__name__)

RECORDED_IMAGES = 30  # that may wait for the executor, where every one is to be recorded
POLL_INTERVAL_S = 0.5  # between looks at the graph while frames flow
GRAPH_TIMEOUT_S = 5.0  # with no camera in the graph, after which the graph is no longer trusted
# Told that a subscription has ended, a Discovery Server drops all that it has yet to pass on about that process's
# other subscriptions, for good. So none ends until this long after the last change.
SERVER_SETTLE_S = 0.25
INFO_TYPE = "sensor_msgs/msg/CameraInfo"

Callback = Callable[[Any], None]


class _Subscription(NamedTuple):
    publisher: PublisherInfo
    handle: Any


class CameraSubscriptions:
    """With no `on_image`, the frames come from a video link, and only CameraInfo is read."""

    _changed_at: ClassVar[float] = -math.inf  # when any camera of this process last subscribed or unsubscribed

    def __init__(self, node: Node, topics: Topics, on_image: Callback | None, on_info: Callback) -> None:
        self.publisher: PublisherInfo | None = None  # the camera's, as last seen
        self.missing_package = ""
        self.looking_since = time.monotonic()
        self._node = node
        self._topics = topics
        self._on_image = on_image
        self._on_info = on_info
        self._images: PublisherInfo | None = None  # these two stay wanted while their publisher is away
        self._info: PublisherInfo | None = None
        self._wanted: dict[str, PublisherInfo] = {}  # by topic, with the probes
        self._subscriptions: dict[str, _Subscription] = {}  # by topic
        self._reading: PublisherInfo | None = None
        self._polled_at = self._seen_at = self.looking_since
        self._graph_is_hidden = Middleware(os.environ).hides_the_graph

    def follow(self, parameters: Parameters, silence: float, resting: bool) -> None:
        """Call often. A subscription follows its publisher, since it has to match that one's type and QoS."""
        if max(silence, time.monotonic() - self._polled_at) >= POLL_INTERVAL_S:
            self._poll_graph(parameters, resting)
        for topic, subscription in list(self._subscriptions.items()):
            if subscription.publisher != self._wanted.get(topic) and self._may_unsubscribe():
                self._unsubscribe(topic)
        for topic, publisher in self._wanted.items():
            if topic not in self._subscriptions:
                self._subscribe(publisher, parameters)
        self._log_what_is_read()

    def _poll_graph(self, parameters: Parameters, resting: bool) -> None:
        """Decides which subscriptions are wanted."""
        now = self._polled_at = time.monotonic()
        reads_images = self._on_image is not None and not resting
        if self._on_image:
            self.publisher = find_camera(self._node, self._topics.image, parameters.transport)
        if self.publisher or not reads_images:
            self._seen_at = now
        if resting:
            self.looking_since = now
        blind = self._graph_is_hidden or now - self._seen_at > GRAPH_TIMEOUT_S

        if info := find_publisher(self._node, self._topics.info, [INFO_TYPE]):
            self._info = info
        elif blind:
            self._info = PublisherInfo(self._topics.info, INFO_TYPE, reliable=False, latched=False)

        if not reads_images:
            self._images = None
        elif self.publisher:
            reliability = parameters.reliability
            reliable = self.publisher.reliable if reliability == "auto" else reliability == "reliable"
            self._images = dataclasses.replace(self.publisher, reliable=reliable, latched=False)

        probes = self._probes(parameters.transport) if blind and reads_images else []
        self._wanted = {each.topic: each for each in (self._info, *probes, self._images) if each}

    def _probes(self, transport: str) -> list[PublisherInfo]:
        """Under a Discovery Server or behind a bridge, a publisher shows itself only to a subscriber.

        So each place that is better than the one in use gets a subscription, of the kind that matches any publisher.
        """
        probes = []
        for topic, types in camera_places(self._topics.image, transport):
            if self.publisher and topic == self.publisher.topic:
                break
            likely = next((name for name in types if topic.endswith(f"/{IMAGE_TYPES[name]}")), types[0])
            if importlib.util.find_spec(likely.partition("/")[0]):
                probes.append(PublisherInfo(topic, likely, reliable=False, latched=False))
        return probes

    def _subscribe(self, publisher: PublisherInfo, parameters: Parameters) -> None:
        try:
            kind = publisher.message_type()
        except ImportError:
            self.missing_package = publisher.type_name.partition("/")[0]
            return
        if publisher.type_name == INFO_TYPE:
            callback, depth = self._on_info, INFO_DEPTH
        else:
            callback, depth = functools.partial(self._take_image, publisher), _image_depth(publisher, parameters)
        handle = self._node.create_subscription(kind, publisher.topic, callback, publisher.qos(depth))
        self._subscriptions[publisher.topic] = _Subscription(publisher, handle)
        CameraSubscriptions._changed_at = time.monotonic()

    def _take_image(self, publisher: PublisherInfo, message: Any) -> None:
        """A subscription that waits for its end would only repeat the frames of the wanted one."""
        if self._on_image and publisher.topic in self._wanted:
            self._on_image(from_ros(message, publisher.type_name))

    def _may_unsubscribe(self) -> bool:
        return not self._graph_is_hidden or time.monotonic() - self._changed_at >= SERVER_SETTLE_S

    def _unsubscribe(self, topic: str) -> None:
        self._node.destroy_subscription(self._subscriptions.pop(topic).handle)
        CameraSubscriptions._changed_at = time.monotonic()

    def _log_what_is_read(self) -> None:
        subscribed = [subscription.publisher for subscription in self._subscriptions.values()]
        reading = self._images if self._images in subscribed else None
        if reading and reading != self._reading:
            reliability = "reliable" if reading.reliable else "best effort"
            log.info("reading %s (%s, %s)", reading.topic, reading.type_name, reliability)
        self._reading = reading


def _image_depth(publisher: PublisherInfo, parameters: Parameters) -> int:
    """The pipeline keeps only the newest image, so depth adds no latency. A CompressedImage may hold video."""
    if IMAGE_TYPES[publisher.type_name] != "raw":
        return PACKET_QUEUE
    return RECORDED_IMAGES if parameters.save_to else 1
