"""The figures in a few plain lines, the unflattering ones too."""

from collections.abc import Mapping, Sequence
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

    def rank(self, ours: float, theirs: float, difference: Sequence[float] | None = ()) -> int:
        """1 if ours is clearly better, -1 if it is clearly worse, and else 0.

        `difference` is the interval that ours less theirs lies in, and None where there was too little to tell.
        """
        if abs(ours - theirs) <= max(self.noise, 0.01 * abs(theirs)):
            return 0
        if difference is None or (difference and difference[0] <= 0 <= difference[1]):
            return 0
        return 1 if (ours > theirs) == self.higher_is_better else -1


MEASURES = {
    "psnr": Measure("PSNR", "Picture", True, 2, 0.1, "dB against the reference"),
    "ssim": Measure("SSIM", "Picture", True, 3, 0.005, "against the reference"),
    "uciqe": Measure("UCIQE", "Picture", True, 3, 0.005, "colour and contrast, with no reference"),
    "uiqm": Measure("UIQM", "Picture", True, 2, 0.03, "colour, sharpness and contrast, with no reference"),
    "flicker_at_equal_contrast": Measure(
        "flicker at equal contrast", "Steadiness", False, 2, 0.05, "flicker, over the method's gain in local contrast"
    ),
    "change_at_equal_contrast": Measure(
        "pixel change at equal contrast", "Steadiness", False, 2, 0.1, "pixel change, over the same gain"
    ),
    "flicker": Measure("flicker", "Steadiness", False, 2, 0.1, "levels that a region's mean moves between frames"),
    "change": Measure("pixel change", "Steadiness", False, 2, 0.1, "levels between frames; grows with contrast too"),
    "inliers": Measure("matched features", "Tracking", True, 0, 5, "of 1,000 ORB features, after a geometric check"),
    "track_length": Measure("track length", "Tracking", True, 1, 0.2, "frames for which a matched feature is followed"),
    "markers": Measure("markers", "Markers", True, 2, 0.01, "AprilTags and ArUco markers found in a frame"),
}
RIVALS = {"raw": "raw", "baseline": "the baseline"}
Differences = Mapping[str, Mapping[str, Sequence[float] | None]]  # by rival and measure
KEEPS_UP = 0.99  # share of frames


def _sentence(ranks: dict[str, set[int]]) -> str:
    words: dict[tuple[int, ...], str] = {(1,): "better than", (-1,): "worse than"}
    clear = [f"{words.get(tuple(each), 'partly worse than')} {RIVALS[rival]}" for rival, each in ranks.items() if each]
    unclear = " or ".join(RIVALS[rival] for rival, each in ranks.items() if not each)
    if not clear:
        return f"There is no clear difference between CLUIE and {unclear}."
    return f"CLUIE is {' and '.join(clear)}" + (f", with no clear difference from {unclear}." if unclear else ".")


def _figure(key: str, methods: dict[str, dict[str, float]], differences: Differences) -> str:
    measure, parts = MEASURES[key], []
    for rival in RIVALS:
        interval = differences.get(rival, {}).get(key)
        sure = ", CLUIE {:+.{n}f} to {:+.{n}f}".format(*interval, n=measure.digits) if interval else ""
        parts.append(f"{rival} {measure.show(methods[rival][key])}{sure}")
    return f"{measure.title} {measure.show(methods['cluie'][key])} ({'; '.join(parts)})"


def _group_line(group: str, methods: dict[str, dict[str, float]], differences: Differences) -> dict[str, Any] | None:
    ours = methods["cluie"]
    keys = [
        key
        for key, m in MEASURES.items()
        if m.group == group and key in ours and f"{key}_at_equal_contrast" not in ours
    ]
    if not keys:
        return None
    ranks = {
        rival: {MEASURES[k].rank(ours[k], methods[rival][k], differences.get(rival, {}).get(k, ())) for k in keys} - {0}
        for rival in RIVALS
    }
    text = _sentence(ranks)
    if all(differences.get("raw", {}).get(key, ()) is None for key in keys):
        text += " The recording is too short to tell."
    figures = ". ".join(_figure(key, methods, differences) for key in keys)
    return {"about": group, "good": not any(-1 in each for each in ranks.values()), "text": text, "figures": figures}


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


def verdict(
    methods: dict[str, dict[str, float]], timing: dict[str, Any] | None, differences: Differences | None = None
) -> list[dict[str, Any]]:
    groups = dict.fromkeys(measure.group for measure in MEASURES.values())
    lines = [_group_line(group, methods, differences or {}) for group in groups]
    return [line for line in lines if line] + ([_time_line(timing)] if timing else [])
