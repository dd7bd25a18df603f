"""The names of one camera's topics, and what the ROS graph says about them."""

import importlib
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSCompatibility, QoSProfile, ReliabilityPolicy, qos_check_compatible

from cluie_ros.base.errors import CluieError
from cluie_ros.base.topic_names import sibling
from cluie_ros.io.messages import IMAGE_TYPES


@dataclass(frozen=True)
class Topics:
    image: str
    info: str
    output: str
    output_info: str
    split: str
    status: str
    range: str

    @classmethod
    def resolve(cls, node: Node, namespace: str) -> "Topics":
        """Remapping an image's topic takes its siblings along, unless they are remapped too."""
        prefix = f"{namespace}/" if namespace else ""

        def beside(topic_of_image: str, name: str) -> str:
            resolved: str = node.resolve_topic_name(prefix + name)
            remapped = resolved != node.resolve_topic_name(prefix + name, only_expand=True)
            return resolved if remapped else sibling(topic_of_image, name.rpartition("/")[2])

        image, output = (node.resolve_topic_name(prefix + name) for name in ("image_raw", "enhanced/image"))
        topics = cls(
            image,
            beside(image, "camera_info"),
            output,
            beside(output, "enhanced/camera_info"),
            beside(output, "enhanced/split"),
            beside(output, "enhanced/status"),
            node.resolve_topic_name(f"{prefix}range"),
        )
        if topics.image in (output, f"{output}/compressed") or topics.info == topics.output_info:
            raise CluieError(
                f"the output {output} would feed back into {image} or {topics.info}; "
                "give it a namespace of its own, such as enhanced/image"
            )
        return topics


@dataclass(frozen=True)
class PublisherInfo:
    """What the publishers of a topic have in common."""

    topic: str
    type_name: str
    reliable: bool
    latched: bool

    def message_type(self) -> Any:
        package, _, name = self.type_name.split("/")
        return getattr(importlib.import_module(f"{package}.msg"), name)

    def qos(self, depth: int) -> QoSProfile:
        return QoSProfile(
            depth=depth,
            reliability=ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE,
        )


def find_publisher(node: Node, topic: str, type_names: list[str]) -> PublisherInfo | None:
    publishers = node.get_publishers_info_by_topic(topic)
    for type_name in type_names:
        if profiles := [publisher.qos_profile for publisher in publishers if publisher.topic_type == type_name]:
            reliable = all(profile.reliability == ReliabilityPolicy.RELIABLE for profile in profiles)
            latched = all(profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for profile in profiles)
            return PublisherInfo(topic, type_name, reliable, latched)
    return None


def camera_places(topic: str, transport: str) -> list[tuple[str, list[str]]]:
    """Each topic that a camera may be on, with its types, from the best to the worst."""
    types = {name: suffix for name, suffix in IMAGE_TYPES.items() if transport in ("auto", "prefer_compressed", suffix)}
    own = [(topic, list(types))]
    # The publisher's type chooses the reader, whatever the topic is called: an OAK-D has FFMPEGPacket on compressed.
    suffixes = [suffix for suffix in IMAGE_TYPES.values() if suffix != "raw"]
    coded = [name for name in IMAGE_TYPES if IMAGE_TYPES[name] != "raw"]
    below = [
        (f"{topic}/{suffix}", sorted(readable, key=lambda name: IMAGE_TYPES[name] != suffix))
        for suffix in suffixes
        if (readable := [name for name in coded if name in types or suffix == transport])
    ]
    return below + own if transport == "prefer_compressed" else own + below


def find_camera(node: Node, topic: str, transport: str) -> PublisherInfo | None:
    """On the topic itself, or on one that image_transport would put below it."""
    return next(filter(None, (find_publisher(node, *place) for place in camera_places(topic, transport))), None)


def deaf_subscribers(node: Node, topic: str) -> list[str]:
    """Those whose QoS keeps them from hearing our publisher, each with the reason."""
    # Both sides as the graph gives them: it spells "no deadline" differently from the profile that was asked for.
    ours = [
        endpoint
        for endpoint in node.get_publishers_info_by_topic(topic)
        if (endpoint.node_name, endpoint.node_namespace) == (node.get_name(), node.get_namespace())
    ]
    deaf = []
    for subscriber in node.get_subscriptions_info_by_topic(topic) if ours else []:
        verdict, reason = qos_check_compatible(ours[0].qos_profile, subscriber.qos_profile)
        if verdict == QoSCompatibility.ERROR:
            deaf.append(f"{subscriber.node_name} can't hear {topic} ({reason.strip('; ')})")
    return deaf


def listeners(node: Node, topic: str) -> set[str]:
    """The nodes that subscribe to it."""
    found = node.get_subscriptions_info_by_topic(topic)
    return {f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in found}
