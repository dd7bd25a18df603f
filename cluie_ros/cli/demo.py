"""Run a camera, the node and a recorder as a private ROS 2 graph, and write a side-by-side video."""

import argparse
import importlib.util
import logging
import math
from pathlib import Path

from cluie_ros.backends import CHOICES
from cluie_ros.base import atomic
from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import add_overwrite, protect_input, ranged
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import make_record, name_source
from cluie_ros.cli import options
from cluie_ros.io.recordings import kind_of
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.weights.file import load_weights, weights_record

log = logging.getLogger(__name__)

SYNTHETIC_SECONDS = 8.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", type=Path, help="a video (default: a synthetic dive)")
    parser.add_argument("-o", "--output", type=Path, default=Path("demo.mp4"))
    parser.add_argument("--duration", type=ranged(float, 0.1), help="seconds (default: the whole video, or 8)")
    parser.add_argument("--backend", choices=CHOICES, default="auto")
    add_overwrite(parser)
    options.add_weights(parser)


def run(arguments: argparse.Namespace) -> None:
    from cluie_ros.tools.demo.footage import RATE

    if importlib.util.find_spec("rclpy"):
        from cluie_ros.tools.demo.recorder import record
    else:
        from cluie_ros.tools.demo.footage import record_without_ros as record

        log.info("there is no ROS 2 for this Python, so the dive goes through the node's pipeline without ROS")

    video, seconds, rate = arguments.input, arguments.duration or SYNTHETIC_SECONDS, float(RATE)
    if video:
        if (kind := kind_of(video)) != "video":
            raise CluieError(f"{video} is a {kind}; the demo plays a video, and `cluie enhance` takes the rest")
        protect_input(video, arguments.output)
        seconds, rate = arguments.duration or math.inf, VideoRecording(video).rate("")
    atomic.prepare_outputs([arguments.output], arguments.overwrite)
    method = weights_record(arguments.weights, load_weights(arguments.weights))
    made_by = make_record(method, {"side_by_side": True}, name_source(video) if video else "a synthetic dive")
    keep_freed_memory(256)
    parameters = {"backend": arguments.backend, "weights": str(arguments.weights or "")}
    recorded, published = record(video, seconds, rate, arguments.output, parameters, made_by)
    log.info("wrote %s: %d of the camera's %d frames", arguments.output, recorded, published)
