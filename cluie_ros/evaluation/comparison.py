"""Compares raw, a classical baseline and CLUIE on one camera, frame by frame."""

import functools
from typing import Any

from cluie_ros.arrays import Picture
from cluie_ros.evaluation.references import Lookup
from cluie_ros.evaluation.series import Series, Spread, Worst, snapshot
from cluie_ros.frame import Frame
from cluie_ros.media.views import fit_width
from cluie_ros.metrics import motion
from cluie_ros.metrics.classical import stretch_and_clahe
from cluie_ros.metrics.features import Tracker
from cluie_ros.metrics.quality import compare, uciqe, uiqm
from cluie_ros.recordings import Sample
from cluie_ros.stream.replay import Replay

METHODS = ("raw", "baseline", "cluie")
WIDTH = 640  # frames are enhanced at full size, and measured at no more than this


class Comparison:
    def __init__(self, replay: Replay, references: Lookup | None, stills: bool) -> None:
        self.unreferenced = 0
        self._replay, self._references, self._stills = replay, references, stills
        self._series = {method: Series() for method in METHODS}
        self._trackers = {method: Tracker() for method in METHODS}
        self._before: dict[str, Picture] = {}
        self._spread, self._poorest, self._shakiest = Spread(), Worst(), Worst()

    def add(self, sample: Sample) -> None:
        frame, restarts = sample.frame, self._replay.restarts.total()
        enhanced = self._replay.enhance(frame, sample.stamp)
        raw, cluie = (Frame(fit_width(pixels, WIDTH), frame.order).rgb() for pixels in (frame.pixels, enhanced))
        pictures = {"raw": raw, "baseline": stretch_and_clahe(raw), "cluie": cluie}
        scores = {method: {"uciqe": uciqe(picture), "uiqm": uiqm(picture)} for method, picture in pictures.items()}
        self._add_fidelity(sample, pictures, scores)
        if not self._stills:
            cut = restarts != self._replay.restarts.total()
            self._add_motion(
                pictures, scores, bool(self._before) and not cut and self._before["raw"].shape == raw.shape
            )
        for method in METHODS:
            self._series[method].add(sample.time, scores[method])

        take = functools.partial(snapshot, sample.time, raw, cluie)
        self._spread.offer(take)
        judge = "psnr" if "psnr" in scores["raw"] else "uiqm"
        for worst, measure, sign in ((self._poorest, judge, -1), (self._shakiest, "flicker", 1)):
            if measure in scores["raw"]:
                ours, theirs = scores["cluie"][measure], scores["raw"][measure]
                caption = f"{measure.upper() if sign < 0 else measure} {ours:.2f}, raw {theirs:.2f}"
                worst.offer(sample.time, sign * (ours - theirs), functools.partial(take, caption))

    def _add_fidelity(self, sample: Sample, pictures: dict[str, Picture], scores: dict[str, dict[str, float]]) -> None:
        if not self._references:
            return
        reference = self._references(sample)
        if reference is None or reference.shape != sample.frame.pixels.shape:
            self.unreferenced += 1
            return
        for method, picture in pictures.items():
            scores[method] |= compare(picture, fit_width(reference, WIDTH))

    def _add_motion(self, pictures: dict[str, Picture], scores: dict[str, dict[str, float]], continues: bool) -> None:
        raw = pictures["raw"]
        flow = motion.Motion(self._before["raw"], raw) if continues and min(raw.shape[:2]) >= motion.MIN_SIDE else None
        for method, picture in pictures.items():
            survivors = self._trackers[method].track(picture, continues)
            if flow:
                scores[method] |= flow.residue(self._before[method], picture) | {"inliers": survivors}
        self._before = pictures

    def figures(self) -> dict[str, Any]:
        methods = {method: self._series[method].means() for method in METHODS}
        for method, means in methods.items():
            if "inliers" in means:
                means["track_length"] = self._trackers[method].mean_length()
        series = {method: self._series[method].points() for method in METHODS}
        return {"methods": methods, "restarts": dict(self._replay.restarts), "series": series}

    def snapshots(self) -> dict[str, list[dict[str, Any]]]:
        return {"spread": self._spread.chosen(), "poorest": self._poorest.chosen(), "shakiest": self._shakiest.chosen()}
