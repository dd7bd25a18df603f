"""The figures in a few plain lines, the unflattering ones too."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measure:
    title: str
    group: str
    higher_is_better: bool
    digits: int
    noise: float  # a smaller difference is none
    meaning: str

    def show(self, value: float) -> str:
        return f"{value:.{self.digits}f}"

    def rank(self, ours: float, theirs: float) -> int:
        """1 if ours is better, -1 if it is worse, and else 0."""
        if abs(ours - theirs) <= max(self.noise, 0.01 * abs(theirs)):
            return 0
        return 1 if (ours > theirs) == self.higher_is_better else -1


MEASURES = {
    "psnr": Measure("PSNR", "Picture", True, 2, 0.1, "dB against the reference"),
    "ssim": Measure("SSIM", "Picture", True, 3, 0.005, "against the reference"),
    "uciqe": Measure("UCIQE", "Picture", True, 3, 0.005, "colour and contrast, with no reference"),
    "uiqm": Measure("UIQM", "Picture", True, 2, 0.03, "colour, sharpness and contrast, with no reference"),
    "flicker": Measure("flicker", "Steadiness", False, 2, 0.1, "levels that a region's mean moves between frames"),
    "change": Measure("pixel change", "Steadiness", False, 2, 0.1, "levels between frames; grows with contrast too"),
    "inliers": Measure("matched features", "Tracking", True, 0, 5, "of 1,000 ORB features, after a geometric check"),
    "track_length": Measure("track length", "Tracking", True, 1, 0.2, "frames for which a matched feature is followed"),
}
RIVALS = {"raw": "raw", "baseline": "the baseline"}
KEEPS_UP = 0.99  # share of frames


def _standing(ranks: set[int]) -> str:
    return {(): "level with", (1,): "better than", (-1,): "worse than"}.get(tuple(ranks - {0}), "partly worse than")


def _group_line(group: str, methods: dict[str, dict[str, float]]) -> dict[str, Any] | None:
    measures = {key: measure for key, measure in MEASURES.items() if measure.group == group and key in methods["cluie"]}
    if not measures:
        return None
    ranks = {
        rival: {m.rank(methods["cluie"][key], methods[rival][key]) for key, m in measures.items()} for rival in RIVALS
    }
    standings = " and ".join(f"{_standing(ranks[rival])} {name}" for rival, name in RIVALS.items())
    figures = "; ".join(
        f"{m.title} {m.show(methods['cluie'][key])} (raw {m.show(methods['raw'][key])}, "
        f"baseline {m.show(methods['baseline'][key])})"
        for key, m in measures.items()
    )
    worse = any(-1 in each for each in ranks.values())
    return {"about": group, "good": not worse, "text": f"CLUIE is {standings}.", "figures": figures}


def _time_line(timing: dict[str, Any]) -> dict[str, Any]:
    sent, dropped, latency, age = (
        timing[k] for k in ("frames_sent", "frames_dropped", "latency_ms", "correction_age_ms")
    )
    if not latency:
        return {"about": "Time", "good": False, "text": "No frame came through the paced pass.", "figures": ""}
    good = dropped <= (1 - KEEPS_UP) * sent
    text = f"CLUIE {'keeps' if good else 'does not keep'} up on this machine: {dropped} of {sent} frames were dropped."
    if timing["frames_read_late"] > 0.1 * sent:
        good, text = False, f"{text} The input could not be read at its own rate, so the test was easier than life."
    figures = (
        f"latency {latency['p50']:.1f} ms, and {latency['p99']:.1f} ms at the 99th percentile, {timing['measured']}"
    )
    figures += f"; correction {age['p50']:.0f} ms old" if age else "; too short for a correction to arrive"
    return {"about": "Time", "good": good, "text": text, "figures": figures}


def verdict(methods: dict[str, dict[str, float]], timing: dict[str, Any] | None) -> list[dict[str, Any]]:
    lines = [_group_line(group, methods) for group in dict.fromkeys(measure.group for measure in MEASURES.values())]
    return [line for line in lines if line] + ([_time_line(timing)] if timing else [])
