"""Errors that a user can act on."""

import importlib
import sys
from types import ModuleType

EXTRAS = {  # module: (its package, the extra of ours that brings it)
    "torch": ("torch", "train"),
    "matplotlib": ("matplotlib", "train"),
    "safetensors": ("safetensors", "train"),
    "skimage": ("scikit-image", "score"),
    "pyiqa": ("pyiqa", "learned"),
    "onnx": ("onnx", "export"),
    "rosbags": ("rosbags", "bags"),
    "mcap": ("mcap", "bags"),
    "zstandard": ("zstandard", "bags"),
    "jinja2": ("jinja2", "bags"),
    "pymavlink": ("pymavlink", "telemetry"),
}


class CluieError(Exception):
    """The message says what was found, what was expected and what to do; commands print it alone."""


class UnavailableError(CluieError):
    """A back end can't run here, or can't run these weights; `auto` moves on to the next."""


class FrameError(CluieError, ValueError):
    """One image is unusable; the next may be fine."""


def pyav_advice(upgrade: bool = False) -> str:
    """Ubuntu's python3-av is too old, and from 24.04 pip needs leave to add to the system's Python."""
    wanted = "--upgrade av" if upgrade else "av"
    if sys.prefix != sys.base_prefix:
        return f"run `pip install {wanted}`"
    return "run `PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --user --upgrade av`, which adds no other package"


def explain_missing(error: ModuleNotFoundError) -> str:
    module = (error.name or "").partition(".")[0]
    if module == "av":
        return f"av is not installed; {pyav_advice()}"
    if module in EXTRAS:
        package, extra = EXTRAS[module]
        return f"{module} is not installed; run `pip install {package}`, or `pip install '.[{extra}]'` in the checkout"
    if module in ("rclpy", "std_srvs", "rcl_interfaces") or module.endswith("_msgs"):
        return f"{module} is not found; source your ROS 2 setup.bash, or run `make setup` and use .venv"
    return f"{module} is not installed; run `pip install .` in the checkout, or `rosdep install` in the workspace"


def require_module(name: str, remedy: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UnavailableError(f"{error.name} is not installed ({remedy})") from error
    except (ImportError, OSError) as error:
        raise UnavailableError(f"{name} doesn't load: {error} ({remedy})") from error
