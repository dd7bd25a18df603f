"""Sends frames through a node over DDS, and times them at the subscriber."""

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from sensor_msgs.msg import Image

from cluie_ros.loopback.child import Child, ros_arguments
from cluie_ros.loopback.probe import Probe
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.stream.process import LOAD_TIMEOUT

ENHANCER, RELAY = "cluie_ros.node", "cluie_ros.loopback.relay"
DRAIN = 1.0  # seconds after which a frame counts as lost


class LoopbackHarness:
    """Use inside `private_graph`. Frames are told apart by their frame_id, so their stamps stay as they are."""

    def __init__(self, module: str, parameters: Mapping[str, object] | None = None, kind: Any = Image, depth: int = 1):
        self.latencies: list[float] = []  # seconds
        self.sent = 0
        self.latest: Any = None
        self._module = module
        self._underway: dict[str, float] = {}
        with contextlib.ExitStack() as stack:
            self.probe = stack.enter_context(contextlib.closing(Probe()))
            self._camera = self.probe.publisher(kind, "image_raw", depth)
            self._listener = self.probe.listen(Image, "enhanced/image", self._arrived)
            self.started_at = time.monotonic()
            self.child = stack.enter_context(
                contextlib.closing(Child(module, ros_arguments(self.probe.namespace, parameters)))
            )
            self.close = stack.pop_all().close

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            connected = self._camera.get_subscription_count() and self.probe.node.count_publishers(
                self._listener.topic_name
            )
            return bool(connected and (self._module == RELAY or self.probe.network_is_ready()))

        wait_until(ready, "the node to start", LOAD_TIMEOUT, self.child.check)

    def _arrived(self, image: Any) -> None:
        now = time.monotonic()
        if (sent_at := self._underway.pop(image.header.frame_id, None)) is not None:
            self.latencies.append(now - sent_at)
        self.latest = image

    def send(self, message: Any) -> None:
        self.sent += 1
        message.header.frame_id = name = str(self.sent)
        self._underway[name] = time.monotonic()
        self._camera.publish(message)

    def drain(self) -> None:
        deadline = time.monotonic() + DRAIN
        while str(self.sent) in self._underway and time.monotonic() < deadline:
            time.sleep(0.01)
        self._underway.clear()
        self.child.check()
