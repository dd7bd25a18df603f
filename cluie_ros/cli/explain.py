"""Draw what the network does with a picture: its clusters, trajectory and dark response."""

import argparse
import logging
from pathlib import Path

from cluie_ros.base.console.arguments import protect_input, ranged
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.cli import options
from cluie_ros.io.picture_files.pictures import check_suffix, read_picture, write_picture
from cluie_ros.weights import load_weights

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="a picture")
    add("-o", "--output", type=Path, required=True, help="the picture to write")
    add("--blocks", nargs="+", type=ranged(int, 1), help="counted from 1 (default: the first at each depth)")
    add("--size", type=ranged(int, MIN_SIZE, MAX_SIZE), default=256, help="side that the network sees")
    options.add_weights(parser)


def run(arguments: argparse.Namespace) -> None:
    check_suffix(arguments.output)
    rgb = read_picture(arguments.input)
    protect_input(arguments.input, arguments.output)
    from cluie_ros.training.explanation import explain

    write_picture(arguments.output, explain(load_weights(arguments.weights), rgb, arguments.size, arguments.blocks))
    log.info("wrote %s", arguments.output)
