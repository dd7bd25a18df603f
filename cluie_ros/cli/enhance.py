"""Enhance a picture, a folder, a video or a bag."""

import argparse
import contextlib
import logging
from pathlib import Path

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import protect_input
from cluie_ros.base.errors import CluieError
from cluie_ros.batch.stills import enhance_stills, plan
from cluie_ros.batch.video import enhance_to_video
from cluie_ros.cli import options
from cluie_ros.io.recordings import Playback, kind_of, open_recording
from cluie_ros.io.recordings.files import eye_folders
from cluie_ros.io.video_files import videos
from cluie_ros.stream.survey import replays_for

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
    options.parameters(arguments)  # refuses what the table does
    options.check_one_map(arguments)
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
    groups = _groups(arguments, list(jobs))
    enhancer = options.open_enhancer(arguments, STILL_SIZE if arguments.size == "auto" else arguments.size)
    enhance_stills(enhancer, jobs, arguments.side_by_side, arguments.bit_depth, groups)


def _groups(arguments: argparse.Namespace, files: list[Path]) -> list[list[Path]] | None:
    """The pictures that share a colour map."""
    if arguments.hold or (arguments.stereo and arguments.input.is_file()):
        return [files]
    if not arguments.stereo:
        return None
    chosen = set(files)
    pairs = [
        [file for file in pair if file in chosen] for pair in zip(*eye_folders(arguments.input).values(), strict=True)
    ]
    return [*filter(None, pairs), *([file] for file in sorted(chosen.difference(*pairs)))]


def _moving(arguments: argparse.Namespace, from_bag: bool, to_video: bool) -> None:
    window, target = options.window(arguments), arguments.output
    with contextlib.closing(
        open_recording(arguments.input, arguments.fps or FOLDER_RATE, arguments.stereo)
    ) as recording:
        tracks = recording.tracks(arguments.topic)
        playbacks = {track: Playback(window, arguments.bit_depth, planar=True) for track in tracks}
        if to_video and len(playbacks) > 1:
            raise CluieError(f"a video shows one camera; choose with --topic from {', '.join(playbacks)}")
        enhancer = options.open_enhancer(arguments, arguments.size)
        replays = replays_for(
            recording, playbacks, enhancer, options.parameters(arguments).controls(), arguments.stereo
        )
        if from_bag and not to_video:
            from cluie_ros.batch.bag import enhance_to_bag
            from cluie_ros.io.recordings.bag import BagRecording

            assert isinstance(recording, BagRecording)
            added = enhance_to_bag(recording, playbacks, replays, window, target)
            log.info("added %s", ", ".join(added))
        else:
            ((track, playback),) = playbacks.items()
            compare = from_bag or arguments.side_by_side
            enhance_to_video(recording, track, playback, replays[track], target, compare)
        log.info("enhanced %d frames", sum(playback.frames for playback in playbacks.values()))
        for note in recording.notes:
            log.info("%s", note)
        for loss in recording.losses:
            log.warning("the input is incomplete, and was enhanced as far as it goes: %s", loss)
        for track, playback in playbacks.items():
            for complaint in playback.complaints():
                log.warning("%s: %s", track, complaint)
