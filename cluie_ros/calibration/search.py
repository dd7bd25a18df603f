"""Searches footage for a chart, and keeps the sightings that agree with one another."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.calibration.detection import SEARCH_WIDTH, ChartFinder
from cluie_ros.calibration.sighting import Sighting
from cluie_ros.io.image_files.views import fit_width
from cluie_ros.io.recordings import Sample

AGREEMENT = 0.06  # the median distance between two sightings' patches, in colours from 0 to 1
ENOUGH = 3  # sightings, after each so many of which one more frame is ignored between searches


class Found(NamedTuple):
    name: str  # of its file, or its time
    sighting: Sighting
    frames: int  # that it stands for


@dataclass
class _Group:
    """Sightings that agree with the first of them, whose image is kept."""

    image: Pixels
    found: list[Found]


class Search(NamedTuple):
    image: Pixels  # of the first sighting, whose corners are in its pixels
    agreed: list[Found]
    others: list[Found]
    searched: int


def _agree(first: Sighting, second: Sighting) -> bool:
    distances = np.linalg.norm(first.evenly_lit - second.evenly_lit, axis=1)
    return bool(np.median(distances[first.shown & second.shown]) < AGREEMENT)


def largest_agreement(sightings: list[Sighting]) -> list[Sighting]:
    return max(([other for other in sightings if _agree(each, other)] for each in sightings), key=len, default=[])


def search(samples: Iterable[tuple[str, Sample]], finder: ChartFinder) -> Search:
    """It thins out, and never stops: a chart that is shown on deck first mustn't be the only one seen."""
    groups, searched, count, due = list[_Group](), 0, 0, 0
    for number, (name, sample) in enumerate(samples):
        if number < due:
            continue
        searched += 1
        if not (sighting := finder.find(rgb := sample.frame.packed().rgb())):
            continue
        step, count = 1 + count // ENOUGH, count + 1
        due = number + step
        if group := next((each for each in groups if _agree(each.found[0].sighting, sighting)), None):
            group.found.append(Found(name, sighting, step))
        else:
            small = fit_width(rgb, SEARCH_WIDTH)
            scaled = sighting._replace(corners=sighting.corners * (small.shape[1] / rgb.shape[1]))
            groups.append(_Group(small, [Found(name, scaled, step)]))
    if not groups:
        raise CluieError(finder.complaint())
    best = max(reversed(groups), key=lambda group: sum(each.frames for each in group.found))
    return Search(
        best.image, best.found, [each for group in groups if group is not best for each in group.found], searched
    )
