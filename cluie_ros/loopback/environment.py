"""Keeps ROS traffic off the network, and away from a vehicle's own graph."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cluie_ros.node.middleware import LOCAL_PROFILE

PROFILE = LOCAL_PROFILE
UNSET = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY", "CYCLONEDDS_URI", "RMW_IMPLEMENTATION")


@contextlib.contextmanager
def private_graph() -> Iterator[Path]:
    """Sets this process's environment, which its children inherit, and yields a scratch folder."""
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="cluie-ros-") as home:
        for name in UNSET:
            os.environ.pop(name, None)
        os.environ.update(
            ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
            ROS_DOMAIN_ID=str(50 + os.getpid() % 50),
            ROS_HOME=home,
            FASTRTPS_DEFAULT_PROFILES_FILE=str(PROFILE),
            FASTDDS_DEFAULT_PROFILES_FILE=str(PROFILE),
        )
        if os.environ.get("ROS_DISTRO") == "humble":
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        try:
            yield Path(home)
        finally:
            os.environ.clear()
            os.environ.update(saved)
