"""Report on a bag, a video or a folder: is the image better, is it steady, does it help SLAM, does it keep up?"""

import argparse
import contextlib
import importlib
import logging
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import add_overwrite, protect_input, ranged
from cluie_ros.cli import options
from cluie_ros.io.recordings import kind_of, open_recording
from cluie_ros.report.evaluate import EvaluationRequest, evaluate

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path)
    add("-o", "--output", type=Path, required=True, help="the folder for report.html and report.json")
    add("--reference", metavar="TOPIC_OR_FOLDER", help="what the frames should look like, for PSNR and SSIM")
    add("--paced-seconds", type=ranged(float, 0, 3600), default=20.0, help="to time; 0 skips it (default: 20)")
    add("--live", action="store_true", help="time the real node over DDS, at a subscriber; needs ROS")
    add("--all", action="store_true", help="measure every frame, and not stretches from all through a long recording")
    add_overwrite(parser)
    options.add_telemetry(parser)
    options.add_recording(parser)
    options.add_enhancer(parser, "auto", "auto, the default, is as in the node")


def run(arguments: argparse.Namespace) -> None:
    from cluie_ros.report.report import FILES, write_report

    protect_input(arguments.input, arguments.output, folder_too=kind_of(arguments.input) == "bag")
    for module, is_needed in {"rclpy": arguments.live, "skimage": arguments.reference}.items():
        if is_needed:
            importlib.import_module(module)  # better missed now than after the long pass
    options.warn_of_ignored(options.parameters(arguments))
    keep_freed_memory(256)
    opened = open_recording(arguments.input, arguments.fps, arguments.stereo, srgb=bool(arguments.map))
    with contextlib.closing(opened) as recording:
        if arguments.topic:
            recording.tracks(arguments.topic)
        atomic.prepare_outputs([arguments.output / name for name in FILES], arguments.overwrite)
        enhancer = options.open_enhancer(arguments, arguments.size)
        backend = enhancer.backend.name if enhancer.backend else "auto"
        parameters = options.parameters(arguments, backend=backend, size=enhancer.size or 0)
        window = options.window(arguments)
        request = EvaluationRequest(
            arguments.topic,
            arguments.reference,
            window,
            parameters,
            arguments.paced_seconds,
            arguments.live,
            arguments.stereo,
            arguments.all,
            options.telemetry(arguments),
        )
        report = evaluate(recording, enhancer, request)
    write_report(report, arguments.output, arguments.overwrite)
    for note in (*report["notes"], *report["advice"]):
        log.info("%s", note)
    for loss in report["losses"]:
        log.warning("the input is incomplete, and was evaluated as far as it goes: %s", loss)
    for topic, camera in report["topics"].items():
        print(f"{topic}: {camera['frames']} frames. {camera['answer']}")
        verdict = [f"{line['about']}: {line['text']}" for line in camera["verdict"]]
        for line in filter(None, [camera["outage"], *verdict, *camera["notes"]]):
            print(f"  {line}")
    log.info("wrote %s", arguments.output / "report.html")
