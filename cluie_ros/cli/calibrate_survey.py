"""`cluie calibrate --survey`: the light is learned from the images, and the network or a chart sets the colour."""

import argparse
import contextlib
import dataclasses
from typing import NamedTuple

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import Frame, masked
from cluie_ros.calibration import calibrate, charts, sheet, survey
from cluie_ros.calibration.calibrate import Calibration
from cluie_ros.calibration.detection import SEARCH_WIDTH, ChartFinder
from cluie_ros.calibration.footage import Footage
from cluie_ros.calibration.search import largest_agreement
from cluie_ros.calibration.sighting import Sighting, sight
from cluie_ros.calibration.survey import Glimpse
from cluie_ros.cli import options
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.grid import IDENTITY, apply, shrink
from cluie_ros.correction.light_field import LightField
from cluie_ros.enhancer import HELD_IMAGES, Enhancer
from cluie_ros.io.image_files.views import fit_width
from cluie_ros.io.whereabouts import Whereabouts

SIZE = 256  # at which the network sees the images
FIRST_SEARCHED, MOST_CHARTS = 5, 8  # a chart is most often shown first


class _Kept(NamedTuple):
    image: Pixels
    logs: Array | None
    sighting: Sighting | None = None

    def evened(self, light: LightField) -> Pixels:
        return apply(Frame(self.image), light.at_logs(light.grids(IDENTITY), self.logs))


@dataclasses.dataclass
class _Gathered:
    glimpses: list[Glimpse] = dataclasses.field(default_factory=list)
    smalls: list[_Kept] = dataclasses.field(default_factory=list)
    with_charts: list[_Kept] = dataclasses.field(default_factory=list)
    searched: int = 0
    aspect: float = 1.0


def _gather(
    footage: Footage, arguments: argparse.Namespace, enhancer: Enhancer, finder: ChartFinder | None
) -> _Gathered:
    """Some of the images are searched for a chart, and with --chart all that are read."""
    whereabouts, found, every = Whereabouts(options.telemetry(arguments), footage.recording.dates), _Gathered(), 1
    for number, (_, sample) in enumerate(footage.samples(thinned=True, range_of=whereabouts.ranges(footage.recording))):
        frame = masked(sample.frame, enhancer.mask)
        glimpse, found.aspect = Glimpse.of(frame, sample.meta.range), frame.shape[1] / frame.shape[0]
        is_searched = arguments.chart or number < FIRST_SEARCHED or number % (4 * every) == 0
        if finder and is_searched and len(found.with_charts) < MOST_CHARTS:
            found.searched += 1
            if sighting := finder.find(image := fit_width(frame.packed().rgb(), SEARCH_WIDTH)):
                found.with_charts.append(_Kept(image, glimpse.logs, sighting))
                continue  # it shows a chart where the seabed should be
        found.glimpses.append(glimpse)
        if number % every == 0:
            found.smalls.append(_Kept(shrink(frame, SIZE), glimpse.logs))
        if len(found.smalls) > HELD_IMAGES:
            found.smalls, every = found.smalls[::2], 2 * every
    return found


def _by_chart(with_charts: list[_Kept], light: LightField) -> Calibration | None:
    images = [kept.evened(light) for kept in with_charts]
    seen = [
        sight(image, k.sighting.corners, k.sighting.chart)
        for image, k in zip(images, with_charts, strict=True)
        if k.sighting
    ]
    if not (sightings := largest_agreement(list(filter(None, seen)))):
        return None
    calibration = calibrate.from_charts(sightings, None)
    before, after = calibration.errors
    print(f"A chart in {len(sightings)} images set the colour. Its CIEDE2000 is {after:.1f}, from {before:.1f}.")
    return calibration


def on_survey(footage: Footage, arguments: argparse.Namespace) -> tuple[Calibration, Pixels]:
    chart = charts.open_chart(arguments.chart or charts.COLORCHECKER.name)
    finder = ChartFinder(chart, quick=True) if arguments.chart or hasattr(cv2, "mcc") else None
    with contextlib.closing(Enhancer(weights=arguments.weights, size=SIZE, mask=options.mask(arguments))) as enhancer:
        found = _gather(footage, arguments, enhancer, finder)
        survey.check(glimpses := found.glimpses)
        light = survey.learn(glimpses)
        ranged = [each for each in glimpses if each.logs is not None]
        if len(light.ranges) > 1:
            glimpses, span = ranged, f"{light.ranges[1]:.1f} to {light.ranges[-1]:.1f} m"
            print(f"The light was learned from {len(ranged)} of {len(found.glimpses)} images, at ranges from {span}.")
        else:
            cause = "their range hardly changes" if len(ranged) >= survey.LEAST_IMAGES else "too few have a range"
            print(f"The lamps' pattern was learned from {len(glimpses)} images, and no change with range, as {cause}.")
        if colour := _by_chart(found.with_charts, light):
            matrix, method, warnings = (
                colour.colour_map.matrix,
                {"correction": "a survey, with a chart"},
                colour.warnings,
            )
        elif arguments.chart and finder:
            raise CluieError(finder.complaint())
        else:
            print(
                f"The network set the colour. {found.searched} images were searched for a chart; --chart searches all."
            )
            matrix, warnings = enhancer.one_map([Frame(each.evened(light)) for each in found.smalls]), ()
            matrix = survey.within_white(matrix, glimpses, light)
            method = {"correction": "a survey"} | enhancer.method
    logs = np.array([each.logs for each in glimpses]) if len(light.ranges) > 1 else None
    image = sheet.survey_sheet(
        np.array([each.samples for each in glimpses]) / 255, survey.evened(glimpses, light), logs, found.aspect
    )
    return Calibration(ColourMap(matrix, light=light), survey.gain_on_unseen(glimpses), method, warnings), image
