"""When subscriptions are made and ended, on a real node and a clock that the test turns."""

import contextlib
import itertools
import math
from types import SimpleNamespace

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which has no wheels for this Python or system")

from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image

from cluie_ros.io.messages import RawImage
from cluie_ros.loopback.environment import private_graph
from cluie_ros.loopback.probe import Probe, to_ros
from cluie_ros.node import subscriptions
from cluie_ros.node.subscriptions import CameraSubscriptions
from cluie_ros.node.topics import Topics, find_camera
from cluie_ros.stream.parameters import Parameters

from support import messages
from support.images import flat

TICK = 1 / 16
TOPICS = {
    f"/{camera}/{name}": kind
    for camera in ("front", "down")
    for name, kind in (("image_raw", Image), ("camera_info", CameraInfo))
}


class TwoCameras:
    def __init__(self, node, monkeypatch):
        self.node, self.now, self.changes, self.frames = node, 0.0, [], []
        monkeypatch.setattr(subscriptions, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(CameraSubscriptions, "_changed_at", -math.inf)
        for name in ("create_subscription", "destroy_subscription"):
            monkeypatch.setattr(node, name, self._noted(name))
        self._cameras = [
            CameraSubscriptions(node, Topics.resolve(node, name), self.frames.append, lambda _: None)
            for name in ("front", "down")
        ]

    def _noted(self, name):
        method = getattr(self.node, name)

        def noted(*arguments):
            self.changes.append((self.now, name))
            return method(*arguments)

        return noted

    def run(self, seconds):
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            for camera in self._cameras:
                camera.follow(Parameters(), math.inf, resting=False)

    def appear(self):
        for topic, kind in TOPICS.items():
            self.node.create_publisher(kind, topic, 5)

    def subscribed(self):
        return {each.topic_name: each for each in self.node.subscriptions if each.topic_name != "/diagnostics"}

    def match_their_publishers(self):
        found = {topic: each.qos_profile.reliability for topic, each in self.subscribed().items()}
        return found == dict.fromkeys(TOPICS, ReliabilityPolicy.RELIABLE)


@pytest.fixture
def node():
    with private_graph(), contextlib.closing(Probe("/")) as probe:
        yield probe.node


@pytest.fixture
def under_a_server(node, monkeypatch):
    with monkeypatch.context() as only_here:  # the node is there already, so nothing goes to that address
        only_here.setenv("ROS_DISCOVERY_SERVER", "127.0.0.1:11811")
        cameras = TwoCameras(node, monkeypatch)
    cameras.run(1)
    cameras.appear()
    return cameras


def test_under_a_discovery_server_no_subscription_ends_right_after_any_cameras_change(under_a_server):
    under_a_server.run(4)
    assert under_a_server.match_their_publishers()
    pauses = [
        at - before
        for (before, _), (at, change) in itertools.pairwise(under_a_server.changes)
        if change == "destroy_subscription"
    ]
    assert len(pauses) >= 6
    assert min(pauses) >= 0.25


def test_a_probe_that_waits_for_its_end_hands_on_frames_only_from_the_wanted_topic(under_a_server):
    under_a_server.run(TICK)
    for topic in ("/down/image_raw", "/down/image_raw/compressed"):
        message = messages.compressed(flat(1)) if topic.endswith("compressed") else messages.image(flat(1))
        under_a_server.subscribed()[topic].callback(to_ros(message))
    assert [type(each) for each in under_a_server.frames] == [RawImage]


def test_with_no_server_the_probes_give_way_at_once(node, monkeypatch):
    cameras = TwoCameras(node, monkeypatch)
    cameras.run(subscriptions.GRAPH_TIMEOUT_S + 1)
    assert "/front/image_raw/compressed" in cameras.subscribed()
    cameras.appear()
    cameras.run(TICK)
    assert cameras.match_their_publishers()


@pytest.mark.parametrize("transport", ["auto", "prefer_compressed", "compressed", "ffmpeg"])
def test_the_publishers_type_chooses_the_reader_as_for_an_oak_d(transport):
    packets = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
    publisher = SimpleNamespace(topic_type=packets, qos_profile=QoSProfile(depth=1))
    graph = SimpleNamespace(get_publishers_info_by_topic=lambda topic: [publisher] if "compressed" in topic else [])
    found = find_camera(graph, "/oak/image_raw", transport)
    assert (found.topic, found.type_name) == ("/oak/image_raw/compressed", packets)
