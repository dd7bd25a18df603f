"""Enhance an image, a video, a bag, or a folder of any of these."""

import argparse
import functools
import re
from pathlib import Path

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import add_overwrite, protect_input
from cluie_ros.base.spreadsheets import number
from cluie_ros.batch.plan import EnhanceRequest, Stretch
from cluie_ros.batch.run import Batch
from cluie_ros.cli import options
from cluie_ros.io.recordings import kind_of


def _stretch(text: str) -> Stretch:
    if not (found := re.fullmatch(r"\s*(\d{1,6}[.,]?\d*|\.\d+)\s*([sm])\s*", text.lower())) or not number(found[1]):
        raise argparse.ArgumentTypeError(f"got '{text}'; expected seconds or metres, such as 2s or 0.5m")
    return Stretch(number(found[1]), found[2])


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="of the input's kind, or a video")
    add_overwrite(parser)
    options.add_enhancer(parser, "auto", "auto is 256 for stills, and as in the node for video")
    options.add_recording(parser)
    options.add_telemetry(parser)
    add = parser.add_argument
    add("--side-by-side", action="store_true", help="raw beside enhanced, as a bag's video always is")
    add("--pictures", choices=("jpg", "png"), help="write a video's or a bag's frames into a folder; see --every")
    add("--every", type=_stretch, metavar="2s|0.5m", help="with --pictures, the sharpest frame of each such stretch")
    add("--save-map", type=Path, metavar="FILE", help="hold one colour matrix, as --hold does, and keep it for --map")


def run(arguments: argparse.Namespace) -> None:
    is_bag = kind_of(arguments.input) == "bag"
    for output in filter(None, (arguments.output, arguments.save_map)):
        protect_input(arguments.input, output, folder_too=is_bag)
    request = EnhanceRequest(
        source=arguments.input,
        target=arguments.output,
        parameters=options.parameters(arguments),
        size=arguments.size,
        window=options.window(arguments),
        topics=arguments.topic,
        fps=arguments.fps,
        stereo=arguments.stereo,
        side_by_side=arguments.side_by_side,
        pictures=arguments.pictures,
        save_map=arguments.save_map and arguments.save_map.expanduser(),
        overwrite=arguments.overwrite,
        every=arguments.every,
        given=options.telemetry(arguments),
    )
    options.warn_of_ignored(request.parameters)
    keep_freed_memory(256)
    Batch(request, functools.partial(options.open_enhancer, arguments)).run()
