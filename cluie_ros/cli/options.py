"""Options that several commands share."""

import argparse
import logging
import math
from pathlib import Path

from cluie_ros.backends import CHOICES, Size
from cluie_ros.base.console.arguments import ranged
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.enhancer import MODES, Enhancer
from cluie_ros.io.recordings import Window
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.stream import Controls

log = logging.getLogger(__name__)


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=ranged(int, 1, 256), help="CPU threads (default: one a core)")


def size(text: str) -> Size:
    if text in ("native", "auto"):
        return None if text == "native" else "auto"
    try:
        return ranged(int, MIN_SIZE, MAX_SIZE)(text)
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentTypeError(f"{error}, native or auto") from error


def add_weights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--weights", type=Path, help="research (the default; non-commercial), open (for any use) or a file"
    )


def add_enhancer(parser: argparse.ArgumentParser, default_size: str, size_help: str) -> None:
    add = parser.add_argument
    add(
        "--size",
        type=size,
        default=default_size,
        help=f"side of the square that the network sees, or native; {size_help}",
    )
    add("--backend", choices=CHOICES, default="auto")
    add_weights(parser)
    add("--strength", type=ranged(float, 0, 1), default=1.0, help="from 0, the input, to 1 (default)")
    add("--contrast", type=ranged(float, 0, 1), default=0.0, help="local contrast, from 0 (default) to 1")
    add(
        "--mask",
        action="append",
        help="what isn't the scene: a picture that is white on the scene, or X,Y,W,H in shares; may be repeated",
    )
    add("--mode", choices=MODES, default="cluie", help="levels is a plain stretch that needs no weights")
    add_threads(parser)


def open_enhancer(arguments: argparse.Namespace, side: Size) -> Enhancer:
    return Enhancer(
        arguments.backend,
        arguments.weights,
        side,
        arguments.strength,
        mode=arguments.mode,
        threads=arguments.threads,
        contrast=getattr(arguments, "contrast", 0.0),
        mask=mask(arguments),
    )


def mask(arguments: argparse.Namespace) -> str:
    return " ".join(getattr(arguments, "mask", None) or ())


def parameters(arguments: argparse.Namespace, **others: object) -> Parameters:
    """The same options, as a live stream takes them."""
    shared = {
        name: getattr(arguments, name) for name in ("mode", "backend", "strength", "contrast", "smoothing", "hold")
    }
    named = {"weights": str(arguments.weights or ""), "mask": mask(arguments), "threads": arguments.threads or 0}
    return Parameters().changed(shared | named | others)


def add_smoothing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--smoothing", type=ranged(float, 0, 10), default=Controls.smoothing, help="seconds (default: %(default)s)"
    )


def check_one_map(arguments: argparse.Namespace) -> None:
    if arguments.contrast and (arguments.hold or arguments.stereo):
        log.warning("--hold and --stereo give one colour map for the whole frame, so --contrast adds nothing")


def add_recording(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--topic", action="append", help="an image topic of the bag; may be repeated (default: every camera)")
    add("--start", type=ranged(float, 0), default=0.0, help="seconds to skip")
    add("--duration", type=ranged(float, 0.001), default=math.inf, help="seconds to take")
    add("--stride", type=ranged(int, 1), default=1, help="take every Nth frame")
    add("--fps", type=ranged(float, 0.01, 1000), help="treat a folder's pictures as one camera's frames, at this rate")
    add_smoothing(parser)
    add("--hold", action="store_true", help="one colour map for the whole survey, for SLAM and photogrammetry")
    add("--stereo", action="store_true", help="one colour map for both eyes: two topics, two folders, or one picture")
    add("--bit-depth", type=ranged(int, 8, 16), default=0, help="bits that 16-bit data fills (default: judged)")


def window(arguments: argparse.Namespace) -> Window:
    return Window(arguments.start, arguments.duration, arguments.stride)
