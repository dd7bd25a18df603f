"""Brings ROS up, with clear errors for what it would name only by a code."""

import itertools
import logging
import os
import re
import sys
import tempfile
from pathlib import Path

import psutil
import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.node.declaration import declare
from cluie_ros.node.parameter_files import read_addressed, read_sections
from cluie_ros.stream.parameters import Parameters

log = logging.getLogger(__name__)


def _parameter_files() -> list[Path]:
    return [Path(value) for flag, value in itertools.pairwise(sys.argv) if flag == "--params-file"]


def _find_room_for_logs() -> list[str]:
    """ROS won't start without a folder for its logs. Gives the arguments that it needs if there is none at all."""
    home = os.environ.get("ROS_HOME") or (os.environ.get("HOME") and "~/.ros")
    usual = os.path.expanduser(os.environ.get("ROS_LOG_DIR") or (f"{home}/log" if home else ""))
    try:
        if usual:
            atomic.check_writable(Path(usual))
            os.makedirs(usual, exist_ok=True)
            return []
    except (CluieError, OSError):
        pass
    try:
        os.environ["ROS_LOG_DIR"] = tempfile.mkdtemp(prefix="cluie-ros-log-")
    except OSError:
        return ["--ros-args", "--disable-external-lib-logs", "--"]
    return []


def create_node() -> Node:
    for path in _parameter_files():
        read_sections(path, [])
    try:
        arguments = [sys.argv[0], *_find_room_for_logs(), *sys.argv[1:]]
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        node = Node("enhancer")
        # Only a node can read its parameters, and a managed one offers its services as soon as it is made.
        if getattr(node._parameter_overrides.get("lifecycle"), "value", None) is True:
            from rclpy.lifecycle import LifecycleNode

            node.destroy_node()
            node = LifecycleNode("enhancer")
        return node
    except Exception as error:
        for path in _parameter_files():  # ROS refuses a whole file for a fault in any node's section
            for pattern, values in read_sections(path).items():
                if empty := [name for name, value in values.items() if value is None]:
                    raise CluieError(f"{path} gives {empty[0]} no value for {pattern}; give it one") from error
        reason = re.sub(r",? at \S+:\d+", "", re.sub(r"//\S*@", "//***@", str(error)))
        raise CluieError(f"ROS can't start the node: {reason}; check the arguments and the parameter file") from error


def read_parameters(node: Node) -> Parameters:
    """A file for a node of another name sets nothing, and ROS doesn't say so. One file may well serve many nodes."""
    own, shared = set[str](), set[str]()
    for path in _parameter_files():
        try:
            read = read_addressed(path, node.get_fully_qualified_name())
            own, shared = own.union(read.values), shared.union(read.foreign)
        except CluieError as error:
            log.warning("a parameter file sets nothing here: %s", error)
    parent = psutil.Process().parent()
    launched = any(word.startswith("__node:=") for word in sys.argv) or bool(parent and "launch" in parent.cmdline())
    return declare(node, own, shared, launched)
