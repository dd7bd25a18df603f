"""Compares raw, a classical baseline and CLUIE on one camera, frame by frame."""

import functools
import math
from collections import Counter
from typing import Any

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.frame import Frame
from cluie_ros.io.image_files.views import fit_width
from cluie_ros.io.recordings import Sample
from cluie_ros.metrics import motion
from cluie_ros.metrics.classical import stretch_and_clahe
from cluie_ros.metrics.features import Tracker
from cluie_ros.metrics.markers import MarkerCount
from cluie_ros.metrics.quality import compare, uciqe, uiqm
from cluie_ros.report.references import Lookup
from cluie_ros.report.series import Series, Spread, Worst, snapshot
from cluie_ros.report.uncertainty import difference
from cluie_ros.report.verdict import MEASURES, RIVALS
from cluie_ros.stream.replay import Replay

METHODS = ("raw", "baseline", "cluie")
WIDTH = 640  # all but PSNR, SSIM and markers are measured at no more than this
MARKER_WIDTH, MARKER_INTERVAL = 4096, 0.5  # pixels; seconds between the frames that are searched
LEAST_CONTRAST = 0.5  # levels


def _by_method(frames: tuple[Frame, Frame], width: int) -> dict[str, Pixels]:
    raw, cluie = (Frame(fit_width(frame.pixels, width), frame.order).rgb() for frame in frames)
    return {"raw": raw, "baseline": stretch_and_clahe(raw), "cluie": cluie}


class Comparison:
    def __init__(
        self, replay: Replay, references: Lookup | None, stills: bool, uncleaned: Replay | None = None
    ) -> None:
        """`uncleaned` is `replay` with snow and noise left in, if that takes any out."""
        self.unreferenced = self.misfitting = 0  # frames with no usable reference; those whose own is another size
        self._uncleaned, self._uncleaned_tracker, self._uncleaned_series = uncleaned, Tracker(), Series()
        self._replay, self._references, self._stills = replay, references, stills
        self._series = {method: Series() for method in METHODS}
        self._trackers = {method: Tracker() for method in METHODS}
        self._before: dict[str, Pixels] = {}
        self._restarts: Counter[str] = Counter()
        self.frames = 0  # that were measured
        self._spread, self._poorest, self._shakiest = Spread(), Worst(), Worst()
        self._markers, self._searched_at = MarkerCount(), -math.inf

    def lead_in(self, sample: Sample) -> None:
        """A frame just before a measured stretch, by which the correction settles."""
        self._before = {}
        for replay in filter(None, (self._replay, self._uncleaned)):
            replay.result(sample)
        self._replay.restarts = self._restarts.copy()  # the jump to this stretch is ours, and not the recording's

    def add(self, sample: Sample) -> None:
        self.frames += 1
        restarts = self._replay.restarts.total()
        frames = sample.frame.packed(), self._replay.play(sample).packed()
        self._restarts = self._replay.restarts.copy()
        images = _by_method(frames, WIDTH)
        raw, cluie = images["raw"], images["cluie"]
        scores = {method: {"uciqe": uciqe(image), "uiqm": uiqm(image)} for method, image in images.items()}
        self._add_fidelity(sample, frames, scores)
        if self._stills or not 0 <= sample.time - self._searched_at < MARKER_INTERVAL:
            self._searched_at = sample.time
            searched = images if frames[0].shape[1] <= WIDTH else _by_method(frames, MARKER_WIDTH)
            for method, counts in self._markers.count(searched).items():
                scores[method] |= {f"markers {family}": count for family, count in counts.items()}
        if not self._stills:
            cut = restarts != self._replay.restarts.total()
            continues = bool(self._before) and not cut and self._before["raw"].shape == raw.shape
            self._add_motion(images, scores, continues)
            if self._uncleaned:
                plain = self._uncleaned.play(sample).packed()
                survivors = self._uncleaned_tracker.track(
                    Frame(fit_width(plain.pixels, WIDTH), plain.order).rgb(), continues
                )
                self._uncleaned_series.add(sample.time, {"inliers": survivors} if "inliers" in scores["raw"] else {})
        for method in METHODS:
            self._series[method].add(sample.time, scores[method])

        name = sample.header.frame_id if self._stills else ""
        take = functools.partial(snapshot, sample.time, raw, cluie, baseline=images["baseline"], name=name)
        self._spread.offer(take)
        judge = "psnr" if "psnr" in scores["raw"] else "uiqm"
        for worst, measure, sign in ((self._poorest, judge, -1), (self._shakiest, "flicker_at_equal_contrast", 1)):
            if measure in scores["raw"]:
                ours, theirs = scores["cluie"][measure], scores["raw"][measure]
                caption = f"{MEASURES[measure].title} {ours:.2f}, raw {theirs:.2f}"
                worst.offer(sample.time, sign * (ours - theirs), functools.partial(take, caption))

    def _add_fidelity(self, sample: Sample, frames: tuple[Frame, Frame], scores: dict[str, dict[str, float]]) -> None:
        if not self._references:
            return
        reference = self._references(sample)
        if reference is None or reference.shape != (*sample.frame.shape, 3):
            self.unreferenced += 1
            self.misfitting += reference is not None
            return
        for method, image in _by_method(frames, sample.frame.shape[1]).items():
            scores[method] |= compare(image, reference)

    def _add_motion(self, images: dict[str, Pixels], scores: dict[str, dict[str, float]], continues: bool) -> None:
        raw = images["raw"]
        flow = motion.Motion(self._before["raw"], raw) if continues and min(raw.shape[:2]) >= motion.MIN_SIDE else None
        contrasts = {method: max(motion.local_contrast(image), LEAST_CONTRAST) for method, image in images.items()}
        for method, image in images.items():
            survivors = self._trackers[method].track(image, continues)
            if flow:
                residue = flow.residue(self._before[method], image)
                gain = contrasts[method] / contrasts["raw"]
                scores[method] |= residue | {f"{name}_at_equal_contrast": each / gain for name, each in residue.items()}
                scores[method] |= {"inliers": survivors, "new_tracks": self._trackers[method].new_tracks}
        self._before = images

    def figures(self) -> dict[str, Any]:
        family = self._markers.family()
        for series_of_method in self._series.values():
            series_of_method.keep_one("markers", family)
        methods = {method: self._series[method].means() for method in METHODS}
        for method, means in methods.items():
            if "inliers" in means:
                means["track_length"] = self._trackers[method].mean_length()
        series = {method: self._series[method].points() for method in METHODS}
        markers = {method: self._markers.different(method) for method in METHODS}
        tables: list[dict[str, Any]] = [*methods.values(), *series.values()]
        for figures in tables:
            figures.pop("new_tracks", None)
        differences = {
            rival: {
                name: difference(self._series["cluie"], self._series[rival], name, self._stills)
                for name in MEASURES
                if name in methods["cluie"]
            }
            for rival in RIVALS
        }
        counts = self._series["cluie"].counts()
        found: dict[str, Any] = {
            "methods": methods,
            "frames_measured": {
                name: counts["inliers" if name == "track_length" else name] for name in methods["cluie"]
            },
            "differences": differences,
            "restarts": dict(self._replay.restarts),
        }
        if uncleaned := self._uncleaned_series.means():
            found["without_cleaning"] = uncleaned | {"track_length": self._uncleaned_tracker.mean_length()}
        return found | {"series": series} | ({"different_markers": markers} if any(markers.values()) else {})

    def snapshots(self) -> dict[str, list[dict[str, Any]]]:
        return {"spread": self._spread.chosen(), "poorest": self._poorest.chosen(), "shakiest": self._shakiest.chosen()}
