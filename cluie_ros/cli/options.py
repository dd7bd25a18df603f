"""Options that several commands share."""

import argparse
import logging
import math
import re
from pathlib import Path
from typing import Any

from cluie_ros.backends import Size
from cluie_ros.base.console.arguments import ranged
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Window
from cluie_ros.io.telemetry import QUANTITIES
from cluie_ros.io.whereabouts import Given
from cluie_ros.stream.parameters import RULES, Flags, Parameters

log = logging.getLogger(__name__)


def size(text: str) -> Size:
    if text in ("native", "auto"):
        return None if text == "native" else "auto"
    try:
        return ranged(int, MIN_SIZE, MAX_SIZE)(text)
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentTypeError(f"{error}, native or auto") from error


def _bitrate(text: str) -> int:
    low, high = RULES["bitrate"].limits or (0, 0)
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)\s*([km]?)", text.strip().lower())
    if not match or not low <= (bits := round(float(match[1]) * UNITS[match[2]])) <= high:
        raise argparse.ArgumentTypeError(f"got '{text}'; expected bits a second from 100k to 200M, such as 4000k or 4M")
    return bits


UNITS = {"": 1, "k": 10**3, "m": 10**6}
_FLAGS = {"send_to": "to", "view_port": "view", "save_to": "save"}  # where a flag isn't spelt as its parameter is
_TYPED_OTHERWISE: dict[str, dict[str, Any]] = {
    "weights": {"type": Path, "default": None},
    "contrast": {"default": None},
    "threads": {"type": ranged(int, 1, 256), "default": None, "help": "CPU threads (default: one a core)"},
    "mask": {"action": "append", "default": None},
    "send_to": {"action": "append", "default": None, "metavar": "URL"},
    "allow_origin": {"action": "append", "default": None, "metavar": "ORIGIN"},
    "save_to": {"metavar": "FOLDER"},
    "map": {"metavar": "FILE"},
    "bitrate": {"type": _bitrate, "metavar": "N"},
}


def _add(parser: argparse.ArgumentParser, name: str, **changes: Any) -> None:
    """The flag for a row of the parameters' table."""
    rule, default = RULES[name], getattr(Parameters, name)
    explanation = f"{rule.description} Default: {default}." if default else rule.description
    settings: dict[str, Any] = {"default": default, "help": explanation}
    if isinstance(default, bool):
        settings["action"] = "store_true"
    elif rule.limits:
        settings["type"] = ranged(type(default), *rule.limits)
    elif rule.choices:
        settings["choices"] = rule.choices
    parser.add_argument(
        f"--{_FLAGS.get(name, name)}".replace("_", "-"), **settings | _TYPED_OTHERWISE.get(name, {}) | changes
    )


def add_controls(parser: argparse.ArgumentParser, flags: Flags, **changes: dict[str, Any]) -> None:
    for name in (name for name, rule in RULES.items() if rule.flags == flags):
        _add(parser, name, **changes.get(name, {}))


def add_threads(parser: argparse.ArgumentParser) -> None:
    _add(parser, "threads")


def add_mask(parser: argparse.ArgumentParser) -> None:
    _add(parser, "mask")


def add_weights(parser: argparse.ArgumentParser) -> None:
    _add(parser, "weights")


def add_enhancer(parser: argparse.ArgumentParser, default_size: str, size_help: str) -> None:
    help = f"Side of the square that the network sees, or native; {size_help}."
    add_controls(parser, "image", size={"type": size, "default": default_size, "help": help})


def open_enhancer(arguments: argparse.Namespace, side: Size) -> Enhancer:
    return Enhancer(
        arguments.backend,
        arguments.weights,
        side,
        arguments.strength,
        mode=arguments.mode,
        threads=arguments.threads,
        contrast=arguments.contrast,
        mask=mask(arguments),
        map=arguments.map,
    )


def mask(arguments: argparse.Namespace) -> str:
    return " ".join(arguments.mask or ())


def parameters(arguments: argparse.Namespace, **others: object) -> Parameters:
    """The same options, as a live stream takes them."""
    given = {name: getattr(arguments, _FLAGS.get(name, name), None) for name, rule in RULES.items() if rule.flags}
    given |= {"mask": mask(arguments), "size": given["size"] if isinstance(given["size"], int) else None}
    typed = {
        name: str(value) if isinstance(value, Path) else value for name, value in given.items() if value is not None
    }
    return Parameters().changed(typed | others)


def warn_of_ignored(given: Parameters) -> None:
    for note in given.notes():
        log.warning("%s", note, extra={"once": True})


def add_recording(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--topic", action="append", help="an image topic of the bag; may be repeated (default: every camera)")
    add("--start", type=ranged(float, 0), default=0.0, help="seconds to skip")
    add("--duration", type=ranged(float, 0.001), default=math.inf, help="seconds to take")
    add("--stride", type=ranged(int, 1), default=1, help="take every Nth frame")
    add("--fps", type=ranged(float, 0.01, 1000), help="treat a folder's images as one camera's frames, at this rate")
    add(
        "--stereo",
        action="store_true",
        help="one colour matrix for both cameras: two topics, two folders, or one image",
    )
    add_controls(parser, "video")


def window(arguments: argparse.Namespace) -> Window:
    return Window(arguments.start, arguments.duration, arguments.stride)


def _choice(text: str) -> tuple[str, str]:
    quantity, _, name = (part.strip() for part in text.partition("="))
    if quantity.lower() not in QUANTITIES or not name:
        raise argparse.ArgumentTypeError(f"got '{text}'; expected QUANTITY=NAME, for one of {', '.join(QUANTITIES)}")
    return quantity.lower(), name


def add_telemetry(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--telemetry",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="a MAVLink .tlog or a CSV",
    )
    seconds = ranged(float, -5e9, 5e9)
    add("--telemetry-offset", type=seconds, default=0.0, metavar="SECONDS", help="added to the camera's clock")
    choice = "the topic, message or column to take a quantity from; may be repeated"
    add("--telemetry-source", type=_choice, action="append", default=[], metavar="QUANTITY=NAME", help=choice)
    add("--range", default="", metavar="FOLDER_OR_TOPIC", help="depth images or a sensor_msgs/Range, for a survey map")


def telemetry(arguments: argparse.Namespace) -> Given:
    return Given(
        tuple(arguments.telemetry), arguments.telemetry_offset, dict(arguments.telemetry_source), arguments.range
    )
