"""Listens to the camera as the node would. It publishes nothing."""

import contextlib
import importlib.util
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cluie_ros.base.errors import FrameError
from cluie_ros.base.topic_names import base_topic, is_unread_twin
from cluie_ros.io.messages import IMAGE_TYPES, Decoder, from_ros, is_depth
from cluie_ros.node.middleware import Middleware
from cluie_ros.stream.camera_thread import PACKET_QUEUE
from cluie_ros.stream.stats import FrameStats
from cluie_ros.tools.doctor.dds import FIX
from cluie_ros.tools.doctor.finding import Finding, Setup

if TYPE_CHECKING:
    from cluie_ros.loopback.probe import Probe
    from cluie_ros.node.topics import PublisherInfo

DISCOVERY = 7.0  # seconds; Fast DDS announces itself every three
LOSS = 0.1  # share of frames


def _listen(probe: "Probe", offer: "PublisherInfo", seconds: float) -> Finding:
    traffic, decoder, depths = FrameStats(), Decoder(), []
    shapes: list[tuple[int, ...]] = []

    def hear(heard: Any) -> None:
        message = from_ros(heard, offer.type_name)
        traffic.received.add(message.header.seconds)
        depths.append(is_depth(message))
        try:
            if not shapes:
                shapes.extend(decoded.frame().shape for decoded in decoder.decode(message))
        except FrameError as error:
            traffic.last_fault = str(error)

    try:
        probe.listen(offer.message_type(), offer.topic, hear, offer.qos(PACKET_QUEUE))
    except ImportError:
        return Finding("FAILED", f"{offer.topic} is {offer.type_name}; install that type's ROS package")
    time.sleep(seconds)
    if not traffic.received.total:
        return Finding(
            "FAILED", f"{offer.topic} has a publisher, and sent nothing in {seconds:g} s; check it, or {FIX}"
        )
    if not shapes:
        fault = traffic.last_fault or "no key frame came; have the encoder repeat them, or raise --seconds"
        return Finding("note" if all(depths) else "FAILED", f"{offer.topic}: {fault}")
    seen = f"{offer.topic}: {shapes[0][1]}x{shapes[0][0]} at {traffic.received.rate():.1f} Hz"
    if (lost := traffic.lost_share()) > LOSS:
        return Finding("warning", f"{seen}, with {lost:.0%} of the frames lost in transport; {FIX}")
    return Finding("ok", f"{seen}, {'reliable' if offer.reliable else 'best effort'}")


def _cameras(probe: "Probe") -> dict[str, "PublisherInfo"]:
    from cluie_ros.node.topics import find_camera

    topics = (topic for topic, types in probe.node.get_topic_names_and_types() if IMAGE_TYPES.keys() & set(types))
    offers = {
        topic: find_camera(probe.node, topic, "auto")
        for topic in sorted(topics)
        if "/enhanced/" not in topic and not is_unread_twin(topic)
    }
    offered = {topic: offer for topic, offer in offers.items() if offer}
    return {base_topic(topic): offer for topic, offer in reversed(offered.items())}  # the raw form wins


def _show_interest(probe: "Probe", topic: str) -> None:
    """A Discovery Server tells of a topic's publishers only to those who subscribe to it."""
    from cluie_ros.node.topics import PublisherInfo, camera_places

    for place, types in camera_places(topic, "auto")[:2]:
        offer = PublisherInfo(place, types[0], reliable=False, latched=False)
        probe.listen(offer.message_type(), place, lambda _: None, offer.qos(1))


def check(setup: Setup) -> Iterator[Finding]:
    if not importlib.util.find_spec("rclpy"):
        yield Finding("FAILED" if setup.topic else "note", "not looked for; source your ROS 2 setup.bash")
        return
    from cluie_ros.loopback.probe import Probe

    wanted = base_topic(f"/{setup.topic.strip('/')}") if setup.topic else None
    with contextlib.closing(Probe("/")) as probe:
        deadline = time.monotonic() + DISCOVERY
        if wanted and Middleware(os.environ).hides_the_graph:
            _show_interest(probe, wanted)
        while wanted not in (cameras := _cameras(probe)) and time.monotonic() < deadline:
            time.sleep(0.1)
        if chosen := [cameras[topic] for topic in sorted(cameras) if wanted in (None, topic)]:
            yield from (_listen(probe, offer, setup.seconds) for offer in chosen)
        else:
            fix = f"the cameras are {', '.join(cameras)}" if cameras else "start the camera, and check ROS_DOMAIN_ID"
            yield Finding("FAILED" if wanted else "warning", f"nothing publishes {wanted or 'images'}; {fix}")
