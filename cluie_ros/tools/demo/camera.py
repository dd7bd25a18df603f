"""The demo's camera process: `python -m cluie_ros.tools.demo.camera NAMESPACE SECONDS [VIDEO]`."""

import contextlib
import math
import sys
import time
from pathlib import Path

from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.outcome import conclude
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.loopback.probe import Probe, to_ros
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.tools.demo.footage import messages

LISTENERS = 2  # the node and the recorder
LEAST_GAP = 0.9  # of the time between two frames; a real camera sends no burst after the computer has paused


def play(namespace: str, seconds: str, video: str | None = None) -> None:
    keep_freed_memory(256)
    with contextlib.closing(Probe(namespace)) as probe:
        images, infos = probe.publisher(Image, "image_raw", 2), probe.publisher(CameraInfo, "camera_info", 10)
        wait_until(lambda: images.get_subscription_count() >= LISTENERS, "the node and the recorder")
        sent_at, last_stamp = -math.inf, 0.0
        for _, message in paced(messages(float(seconds), Path(video) if video else None)):
            image, stamp = to_ros(message), message.header.seconds
            time.sleep(max(0.0, sent_at + LEAST_GAP * (stamp - last_stamp) - time.monotonic()))
            sent_at, last_stamp = time.monotonic(), stamp
            image.header.frame_id = "camera"
            infos.publish(CameraInfo(header=image.header, width=image.width, height=image.height))
            images.publish(image)
        images.wait_for_all_acked(Duration(seconds=2))


if __name__ == "__main__":
    sys.exit(conclude(lambda: play(*sys.argv[1:])))
