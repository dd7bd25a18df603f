"""The demo's camera process: `python -m cluie_ros.tools.demo.camera NAMESPACE SECONDS [VIDEO]`."""

import contextlib
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.outcome import conclude
from cluie_ros.base.frame import Frame
from cluie_ros.io.recordings.base import Window, as_message
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.tools.loopback.probe import Probe, to_ros
from cluie_ros.tools.loopback.waiting import wait_until
from cluie_ros.water.dive import Dive

RATE = 30
LISTENERS = 2  # the node and the recorder


def _messages(seconds: float, video: str | None) -> Iterator[tuple[float, Any]]:
    if video:
        yield from VideoRecording(Path(video)).messages("", Window(duration=seconds))
        return
    dive = Dive()
    for number in range(math.ceil(seconds * RATE)):
        yield number / RATE, as_message(Frame(dive.frame(number / RATE)), number / RATE)


def play(namespace: str, seconds: str, video: str | None = None) -> None:
    keep_freed_memory(256)
    with contextlib.closing(Probe(namespace)) as probe:
        images, infos = probe.publisher(Image, "image_raw", 2), probe.publisher(CameraInfo, "camera_info", 10)
        wait_until(lambda: images.get_subscription_count() >= LISTENERS, "the node and the recorder")
        for _, message in paced(_messages(float(seconds), video)):
            image = to_ros(message)
            image.header.frame_id = "camera"
            infos.publish(CameraInfo(header=image.header, width=image.width, height=image.height))
            images.publish(image)
        images.wait_for_all_acked(Duration(seconds=2))


if __name__ == "__main__":
    sys.exit(conclude(lambda: play(*sys.argv[1:])))
