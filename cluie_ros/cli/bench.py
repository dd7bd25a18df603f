"""Time the network, a frame and the node, each beside a peer or a limit from the same run."""

import argparse
import dataclasses
import importlib.util
import json
from pathlib import Path
from typing import Any

import cv2

import cluie_ros
from cluie_ros import atomic
from cluie_ros.allocator import keep_freed_memory
from cluie_ros.backends import BACKENDS, CHOICES
from cluie_ros.bench import tables
from cluie_ros.bench.frames import measure_frames
from cluie_ros.bench.network import measure_network
from cluie_ros.bench.peers import PEERS
from cluie_ros.cli import options
from cluie_ros.console.arguments import ranged
from cluie_ros.console.table import write_json
from cluie_ros.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.native.machine import describe_machine
from cluie_ros.weights import load_weights

PARTS = ("network", "frame", "node", "soak")
RIVALS = (*(name for name in BACKENDS if name != "cpu"), *PEERS)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, help="(default: all but the soak)")
    add("--sizes", nargs="+", type=ranged(int, MIN_SIZE, MAX_SIZE), default=[128, 256, 512])
    add("--against", nargs="*", choices=RIVALS, default=RIVALS, help="timed beside cpu (default: all that run here)")
    add("--rounds", type=ranged(int, 1, 1000), default=7, help="(default: 7)")
    add("--seconds", type=ranged(float, 1, 3600), default=30.0, help="for the node (default: 30)")
    add("--minutes", type=ranged(float, 0.1, 1440), default=20.0, help="for the soak (default: 20)")
    add("--backend", choices=CHOICES, default="auto", help="the node's")
    add("--json", type=Path, help="write the figures here too, with times in seconds")
    options.add_weights(parser)


def run(arguments: argparse.Namespace) -> None:
    parts, weights = arguments.only or PARTS[:3], load_weights(arguments.weights)
    if arguments.json:
        atomic.check_writable(arguments.json.parent)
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
        from cluie_ros.bench.node import measure_node

        report["node"] = measure_node(parameters, arguments.seconds)
        tables.show_node(report["node"])
    if "soak" in parts:
        from cluie_ros.bench.soak import soak

        report["soak"] = soak(parameters, arguments.minutes)
        tables.show_soak(report["soak"])
    if "frame" in parts:
        report["frame"] = measure_frames(arguments.rounds)
        tables.show_frames(report["frame"])
    if "network" in parts:
        report["network"] = measure_network(weights, sorted(set(arguments.sizes)), arguments.against, arguments.rounds)
        tables.show_network(report["network"])
    if arguments.json:
        write_json(arguments.json, json.loads(json.dumps(report, default=dataclasses.asdict)))
