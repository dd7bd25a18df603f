"""Enhance a picture, a video, a bag, or a folder of pictures or videos."""

import argparse
import contextlib
import itertools
import logging
import re
from collections.abc import Callable
from pathlib import Path

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import protect_input
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.batch import folders
from cluie_ros.batch.frames import enhance_to_pictures
from cluie_ros.batch.stills import enhance_stills, hold_stills, plan
from cluie_ros.batch.video import enhance_to_video
from cluie_ros.cli import options
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.messages import Header
from cluie_ros.io.recordings import Playback, Sample, kind_of, open_recording
from cluie_ros.io.recordings.files import eye_folders, passed_over
from cluie_ros.io.video_files import videos
from cluie_ros.stream.cleaner import NO_VIDEO
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.stream import Controls
from cluie_ros.stream.survey import replays_for, survey_map

log = logging.getLogger(__name__)

STILL_SIZE = 256
FOLDER_RATE = 30.0  # of a video made from pictures


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="of the input's kind, or a video")
    options.add_enhancer(parser, "auto", "auto is 256 for stills, and as in the node for video")
    options.add_recording(parser)
    add = parser.add_argument
    add("--side-by-side", action="store_true", help="raw beside enhanced, as a bag's video always is")
    add("--pictures", choices=("jpg", "png"), help="write a video's or a bag's frames into a folder; see --stride")
    add("--save-map", type=Path, metavar="FILE", help="hold one colour map, as --hold does, and keep it for --map")


def run(arguments: argparse.Namespace) -> None:
    arguments = argparse.Namespace(**{"pictures": None, "save_map": None, "map": "", **vars(arguments)})
    source, target = arguments.input, arguments.output
    kind, to_video = kind_of(source), target.suffix.lower() in videos.WRITABLE
    for output in filter(None, (target, arguments.save_map)):
        protect_input(source, output, folder_too=kind == "bag")
    options.parameters(arguments)  # refuses what the table does
    options.check_one_map(arguments)
    if arguments.pictures and (to_video or target.is_file()):
        raise CluieError(f"--pictures writes a folder, and {target} is a file's name; give a folder's")
    keep_freed_memory(256)
    if kind == "folder" and not to_video:
        _folder(arguments)
    elif kind == "picture":
        _stills(arguments)
    else:
        _moving(arguments, options.open_enhancer(arguments, arguments.size), source, target)
    log.info("wrote %s", target)


def _folder(arguments: argparse.Namespace) -> None:
    source, target = arguments.input, arguments.output
    if target.is_file():
        raise CluieError(f"{target} is a file; a folder needs a folder, or a video, as its output")
    found = folders.contents(source, target)
    jobs = folders.video_jobs(found.videos, source, target)
    if arguments.save_map and len(jobs) + bool(found.pictures) > 1:
        raise CluieError("--save-map takes one video, or pictures alone; save it from one, and give the rest --map")
    labels = found.labels if found.pictures and not arguments.side_by_side else []
    for line in passed_over(source, sorted({*found.others, *found.labels} - {*labels})):
        log.warning("%s", line)
    failures = []

    def attempt(work: Callable[..., None], *given: object) -> None:
        try:
            work(arguments, *given)
        except CluieError as error:
            failures.append(str(error))

    if found.pictures or not jobs:
        folders.copy_labels(labels if plan(source, target, options.window(arguments)) else [], source, target)
        if labels:
            log.info("copied %d label files as they are", len(labels))
        attempt(_stills, bool(jobs))
    enhancer = options.open_enhancer(arguments, arguments.size) if jobs else None
    for video, output in jobs.items():
        log.info("enhancing %s", video)
        attempt(_moving, enhancer, video, output.parent if arguments.pictures else output)
    if failures:
        raise CluieError("; ".join([*failures, *["the other files are written"] * bool(jobs)]))


def _stills(arguments: argparse.Namespace, beside_videos: bool = False) -> None:
    if arguments.topic or (arguments.fps and arguments.input.is_file()):
        raise CluieError("pictures are enhanced one by one; --topic is for bags, and --fps for a folder of frames")
    if arguments.pictures and not beside_videos:
        raise CluieError(f"--pictures takes stills from a video or a bag, and {arguments.input} is neither")
    jobs, controls = plan(arguments.input, arguments.output, options.window(arguments)), _controls(arguments)
    groups = _groups(arguments, list(jobs))
    enhancer = options.open_enhancer(
        arguments, STILL_SIZE if arguments.size == "auto" and not arguments.fps else arguments.size
    )
    if enhancer.held is None and (arguments.save_map or (arguments.hold and arguments.fps)):
        hold_stills(enhancer, list(jobs), arguments.bit_depth)
    _save_map(arguments, enhancer)
    play = None
    if arguments.fps:
        if arguments.stereo:
            raise CluieError("--stereo gives a pair of folders one colour map a pair, with no --fps; leave out one")
        replay, times = (
            Replay(enhancer, controls.smoothing, controls=controls),
            itertools.count(0, arguments.stride / arguments.fps),
        )

        def play(frame: AnyFrame) -> AnyFrame:
            return replay.play(Sample(next(times), Header(0, ""), frame, 0))

    elif controls.snow or controls.denoise:
        log.warning("%s; give --fps if they are one camera's frames", NO_VIDEO)
    enhance_stills(
        enhancer, jobs, arguments.side_by_side, arguments.bit_depth, groups if enhancer.held is None else None, play
    )


def _controls(arguments: argparse.Namespace) -> Controls:
    return options.parameters(arguments).controls()


def _save_map(arguments: argparse.Namespace, enhancer: Enhancer) -> None:
    if arguments.save_map and enhancer.held is not None:  # or nothing could be read, which is said in its turn
        enhancer.save_map(arguments.save_map)
        log.info("saved the colour map to %s", arguments.save_map)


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


def _moving(arguments: argparse.Namespace, enhancer: Enhancer, source: Path, target: Path) -> None:
    window, kind = options.window(arguments), kind_of(source)
    to_video = target.suffix.lower() in videos.WRITABLE and not arguments.pictures
    rate = arguments.fps or (FOLDER_RATE if kind == "folder" else None)
    with contextlib.closing(open_recording(source, rate, arguments.stereo)) as recording:
        tracks = recording.tracks(arguments.topic)
        playbacks = {track: Playback(window, arguments.bit_depth, planar=True) for track in tracks}
        if len(tracks) > 1 and (to_video or (arguments.save_map and not (arguments.stereo and len(tracks) == 2))):
            what = "a video shows" if to_video else "a saved map is of"
            raise CluieError(f"{what} one camera; choose with --topic from {', '.join(tracks)}")
        if arguments.save_map and enhancer.held is None:
            enhancer.held = survey_map(recording, playbacks, enhancer)
        _save_map(arguments, enhancer)
        replays = replays_for(recording, playbacks, enhancer, _controls(arguments), arguments.stereo)
        if arguments.pictures:
            for track in tracks:
                folder = target / re.sub(r"\W+", "_", track.strip("/")) if len(tracks) > 1 else target
                how = arguments.pictures, arguments.side_by_side
                enhance_to_pictures(recording, track, playbacks[track], replays[track], folder, *how)
        elif kind == "bag" and not to_video:
            from cluie_ros.batch.bag import enhance_to_bag
            from cluie_ros.io.recordings.bag import BagRecording

            assert isinstance(recording, BagRecording)
            added = enhance_to_bag(recording, playbacks, replays, window, target)
            log.info("added %s", ", ".join(added))
        else:
            ((track, playback),) = playbacks.items()
            compare = kind == "bag" or arguments.side_by_side
            enhance_to_video(recording, track, playback, replays[track], target, compare)
        log.info("enhanced %d frames", sum(playback.frames for playback in playbacks.values()))
        for note in recording.notes:
            log.info("%s", note)
        for loss in recording.losses:
            log.warning("the input is incomplete, and was enhanced as far as it goes: %s", loss)
        for track, playback in playbacks.items():
            for complaint in filter(None, [*playback.complaints(), replays[track].notice]):
                log.warning("%s: %s", track, complaint)
