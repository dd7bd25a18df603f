"""Red that was never there, which an inspector could take for corrosion. docs/scores.md defines each measure."""

from collections import defaultdict

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_floats

RAW_RED, RAW_RED_SHARE = 5, 0.005  # a seabed holds nothing red if under this share of it has an a* past this
RUST, RUST_SHARE = 15, 0.05
DEAD_RED, LIVE_GREEN = 12, 70  # median levels
DARKEST_SHARE = 0.15


def _lightness_and_redness(rgb: Pixels) -> tuple[Array, Array]:
    """CIE L* and a*."""
    lab = cv2.cvtColor(to_floats(rgb), cv2.COLOR_RGB2LAB)
    return lab[..., 0], lab[..., 1]


class FalseRed:
    """Each measure is taken on the images that it suits, and is absent where none does."""

    def __init__(self) -> None:
        self._values: dict[str, list[float]] = defaultdict(list)

    def add(self, raw: Pixels, result: Pixels) -> None:
        lightness, redness = _lightness_and_redness(result)
        if (_lightness_and_redness(raw)[1] > RAW_RED).mean() < RAW_RED_SHARE:
            self._values["rusty"].append(100 * float((redness > RUST).mean() > RUST_SHARE))
        if np.median(raw[..., 0]) <= DEAD_RED and np.median(raw[..., 1]) > LIVE_GREEN:
            dark, middle = np.quantile(lightness, [DARKEST_SHARE, 0.5])
            self._values["split"].append(float(redness[lightness <= dark].mean() - redness[lightness >= middle].mean()))
            self._values["cast"].append(abs(float(redness.mean())))

    def scores(self) -> dict[str, float]:
        scores = {}
        for name, values in self._values.items():
            scores[name] = float(np.mean(values) if name == "rusty" else np.median(values))
            scores[f"{name}_images"] = len(values)
        return scores
