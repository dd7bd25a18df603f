"""Enhance a vehicle's live video, and send it on to a ground station or a browser. No ROS is needed."""

import argparse
import contextlib
import threading
from pathlib import Path

import cv2

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import on_stop
from cluie_ros.cli import options
from cluie_ros.pilot.credentials import hide_typed_passwords


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", help="udp://ADDRESS:PORT (RTP or MPEG-TS), rtsp://..., /dev/videoN or a recording")
    add("--record", type=Path, metavar="FILE", help="keep the camera's own packets in a new .mkv, .ts, .mp4 or .mov")
    add("--save-map", type=Path, metavar="FILE", help="keep the map when it is held, or else at the end")
    options.add_controls(parser, "stream")
    options.add_enhancer(parser, "auto", "auto, the default, suits the back end")
    options.add_controls(parser, "video")


def run(arguments: argparse.Namespace) -> None:
    hide_typed_passwords()
    stop = threading.Event()
    on_stop(lambda *_: threading.Thread(target=stop.set).start())  # this thread may hold its lock
    from cluie_ros.pilot.session import Session

    if not (arguments.to or arguments.view or arguments.record or arguments.save or arguments.save_map):
        raise CluieError("the image would go nowhere; give --to udp://127.0.0.1:5601, --view 8090 or --save FOLDER")
    if arguments.size is None:
        raise CluieError("a live image can't be enhanced at native size; give a size such as 128, or leave it out")
    parameters = options.parameters(arguments, source=arguments.source or "''")
    keep_freed_memory(256)
    cv2.setNumThreads(1)  # a helper that has to wait for a core would hold up the frame
    with contextlib.closing(Session(parameters, arguments.record, arguments.save_map)) as session:
        session.run(stop)
