"""Enhance a picture, a folder, a video or a bag."""

import argparse
import contextlib
import logging
from pathlib import Path

from cluie_ros.allocator import keep_freed_memory
from cluie_ros.batch.stills import enhance_stills, plan
from cluie_ros.batch.video import enhance_to_video
from cluie_ros.cli import options
from cluie_ros.console.arguments import protect_input
from cluie_ros.errors import CluieError
from cluie_ros.media import videos
from cluie_ros.recordings import Playback, kind_of, open_recording
from cluie_ros.stream.replay import Replay

log = logging.getLogger(__name__)

STILL_SIZE = 256
FOLDER_RATE = 30.0  # of a video made from pictures


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="of the input's kind, or a video")
    options.add_enhancer(parser, "auto", "auto is 256 for stills, and as in the node for video")
    options.add_recording(parser)
    parser.add_argument("--side-by-side", action="store_true", help="raw beside enhanced, as a bag's video always is")


def run(arguments: argparse.Namespace) -> None:
    source, target = arguments.input, arguments.output
    kind, to_video = kind_of(source), target.suffix.lower() in videos.WRITABLE
    protect_input(source, target, folder_too=kind == "bag")
    keep_freed_memory(256)
    if kind == "picture" or (kind == "folder" and not to_video):
        _stills(arguments)
    else:
        _moving(arguments, kind == "bag", to_video)
    log.info("wrote %s", target)


def _stills(arguments: argparse.Namespace) -> None:
    if arguments.topic or arguments.fps:
        raise CluieError("pictures are enhanced one by one; --topic is for bags, and --fps for a video as the output")
    jobs = plan(arguments.input, arguments.output, options.window(arguments))
    enhancer = options.open_enhancer(arguments, STILL_SIZE if arguments.size == "auto" else arguments.size)
    enhance_stills(enhancer, jobs, arguments.side_by_side)


def _moving(arguments: argparse.Namespace, from_bag: bool, to_video: bool) -> None:
    window, target = options.window(arguments), arguments.output
    with contextlib.closing(open_recording(arguments.input, arguments.fps or FOLDER_RATE)) as recording:
        playbacks = {track: Playback(window, arguments.bit_depth) for track in recording.tracks(arguments.topic)}
        if to_video and len(playbacks) > 1:
            raise CluieError(f"a video shows one camera; choose with --topic from {', '.join(playbacks)}")
        enhancer = options.open_enhancer(arguments, arguments.size)
        if from_bag and not to_video:
            from cluie_ros.batch.bag import enhance_to_bag
            from cluie_ros.recordings.bag import BagRecording

            assert isinstance(recording, BagRecording)
            added = enhance_to_bag(recording, playbacks, lambda: Replay(enhancer, arguments.smoothing), window, target)
            log.info("added %s", ", ".join(added))
        else:
            ((track, playback),) = playbacks.items()
            compare = from_bag or arguments.side_by_side
            enhance_to_video(recording, track, playback, Replay(enhancer, arguments.smoothing), target, compare)
        for note in recording.notes:
            log.info("%s", note)
        for loss in recording.losses:
            log.warning("the input is incomplete, and was enhanced as far as it goes: %s", loss)
        for track, playback in playbacks.items():
            for complaint in playback.complaints():
                log.warning("%s: %s", track, complaint)
