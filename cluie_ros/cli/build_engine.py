"""Build the plugins and a TensorRT engine, check them on this GPU, and store them for the node."""

import argparse
from pathlib import Path

from cluie_ros.base.console.arguments import ranged
from cluie_ros.base.errors import CluieError
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.cli import options
from cluie_ros.deploy.build_report import reporting
from cluie_ros.deploy.workflow import build_engine
from cluie_ros.weights import load_weights


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=ranged(int, MIN_SIZE, MAX_SIZE), help="the node's size (default: 256)")
    add("--precision", choices=("fp32", "fp16"), help="fp16, the default, is mixed")
    add("--onnx", type=Path, help="a file from export_onnx.py, which sets the size and the precision")
    add("--plugins", type=Path, help="a library from `make plugins` (default: build one)")
    options.add_weights(parser)


def run(arguments: argparse.Namespace) -> None:
    with reporting([arguments.weights, arguments.onnx, arguments.plugins]):
        print(_build(arguments))


def _build(arguments: argparse.Namespace) -> str:
    weights = load_weights(arguments.weights)
    model, size, precision = None, arguments.size or 256, arguments.precision or "fp16"
    if arguments.onnx:
        from cluie_ros.export.network import read_export

        model, size, precision = read_export(arguments.onnx, weights)
        if arguments.size not in (None, size) or arguments.precision not in (None, precision):
            raise CluieError(f"{arguments.onnx} is {precision} at size {size}; leave out --size and --precision")
    return build_engine(weights, size, precision, model, arguments.plugins)
