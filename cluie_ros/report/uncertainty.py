"""How sure a difference between two methods is, by a bootstrap over stretches of the recording."""

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.report.series import Series

Interval = tuple[float, float]

DRAWS, CONFIDENCE = 2000, 0.95
STRETCH = 2.0  # seconds; neighbouring frames are too alike to count as separate evidence
FEWEST_STRETCHES, MOST_STRETCHES = 5, 50
SHORTEST, FEWEST_STILLS = 5.0, 10  # seconds of video, and stills, that can tell anything


def _resampled(series: Series, measure: str, parts: list[Array], draws: Array) -> Array:
    """The measure's mean in each drawn recording."""

    def totals(name: str) -> tuple[Array, Array]:
        sums, counts = (np.array([each[part].sum() for part in parts])[draws].sum(axis=1) for each in series.bins(name))
        return sums, counts

    if measure == "track_length":
        (links, frames), tracks = totals("inliers"), totals("new_tracks")[0]
        return np.where(links > 0, 1 + np.minimum(links / np.maximum(tracks, 1), frames), 0)
    sums, counts = totals(measure)
    return np.asarray(sums / np.maximum(counts, 1))


def difference(ours: Series, theirs: Series, measure: str, stills: bool) -> Interval | None:
    """Where the mean of ours less theirs lies, at CONFIDENCE. None if the recording is too short to tell."""
    held = np.flatnonzero(ours.bins("inliers" if measure == "track_length" else measure)[1])
    sums, counts = ours.bins("time")
    if len(held) < (FEWEST_STILLS if stills else FEWEST_STRETCHES):
        return None
    steps = np.diff((sums / counts)[held])
    seconds = np.minimum(steps, STRETCH).sum() + np.median(steps)  # a dropout is no evidence
    if seconds < 0.99 * SHORTEST and not stills:
        return None
    wanted = len(held) if stills else seconds / STRETCH
    parts = np.array_split(held, min(len(held), int(np.clip(wanted, FEWEST_STRETCHES, MOST_STRETCHES))))
    # One stretch fewer than there are, or so few of them would make the interval too narrow.
    draws = np.random.default_rng(0).integers(len(parts), size=(DRAWS, len(parts) - 1))
    differences = _resampled(ours, measure, parts, draws) - _resampled(theirs, measure, parts, draws)
    low, high = np.quantile(differences, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    once = np.arange(len(parts))[None]
    found = (_resampled(ours, measure, parts, once) - _resampled(theirs, measure, parts, once))[0]
    return float(min(low, found)), float(max(high, found))
