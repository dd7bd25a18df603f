"""One of the node's cameras: its subscriptions, its pipeline and its publishers, wired together."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Range

from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.io.messages import header_of
from cluie_ros.io.messages.ros import altitude_of
from cluie_ros.node.camera_info import InfoRelay
from cluie_ros.node.outputs import Outputs, OutputStatus
from cluie_ros.node.pairing import WAITING_FRAMES, StereoPair
from cluie_ros.node.subscriptions import CameraSubscriptions
from cluie_ros.node.topics import PublisherInfo, Topics
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.status import CameraStatus

if TYPE_CHECKING:  # a node with no video link starts without it
    from cluie_ros.pilot.link import VideoLink
    from cluie_ros.pilot.status import LinkStatus


@dataclass(frozen=True)
class RosCameraStatus:
    topics: Topics
    camera: CameraStatus
    link: "LinkStatus | None"
    outputs: OutputStatus
    publisher: PublisherInfo | None
    missing_package: str
    looking_since: float
    is_unpaired: bool  # whether a stereo pair is held back for want of twins
    range_age: float | None = None  # seconds since the last usable one, where the map needs a range


class RosCamera:
    """With a source in its video `link`, it publishes its raw frames and reads none."""

    def __init__(
        self,
        node: Node,
        topics: Topics,
        pipeline: Pipeline,
        link: "VideoLink | None",
        number: int,
        pair: StereoPair | None = None,
    ) -> None:
        self.topics = topics
        self._node = node
        self._number = number
        self._range_subscription: Any = None
        self._pipeline = pipeline
        self._link = link
        has_source = bool(link and link.source)
        self._infos = InfoRelay()
        self._outputs = Outputs(node, topics, self._infos, lambda: pipeline.parameters, publishes_raw=has_source)
        self._pair = pair
        sink = pair.side(self._outputs) if pair else self._outputs
        if link:
            self._camera = link.add_camera(topics.image, [sink])
        else:
            self._camera = pipeline.add_camera(topics.image, [sink])
        on_image = link.put if link else self._camera.put
        self._subscriptions = CameraSubscriptions(node, topics, None if has_source else on_image, self._on_info)

    def _on_info(self, info: Any) -> None:
        self._camera.put_info(header_of(info).seconds)
        self._infos.receive(info)

    def _on_range(self, message: Range) -> None:
        if (metres := altitude_of(message)) is not None:
            self._camera.altimeter.put(metres)

    def set_active(self, active: bool) -> None:
        self._camera.active = active

    def one_map(self) -> ColourMap | None:
        return self._camera.one_map()

    def tend(self) -> None:
        """Call often."""
        self._infos.settle()
        if not self._range_subscription and self._pipeline.needs_range(self._number):
            topic, qos = self.topics.range, qos_profile_sensor_data  # which matches any publisher
            self._range_subscription = self._node.create_subscription(Range, topic, self._on_range, qos)
        parameters = self._pipeline.parameters
        resting = not self._camera.active or (parameters.lazy and not self._camera.listened_to())
        self._subscriptions.follow(parameters, self._camera.silence(), resting)

    def status(self) -> RosCameraStatus:
        subscriptions = self._subscriptions
        return RosCameraStatus(
            self.topics,
            self._camera.status(),
            self._link.status() if self._link else None,
            self._outputs.status(),
            subscriptions.publisher,
            subscriptions.missing_package,
            subscriptions.looking_since,
            bool(self._pair and max(self._pair.unpaired) > WAITING_FRAMES),
            self._camera.altimeter.age if self._pipeline.needs_range(self._number) else None,
        )
