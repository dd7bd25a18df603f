"""Draw what the network does with an image: its clusters, trajectory and dark response."""

import argparse
import logging
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.console.arguments import add_overwrite, protect_input, ranged
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.base.provenance import make_record, name_source
from cluie_ros.cli import options
from cluie_ros.io.image_files.images import check_suffix, read_image, write_image
from cluie_ros.weights.file import load_weights, weights_record

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="an image")
    add("-o", "--output", type=Path, required=True, help="the image to write")
    add("--blocks", nargs="+", type=ranged(int, 1), help="counted from 1 (default: the first at each depth)")
    add("--size", type=ranged(int, MIN_SIZE, MAX_SIZE), default=256, help="side that the network sees")
    add_overwrite(parser)
    options.add_weights(parser)


def run(arguments: argparse.Namespace) -> None:
    check_suffix(arguments.output)
    rgb = read_image(arguments.input)
    protect_input(arguments.input, arguments.output)
    atomic.prepare_outputs([arguments.output], arguments.overwrite)
    from cluie_ros.training.explanation import explain

    weights, settings = load_weights(arguments.weights), {"size": arguments.size, "blocks": arguments.blocks}
    record = make_record(weights_record(arguments.weights, weights), settings, name_source(arguments.input))
    write_image(arguments.output, explain(weights, rgb, arguments.size, arguments.blocks), record=record)
    log.info("wrote %s", arguments.output)
