"""Export CLUIE as an ONNX file."""

import argparse
import logging
import re
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.console.arguments import add_overwrite, protect_input
from cluie_ros.base.errors import CluieError
from cluie_ros.cli import options
from cluie_ros.weights import load_weights, weights_path

log = logging.getLogger(__name__)


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)(?:[xX]([1-9]\d*))?", text)):
        raise argparse.ArgumentTypeError(f"got '{text}'; expected a side such as 256, or WIDTHxHEIGHT")
    return int(match[1]), int(match[2] or match[1])


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("cluie.onnx"))
    add("--size", type=_size, default=(256, 256), help="a side, or WIDTHxHEIGHT (default: 256)")
    add("--precision", choices=("fp32", "fp16"), default="fp32", help="fp16 is mixed (default: fp32)")
    add("--portable", action="store_true", help="standard operators only, for a runtime with no plugins")
    add("--trace", action="store_true", help="trace the torch module, for a network that you have changed; needs torch")
    add_overwrite(parser)
    options.add_weights(parser)


def run(arguments: argparse.Namespace) -> None:
    from cluie_ros.export.levels import check_top_k
    from cluie_ros.export.network import export_network

    (width, height), weights = arguments.size, load_weights(arguments.weights)
    protect_input(weights_path(arguments.weights), arguments.output)
    atomic.prepare_outputs([arguments.output], arguments.overwrite)
    if not arguments.portable:
        check_top_k(weights.settings.levels, height, width)
    if arguments.trace:
        if arguments.portable or arguments.precision != "fp32":
            raise CluieError("--trace writes FP32 with plugin nodes; leave out --portable and --precision")
        from cluie_ros.export.tracing import trace_network

        model = trace_network(weights, height, width)
    else:
        model = export_network(weights, height, width, arguments.precision, arguments.portable)
    atomic.write_bytes(arguments.output, model.SerializeToString())
    operators = "standard operators" if arguments.portable else "plugin nodes"
    log.info("wrote %s: %dx%d, %s, %s", arguments.output, width, height, arguments.precision.upper(), operators)
