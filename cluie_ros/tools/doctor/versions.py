"""Python, the libraries and ROS."""

import importlib
import importlib.util
import os
import platform
from collections.abc import Iterator

import cv2
import numpy as np

import cluie_ros
from cluie_ros.base.errors import EXTRAS, UnavailableError, explain_missing
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.tools.doctor.finding import Finding, Setup

ROS_MODULES = ("rclpy", "sensor_msgs.msg", "diagnostic_msgs.msg", "std_srvs.srv")


def check(setup: Setup) -> Iterator[Finding]:
    ours = f"cluie_ros {cluie_ros.__version__}, Python {platform.python_version()}"
    yield Finding("ok", f"{ours}, NumPy {np.__version__}, OpenCV {cv2.__version__}")
    try:
        for module in ROS_MODULES:
            importlib.import_module(module)
        yield Finding("ok", f"ROS 2 {os.environ.get('ROS_DISTRO', 'with no ROS_DISTRO set')}")
    except ModuleNotFoundError as error:
        yield Finding("warning", f"the node can't run, though files can be enhanced: {explain_missing(error)}")
    except ImportError as error:
        yield Finding("FAILED", f"ROS doesn't load ({error}); use the Python that your ROS was built for")
    try:
        yield Finding("ok", f"PyAV {load_av().__version__}")
    except UnavailableError as error:
        yield Finding("warning", f"video can't be streamed, and is read and written only in part: {error}")
    if missing := sorted({extra for module, (_, extra) in EXTRAS.items() if not importlib.util.find_spec(module)}):
        yield Finding("note", f"extras that are not installed: {', '.join(missing)}")
