"""Time the network, a frame, the node and the video link, each beside a peer or a limit from the same run."""

import argparse
import dataclasses
import importlib.util
import json
from pathlib import Path
from typing import Any

import cv2

import cluie_ros
from cluie_ros.backends import BACKENDS, CHOICES
from cluie_ros.base import atomic
from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import add_overwrite, ranged
from cluie_ros.base.console.table import write_json
from cluie_ros.base.errors import CluieError
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.cli import options
from cluie_ros.kernels.native.machine import describe_machine
from cluie_ros.tools.bench import tables
from cluie_ros.tools.bench.builds import measure_builds, open_other
from cluie_ros.tools.bench.frames import SHAPES, measure_frames
from cluie_ros.tools.bench.network import measure_network
from cluie_ros.tools.bench.peers import PEERS
from cluie_ros.tools.bench.stream import measure_stream, soak_stream
from cluie_ros.tools.bench.transcode import measure_transcode
from cluie_ros.weights import load_weights
from cluie_ros.weights.file import weights_label

PARTS = ("network", "frame", "node", "soak", "stream", "stream-soak", "kernels", "enhance", "files")
USUAL = ("network", "frame", "node", "stream", "enhance")
RIVALS = (*(name for name in BACKENDS if name != "cpu"), *PEERS)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, help="(default: all but the soaks and files; with --kernels, that alone)")
    add("--sizes", nargs="+", type=ranged(int, MIN_SIZE, MAX_SIZE), default=[128, 256, 512])
    add("--against", nargs="*", choices=RIVALS, default=RIVALS, help="timed beside cpu (default: all that run here)")
    add("--rounds", type=ranged(int, 1, 1000), default=7, help="(default: 7)")
    add("--seconds", type=ranged(float, 1, 3600), default=30.0, help="for the node and the stream (default: 30)")
    add("--minutes", type=ranged(float, 0.01, 1440), help="for a soak (default: 20), or of the files' dive (3)")
    add("--backend", choices=CHOICES, default="auto", help="the node's and the stream's")
    add("--frame", choices=SHAPES, default="1080p", help="the node's, the stream's and the file's (default: 1080p)")
    add(
        "--kernels",
        type=Path,
        metavar="FOLDER",
        help="another build's cluie_ros/kernels/native, to time this one against",
    )
    add("--json", type=Path, help="write the figures here too, with times in seconds")
    add_overwrite(parser)
    options.add_weights(parser)


def run(arguments: argparse.Namespace) -> None:
    parts, weights = arguments.only or (["kernels"] if arguments.kernels else USUAL), load_weights(arguments.weights)
    if "kernels" in parts and not arguments.kernels:
        raise CluieError("--only kernels needs --kernels FOLDER, which is another build's cluie_ros/kernels/native")
    other = open_other(arguments.kernels) if arguments.kernels else None
    atomic.prepare_outputs([arguments.json], arguments.overwrite)
    if arguments.only and {"node", "soak"} & set(parts):
        importlib.import_module("rclpy")  # better missed now than after the other parts
    parameters = {"backend": arguments.backend, "weights": str(arguments.weights or "")}
    report: dict[str, Any] = {"version": 1, "cluie_ros": cluie_ros.__version__, "machine": describe_machine()}
    print(f"{report['machine']}. Medians, ± half the range between the quartiles.")
    keep_freed_memory(1000)
    cv2.setNumThreads(1)  # as in the node
    if "node" in parts and not importlib.util.find_spec("rclpy"):
        print("The node is not timed: ROS 2 is not sourced.")
    elif "node" in parts:  # first, while this process is small and no peer's threads are about
        from cluie_ros.tools.bench.node import measure_node

        report["node"] = measure_node(parameters, arguments.seconds, arguments.frame)
        tables.show_node(report["node"])
    if "soak" in parts:
        from cluie_ros.tools.bench.soak import soak

        report["soak"] = soak(parameters, arguments.minutes or 20)
        tables.show_soak(report["soak"])
    if "stream" in parts:
        report["stream"] = measure_stream(parameters, arguments.seconds, arguments.frame)
        tables.show_stream(report["stream"], arguments.frame)
    if "stream-soak" in parts:
        report["stream_soak"] = soak_stream(parameters, arguments.minutes or 20)
        tables.show_stream_soak(report["stream_soak"])
    if other:
        sets = {weights_label(arguments.weights): weights}
        report["kernels"] = measure_builds(other, sets, sorted(set(arguments.sizes)), arguments.rounds)
        tables.show_builds(report["kernels"])
    if "frame" in parts:
        report["frame"] = measure_frames(arguments.rounds)
        tables.show_frames(report["frame"])
    if "enhance" in parts:
        report["enhance"] = measure_transcode(parameters, min(arguments.rounds, 3), arguments.frame)
        tables.show_transcode(report["enhance"], arguments.frame)
    if "files" in parts:
        from cluie_ros.tools.bench.files import measure_files

        report["files"] = [cost._asdict() for cost in measure_files(arguments.minutes or 3)]
        tables.show_files(report["files"])
    if "network" in parts:
        report["network"] = measure_network(weights, sorted(set(arguments.sizes)), arguments.against, arguments.rounds)
        tables.show_network(report["network"])
    if arguments.json:
        write_json(arguments.json, json.loads(json.dumps(report, default=dataclasses.asdict)))
