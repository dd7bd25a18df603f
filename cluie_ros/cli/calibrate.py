"""Fit a saved colour map to a 24-patch chart in the footage, or to finished images of it."""

import argparse
import contextlib
import importlib
import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Array, Picture
from cluie_ros.base.console.arguments import add_overwrite, protect_input, ranged
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import make_record
from cluie_ros.calibration import calibrate, sheet
from cluie_ros.calibration.alignment import WIDTH, align
from cluie_ros.calibration.detection import Sighting, find_chart
from cluie_ros.correction.maps import save_map
from cluie_ros.enhancer import spread
from cluie_ros.io.picture_files.pictures import list_pictures, read_picture, write_picture
from cluie_ros.io.picture_files.views import fit_width
from cluie_ros.io.recordings import Playback, Window, kind_of, open_recording
from cluie_ros.io.recordings.kinds import name_input

log = logging.getLogger(__name__)

VIDEO_INTERVAL_S = 0.5  # between the frames that are searched, at least
MOST_FRAMES = 240  # of a video or a bag
MOST_REFERENCES = 8  # that one image is tried against, where none has its name

Frames = Iterator[tuple[str, Picture]]  # each with its file's stem, if it has one


def _corners(text: str) -> Array:
    with contextlib.suppress(ValueError):
        corners = np.array([float(word) for word in re.split(r"[\s,;()\[\]]+", text) if word]).reshape(4, 2)
        if np.isfinite(corners).all():
            return corners
    raise argparse.ArgumentTypeError(f"got '{text}'; expected four corners in pixels, as X,Y,X,Y,X,Y,X,Y")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="an image, a folder, a video or a bag")
    add("-o", "--output", type=Path, required=True, metavar="MAP", help="a .yaml file for --map, or a .cube LUT")
    add_overwrite(parser)
    known = parser.add_mutually_exclusive_group()
    known.add_argument("--corners", type=_corners, metavar="X,Y,...", help="of the chart's patches, in any order")
    known.add_argument("--reference", type=Path, metavar="FILE_OR_FOLDER", help="finished images, in place of a chart")
    add("--topic", help="the bag's camera")
    add("--start", type=ranged(float, 0), default=0.0, help="seconds to skip")
    add("--duration", type=ranged(float, 0.001), default=math.inf, help="seconds to search")
    add("--bit-depth", type=ranged(int, 8, 16), default=0, help="bits that 16-bit data fills (default: judged)")


def _frames(arguments: argparse.Namespace) -> Frames:
    """Every image, or frames from all through a recording."""
    with contextlib.closing(open_recording(arguments.input)) as recording:
        track, *others = recording.tracks([arguments.topic] if arguments.topic else None)
        if others:
            raise CluieError(f"a map is of one camera; choose with --topic from {', '.join([track, *others])}")
        count = recording.expected(track, Window(arguments.start, arguments.duration)) or 0
        stride = 1 if recording.stills else max(count // MOST_FRAMES, round(VIDEO_INTERVAL_S * recording.rate(track)))
        window = Window(arguments.start, arguments.duration, max(1, stride))
        playback = Playback(window, arguments.bit_depth or recording.bit_depth(track))
        for sample in progress(recording.samples(track, playback), track, recording.expected(track, window)):
            yield Path(sample.header.frame_id).stem if recording.stills else "", sample.frame.packed().rgb()
        if not playback.frames:
            raise recording.nothing_read(track, playback)
        for line in (*recording.notes, *recording.losses, *playback.complaints()):
            log.warning("%s", line)


def _on_charts(frames: Frames, corners: Array | None) -> tuple[calibrate.Calibration, Picture]:
    sightings: list[Sighting] = []
    best, searched = None, 0
    for _, rgb in frames:
        searched += 1
        if sighting := find_chart(rgb, corners):
            sightings.append(sighting)
            if not best or sighting.explained > best[1].explained:
                best = rgb, sighting
    if not best:
        at_corners = "what lies within --corners is no 24-patch chart, or too much of it is burnt or hidden"
        raise CluieError(calibrate.NO_CHART if corners is None else at_corners)
    calibration = calibrate.from_charts(sightings)
    left_out = sum((~each.usable).sum() for each in sightings)
    print(f"The chart was found in {len(sightings)} of {searched} images; {left_out} of its patches were left out.")
    return calibration, sheet.chart_sheet(*best, calibration.correction)


def _on_references(frames: Frames, given: Path) -> tuple[calibrate.Calibration, Picture]:
    files = list_pictures(given, recursive=True) if given.is_dir() else [given]
    if not files:
        raise CluieError(f"the reference folder {given} holds no images")
    by_stem = {file.stem: file for file in files}
    others = [fit_width(read_picture(file), WIDTH) for file in spread(files, MOST_REFERENCES)]
    overlays, tried = [], 0
    for stem, rgb in frames:
        tried += 1
        own = align(rgb, read_picture(by_stem[stem])) if stem in by_stem else None
        if found := [own] if own else list(filter(None, (align(rgb, each) for each in others))):
            overlays.append(max(found, key=lambda overlay: overlay.likeness))
    calibration = calibrate.from_overlays(overlays)
    print(f"{len(overlays)} of {tried} images were laid over a reference.")
    best = max(overlays, key=lambda overlay: overlay.likeness)
    return calibration, sheet.reference_sheet(best, calibration.correction)


def run(arguments: argparse.Namespace) -> None:
    kind_of(arguments.input)
    importlib.import_module("skimage")  # better missed now than after the search
    target, reference = arguments.output, arguments.reference
    check_image = target.with_name(f"{target.stem}_check.png")
    for source in filter(None, (arguments.input, reference)):
        for output in (target, check_image):
            protect_input(source, output)
    atomic.prepare_outputs([target, check_image], arguments.overwrite)
    if reference:
        calibration, image = _on_references(_frames(arguments), reference)
    else:
        calibration, image = _on_charts(_frames(arguments), arguments.corners)
    before, after = calibration.errors
    settings = {"reference": reference and name_input(reference), "error": round(after, 1)}
    record = make_record(calibration.method, settings, name_input(arguments.input))
    write_picture(check_image, image, record=record)
    save_map(target, calibration.correction, record)
    print(f"CIEDE2000 on colours that were left out of the fit: {before:.1f} before, and {after:.1f} after.")
    if reference and before > after:
        print(f"So {after / before:.0%} of the difference is more than one colour matrix can express.")
    log.info("wrote %s; check the fit in %s", target, check_image)
