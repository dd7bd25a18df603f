"""The figures in a few plain lines, the unflattering ones too."""

import math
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

    def widened(self, difference: Sequence[float]) -> tuple[float, float]:
        """An interval as it is shown and judged: rounded outwards, so that rounding never makes it surer."""
        scale = 10**self.digits
        return math.floor(difference[0] * scale + 1e-9) / scale, math.ceil(difference[1] * scale - 1e-9) / scale

    def matters(self, ours: float, theirs: float) -> bool:
        return abs(ours - theirs) > max(self.noise, 0.01 * abs(theirs))

    def rank(self, ours: float, theirs: float, difference: Sequence[float] | None = ()) -> int:
        """1 if ours is clearly better, -1 if it is clearly worse, and else 0.

        `difference` is the interval that ours less theirs lies in, and None where there was too little to tell.
        """
        if difference is None or not self.matters(ours, theirs):
            return 0
        if difference and math.prod(self.widened(difference)) <= 0:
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


_OLDEST_CORRECTION = 2000  # milliseconds
_RATINGS = {(1,): "better", (-1,): "worse", (-1, 1): "mixed", (): "same"}
_SUBJECTS = {"Picture": "the image", "Steadiness": "steadiness", "Tracking": "tracking", "Markers": "finding markers"}


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _sentence(ranks: dict[str, set[int]], name: str) -> str:
    words: dict[tuple[int, ...], str] = {(1,): "better than", (-1,): "worse than"}
    clear = [f"{words.get(tuple(each), 'partly worse than')} {RIVALS[rival]}" for rival, each in ranks.items() if each]
    unclear = " or ".join(RIVALS[rival] for rival, each in ranks.items() if not each)
    if not clear:
        return f"There is no clear difference between {name} and {unclear}."
    return f"{_capital(name)} is {' and '.join(clear)}" + (
        f", with no clear difference from {unclear}." if unclear else "."
    )


def _figure(key: str, methods: dict[str, dict[str, float]], differences: Differences) -> str:
    measure, ours, parts = MEASURES[key], methods["cluie"][key], []
    for rival in RIVALS:
        sure = ""
        if interval := differences.get(rival, {}).get(key):
            low, high = measure.widened(interval)
            slight = low * high > 0 and not measure.matters(ours, methods[rival][key])
            sure = f", a difference of {low + 0:+.{measure.digits}f} to {high + 0:+.{measure.digits}f}"
            sure += ", too small to matter" if slight else ""
        parts.append(f"{rival} {measure.show(methods[rival][key])}{sure}")
    return f"{measure.title} {measure.show(ours)} ({'; '.join(parts)})"


def _group_line(
    group: str, methods: dict[str, dict[str, float]], differences: Differences, name: str
) -> dict[str, Any] | None:
    ours = methods["cluie"]
    keys = [
        key
        for key, m in MEASURES.items()
        if m.group == group and key in ours and f"{key}_at_equal_contrast" not in ours
    ]
    if not keys:
        return None
    judged = [key for key in keys if key in ("psnr", "ssim")] or keys  # a reference outranks a guess at quality
    ranks = {
        rival: {MEASURES[k].rank(ours[k], methods[rival][k], differences.get(rival, {}).get(k, ())) for k in judged}
        - {0}
        for rival in RIVALS
    }
    rating, text = _RATINGS[tuple(sorted(ranks["raw"]))], _sentence(ranks, name)
    if all(differences.get("raw", {}).get(key, ()) is None for key in judged):
        rating, text = "unknown", "The recording is too short to tell."
    figures = ". ".join(_figure(key, methods, differences) for key in judged)
    return {"about": group, "good": rating in ("better", "same"), "rating": rating, "text": text, "figures": figures}


def _time_line(timing: dict[str, Any], name: str) -> dict[str, Any]:
    sent, dropped, latency, age = (
        timing[k] for k in ("frames_sent", "frames_dropped", "latency_ms", "correction_age_ms")
    )
    if not latency:
        text = "No frame came through the paced pass."
        return {"about": "Time", "good": False, "rating": "worse", "text": text, "figures": ""}
    together, cameras = timing.get("cameras_timed", 1), timing.get("cameras", 1)
    where = f"on this machine, with all {together} cameras at once" if together > 1 else "on this machine"
    count = f"{dropped} of {sent} frames were dropped"
    if dropped > (1 - KEEPS_UP) * sent:
        rating, text = "worse", f"{_capital(name)} does not keep up {where}: {count}."
    elif not age and not timing.get("held"):
        rating, text = "unknown", f"No correction arrived while it was timed, so the pace can't be judged; {count}."
    elif not timing.get("held") and age["p50"] > _OLDEST_CORRECTION:
        rating, text = "worse", f"The frames came through {where}, but their corrections came too late."
    elif timing["frames_read_late"] > 0.1 * sent:
        rating, text = (
            "unknown",
            f"The input could not be read at its own rate, so the test was easier than life; {count}.",
        )
    elif together < cameras:
        rating, text = "unknown", f"Timed alone, and not beside the other cameras, {count}."
    else:
        rating, text = "better", f"{_capital(name)} keeps up {where}: {count}."
    figures = (
        f"latency {latency['p50']:.1f} ms, and {latency['p99']:.1f} ms at the 99th percentile, {timing['measured']}"
    )
    figures += f"; correction {age['p50']:.0f} ms old" if age and not timing.get("held") else ""
    return {"about": "Time", "good": rating == "better", "rating": rating, "text": text, "figures": figures}


def verdict(
    methods: dict[str, dict[str, float]],
    timing: dict[str, Any] | None,
    differences: Differences | None = None,
    name: str = "CLUIE",
) -> list[dict[str, Any]]:
    """Each line's `rating` is against raw: better, worse, mixed, same or unknown."""
    groups = dict.fromkeys(measure.group for measure in MEASURES.values())
    lines = [_group_line(group, methods, differences or {}, name) for group in groups]
    return [line for line in lines if line] + ([_time_line(timing, name)] if timing else [])


def answer(lines: Sequence[Mapping[str, Any]], name: str) -> str:
    """A camera's verdict in one sentence."""
    rated = {line["about"]: line["rating"] for line in lines if line["about"] in _SUBJECTS}
    if set(rated.values()) <= {"unknown"}:
        return f"There is too little here to tell whether {name} helps."
    parts = []
    for rating, words in (("better", "better"), ("mixed", "partly worse"), ("worse", "worse")):
        if subjects := [_SUBJECTS[about] for about, each in rated.items() if each == rating]:
            parts.append(f"{' and '.join(filter(None, [', '.join(subjects[:-1]), subjects[-1]]))} {words}")
    joint = ", but " if "better" in rated.values() else ", and "
    return (
        f"{_capital(name)} makes {joint.join(parts)} than raw."
        if parts
        else f"{_capital(name)} makes no clear difference."
    )
