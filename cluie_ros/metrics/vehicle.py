"""How an enhancer treats what a vehicle's camera sees: fittings, lamps, empty water, a colour chart and markers.

docs/scores.md defines each measure.
"""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Pixels
from cluie_ros.metrics import chart, markers
from cluie_ros.metrics.empty_water import invented_structure, mottled
from cluie_ros.metrics.false_red import FalseRed
from cluie_ros.metrics.intruders import INTRUDERS, intrude

Method = Callable[[Pixels], Pixels]

WIDTH, HEIGHT = 640, 360
CLEARANCE = 30  # pixels round an intruder, where the image may change
UNBURNT, BURNT = 235, 245
WATERS = {  # the colours at the top and at the bottom
    "blue": ((15, 110, 185), (3, 50, 115)),
    "teal": ((25, 150, 160), (8, 80, 95)),
    "green": ((60, 150, 90), (25, 85, 50)),
}


def intrusions(rgb: Pixels, result: Pixels, enhance: Method) -> list[float]:
    """In levels, for each intruder: how far it moves the rest of the image's `result`."""
    changes = []
    for name in INTRUDERS:
        intruded, distance = intrude(rgb, name)
        changes.append(float(cv2.absdiff(enhance(intruded), result)[distance > CLEARANCE].mean()))
    return changes


def burnt(rgb: Pixels, result: Pixels) -> float:
    """In percent of the pixels."""
    return 100 * float(((rgb @ LUMA < UNBURNT) & (result @ LUMA >= BURNT)).mean())


def fall_off(rgb: Pixels, result: Pixels) -> float:
    """Under 1, the light has become more even."""
    before, after = rgb @ LUMA, result @ LUMA
    light = cv2.GaussianBlur(before, (0, 0), before.shape[1] / 20)
    best, dimmest = light >= np.quantile(light, 0.9), light <= np.quantile(light, 0.2)
    raw, ours = (max(luma[best].mean(), 1) / max(luma[dimmest].mean(), 1) for luma in (before, after))
    return float(ours / raw)


def waters() -> Iterable[tuple[Pixels, Array]]:
    """Empty water, bare and with one pale object, and where in each image the water is."""
    rng = np.random.default_rng(0)
    distance = np.hypot(*(np.indices((HEIGHT, WIDTH)) - np.array([0.55 * HEIGHT, 0.4 * WIDTH])[:, None, None]))
    for top, bottom in WATERS.values():
        bare = np.linspace(top, bottom, HEIGHT)[:, None].repeat(WIDTH, axis=1)
        for drawn in (bare, np.where(distance[..., None] < 32, (175, 215, 210), bare)):
            yield (
                np.rint(drawn + rng.normal(0, 2, drawn.shape)).clip(0, 255).astype(np.uint8),
                distance > 32 + CLEARANCE,
            )


def water_scores(enhance: Method) -> dict[str, float]:
    means = [(rgb[water].mean(axis=0), enhance(rgb)[water].mean(axis=0)) for rgb, water in waters()]
    silty = [each for rgb, _ in waters() for each in mottled(rgb)]
    invented = [invented_structure(rgb, enhance(rgb)) for rgb in silty]
    return {
        "invented_synthetic": float(np.mean([each for each in invented if each is not None])),
        "water_light": min(float(after @ LUMA / (before @ LUMA)) for before, after in means),
        "water_red": max(float(after[0] - after[1]) for _, after in means),
    }


def score_vehicle(images: Iterable[Pixels], enhance: Method) -> dict[str, float]:
    """Each image is WIDTH x HEIGHT."""
    rows, false_red = list[Sequence[float]](), FalseRed()
    invented = []
    for number, rgb in enumerate(images):
        result, (marked, laid) = enhance(rgb), markers.lay_markers(rgb, number)
        found = len(markers.find_laid_markers(enhance(marked)) & laid)
        chart_error = chart.chart_error(enhance(chart.lay_chart(rgb)))
        changes = intrusions(rgb, result, enhance)
        false_red.add(rgb, result)
        if (blotches := invented_structure(rgb, result)) is not None:
            invented.append(blotches)
        rows.append([burnt(rgb, result), fall_off(rgb, result), chart_error, found, len(laid), *changes])
    burns, falls, charts, counts, totals, *by_intruder = np.array(rows).T
    return {
        "intrusion": float(np.median(by_intruder, axis=1).max()),
        "intrusion_90": float(np.quantile(by_intruder, 0.9, axis=1).max()),
        "burnt": float(np.quantile(burns, 0.9)),
        "fall_off": float(np.median(falls)),
        **water_scores(enhance),
        "chart": float(charts.mean()),
        "markers": int(counts.sum()),
        "markers_laid": int(totals.sum()),
        **false_red.scores(),
        **({"invented": float(np.mean(invented)), "invented_images": len(invented)} if invented else {}),
    }
