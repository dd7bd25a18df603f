"""Enhance a vehicle's live video, and send it on to QGroundControl or a browser. No ROS is needed."""

import argparse
import contextlib
import re
import signal
import threading
from pathlib import Path

import cv2

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import ranged
from cluie_ros.base.errors import CluieError
from cluie_ros.cli import options
from cluie_ros.stream.parameters import BITRATE, RULES

UNITS = {"": 1, "k": 10**3, "m": 10**6}


def _bitrate(text: str) -> int:
    low, high = RULES["bitrate"].limits or (0, 0)
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)\s*([km]?)", text.strip().lower())
    if not match or not low <= (bits := round(float(match[1]) * UNITS[match[2]])) <= high:
        raise argparse.ArgumentTypeError(f"got '{text}'; expected bits a second from 100k to 200M, such as 4000k or 4M")
    return bits


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", help="udp://ADDRESS:PORT (RTP H.264 or H.265), rtsp://..., /dev/videoN or a recording")
    add("--to", default="", metavar="udp://HOST:PORT", help="send RTP H.264 there, as QGroundControl takes it")
    add("--view", default="", metavar="[HOST:]PORT", help="serve the pilot's page, on 127.0.0.1 unless a host is given")
    add("--record", type=Path, metavar="FILE", help="keep the camera's own packets in a new .mkv, .ts, .mp4 or .mov")
    add("--bitrate", type=_bitrate, default=BITRATE, metavar="N", help="the most bits a second for --to (default: 10M)")
    options.add_enhancer(parser, "auto", "auto, the default, suits the back end")
    options.add_smoothing(parser)
    add("--hold", action="store_true", help=RULES["hold"].description)
    for name in ("correction_rate", "max_correction_age", "worker_timeout"):
        add(
            f"--{name.replace('_', '-')}",
            type=ranged(float, *RULES[name].limits or (0, 0)),
            help=RULES[name].description,
        )


def run(arguments: argparse.Namespace) -> None:
    stop = threading.Event()
    for number in (
        signal.SIGINT,
        signal.SIGTERM,
        *[signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN),
    ):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())  # this thread may hold its lock
    from cluie_ros.pilot.session import Session

    if not (arguments.to or arguments.view or arguments.record):
        raise CluieError("the picture would go nowhere; give --to udp://127.0.0.1:5601, --view 8090 or --record FILE")
    if arguments.size is None:
        raise CluieError("a live picture can't be enhanced at native size; give a size such as 128, or leave it out")
    timing = {name: getattr(arguments, name) for name in ("correction_rate", "max_correction_age", "worker_timeout")}
    parameters = options.parameters(
        arguments,
        source=arguments.source or "''",
        send_to=arguments.to,
        view_port=arguments.view,
        bitrate=arguments.bitrate,
        size=0 if arguments.size == "auto" else arguments.size,
        **{name: value for name, value in timing.items() if value is not None},
    )
    keep_freed_memory(256)
    cv2.setNumThreads(1)  # a helper that has to wait for a core would hold up the frame
    with contextlib.closing(Session(parameters, arguments.record)) as session:
        session.run(stop)
