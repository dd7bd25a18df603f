"""Fit a saved map to a chart or a slate in the footage, to finished images of it, or to a survey's own."""

import argparse
import contextlib
import importlib
import logging
import math
import re
from pathlib import Path

import numpy as np

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.console.arguments import add_overwrite, protect_input, ranged
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import make_record
from cluie_ros.calibration import calibrate, charts, sheet
from cluie_ros.calibration.alignment import WIDTH, align
from cluie_ros.calibration.calibrate import Calibration
from cluie_ros.calibration.detection import ChartFinder, in_order
from cluie_ros.calibration.footage import Footage
from cluie_ros.calibration.grey import read_greys
from cluie_ros.calibration.search import search
from cluie_ros.cli import options
from cluie_ros.cli.calibrate_survey import on_survey
from cluie_ros.correction.maps import NO_SURVEY_LUT, is_lut, save_map
from cluie_ros.enhancer import spread
from cluie_ros.io.image_files.depths import read_rgb
from cluie_ros.io.image_files.images import list_images, write_image
from cluie_ros.io.image_files.views import fit_width
from cluie_ros.io.recordings import Window, kind_of, open_recording
from cluie_ros.io.recordings.kinds import name_input

log = logging.getLogger(__name__)

MOST_REFERENCES = 8  # that one image is tried against, where none has its name
NAMED_SIGHTINGS = 12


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
    add("--chart", metavar="NAME_OR_FILE", help=f"{charts.NAMES} (default: colorchecker)")
    known = parser.add_mutually_exclusive_group()
    known.add_argument("--corners", type=_corners, metavar="X,Y,...", help="of the chart's patches, in any order")
    known.add_argument("--reference", type=Path, metavar="FILE_OR_FOLDER", help="finished images, in place of a chart")
    add("--survey", action="store_true", help="learn the lamps' pattern, and the change with range, from raw images")
    options.add_telemetry(parser)
    options.add_weights(parser)
    options.add_mask(parser)
    add("--topic", help="the bag's camera")
    add("--start", type=ranged(float, 0), default=0.0, help="seconds to skip")
    add("--duration", type=ranged(float, 0.001), default=math.inf, help="seconds to search")
    add("--bit-depth", type=ranged(int, 8, 16), default=0, help="bits that 16-bit data fills (default: judged)")


def _on_charts(footage: Footage, chart: charts.Chart, corners: Array | None) -> tuple[Calibration, Pixels]:
    found = search(footage.samples(), ChartFinder(chart, corners, quick=not footage.recording.stills))
    sightings = [each.sighting for each in found.agreed]
    print(f"The chart was found in {len(sightings) + len(found.others)} of {found.searched} images.")
    if found.others:
        names = ", ".join(each.name for each in spread(found.others, NAMED_SIGHTINGS))
        print(f"{len(found.others)} of those were left out, as their colours disagree with the rest: {names}.")
    if hidden := [chart.label(n) for n in range(len(chart.true)) if not any(each.shown[n] for each in sightings)]:
        print(
            f"{len(hidden)} patches were left out, as hidden, in a shadow or under a reflection: {', '.join(hidden)}."
        )
    calibration = calibrate.from_charts(sightings, found.image)
    return calibration, sheet.chart_sheet(found.image, sightings[0], calibration.colour_map)


def _on_greys(footage: Footage, corners: Array | None) -> tuple[Calibration, Pixels]:
    if corners is None:
        raise CluieError("--chart grey needs --corners, round a slate, a card or a chart's row of greys")
    readings = []
    for _, sample in footage.samples():
        rgb = sample.frame.packed().rgb()
        if (reading := read_greys(rgb, corners)) is None:
            raise CluieError(f"--corners reach outside the image, which is {rgb.shape[1]}x{rgb.shape[0]}")
        readings.append(reading)
    calibration = calibrate.from_greys(np.median(readings, axis=0)[None])
    print(f"It was {calibration.method['correction']}. Only the greys were measured; other colours may be further off.")
    return calibration, sheet.before_and_after(rgb, in_order(corners), calibration.colour_map)


def _on_references(footage: Footage, given: Path) -> tuple[Calibration, Pixels]:
    files = list_images(given, recursive=True) if given.is_dir() else [given]
    if not files:
        raise CluieError(f"the reference folder {given} holds no images")
    by_stem = {file.stem: file for file in files}
    others = [fit_width(read_rgb(file), WIDTH) for file in spread(files, MOST_REFERENCES)]
    overlays, tried = [], 0
    for name, sample in footage.samples():
        tried += 1
        rgb, namesake = sample.frame.packed().rgb(), by_stem.get(Path(name).stem) if footage.recording.stills else None
        own = align(rgb, read_rgb(namesake)) if namesake else None
        if found := [own] if own else list(filter(None, (align(rgb, each) for each in others))):
            overlays.append(max(found, key=lambda overlay: overlay.likeness))
    calibration = calibrate.from_overlays(overlays)
    print(f"{len(overlays)} of {tried} images were laid over a reference.")
    best = max(overlays, key=lambda overlay: overlay.likeness)
    return calibration, sheet.reference_sheet(best, calibration.colour_map)


def _fitted(footage: Footage, arguments: argparse.Namespace) -> tuple[Calibration, Pixels]:
    if arguments.survey:
        return on_survey(footage, arguments)
    if arguments.reference:
        return _on_references(footage, arguments.reference)
    if (name := arguments.chart or charts.COLORCHECKER.name).lower() in (charts.GREY, "gray"):
        return _on_greys(footage, arguments.corners)
    return _on_charts(footage, charts.open_chart(name), arguments.corners)


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.reference and (arguments.chart or arguments.survey):
        raise CluieError("--reference goes with neither --chart nor --survey; leave out one")
    if arguments.survey and is_lut(arguments.output):
        raise CluieError(NO_SURVEY_LUT)
    if arguments.survey and (arguments.corners is not None or arguments.chart == charts.GREY):
        raise CluieError("--survey finds a chart of 24 patches by itself, and takes no --corners or grey")
    for name in ("telemetry", "range", "weights", "mask"):
        if getattr(arguments, name) and not arguments.survey:
            raise CluieError(f"--{name} is for a survey map; add --survey")


def run(arguments: argparse.Namespace) -> None:
    kind_of(arguments.input)
    importlib.import_module("skimage")  # better missed now than after the search
    target, reference = arguments.output, arguments.reference
    _check_options(arguments)
    check_image = target.with_name(f"{target.stem}_cube_check.png" if is_lut(target) else f"{target.stem}_check.png")
    for source in filter(None, (arguments.input, reference, *arguments.telemetry)):
        for output in (target, check_image):
            protect_input(source, output)
    atomic.prepare_outputs([target, check_image], arguments.overwrite)
    with contextlib.closing(open_recording(arguments.input, srgb=True)) as recording:
        footage = Footage(recording, arguments.topic, Window(arguments.start, arguments.duration), arguments.bit_depth)
        calibration, image = _fitted(footage, arguments)
    for warning in calibration.warnings:
        log.warning("%s", warning)
    before, after = calibration.errors
    settings = {
        "reference": reference and name_input(reference),
        "error": round(after, 1),
        "bit_depth": footage.bit_depth,
    }
    settings |= options.telemetry(arguments).settings()
    record = make_record(calibration.method, settings, name_input(arguments.input))
    write_image(check_image, image, record=record)
    save_map(target, calibration.colour_map, record, arguments.overwrite)
    measure = "between the regions of images" if arguments.survey else "on colours"
    print(f"CIEDE2000 {measure} that were left out of the fit: {before:.1f} before, and {after:.1f} after.")
    if calibration.colour_map.curves is not None:
        print("The camera's tones needed a curve for each channel, which the map holds beside its matrix.")
    if reference and before > after:
        print(f"So {after / before:.0%} of the difference is more than one colour matrix can express.")
    log.info("wrote %s; check the fit in %s", target, check_image)
