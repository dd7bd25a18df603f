"""`cluie score --paper`: Tables I and II of the CLUIE paper, with its printed figures beside ours."""

import functools
import re
import statistics
from collections.abc import Mapping
from typing import Any

from cluie_ros.base.console.table import print_table
from cluie_ros.base.timing import interleave
from cluie_ros.cli.score_vehicle import Scores
from cluie_ros.enhancer import Enhancer
from cluie_ros.kernels.native.machine import describe_machine
from cluie_ros.metrics.scoring import Items
from cluie_ros.tools.bench.floor import flop_a_pixel
from cluie_ros.water.dive import drawn_images
from cluie_ros.weights import Weights

SIDE = 256
# By title: its measures with their digits; and by set, the images where it gives their number, and CLUIE's figures.
_TABLES: dict[str, tuple[dict[str, int], dict[str, tuple[Any, ...]]]] = {
    "Table I": (
        {"psnr": 2, "ssim": 3, "mse": 2},
        {"UIEB": (90, 25.53, 0.921, 67.87), "LSUI": (400, 29.60, 0.902, 45.16), "EUVP": (481, 30.74, 0.903, 35.09)},
    ),
    "Table II": (
        {"uciqe": 3, "uiqm": 3, "musiq": 3, "nima": 3},
        {
            "C60": ("", 0.586, 2.607, 47.719, 4.331),
            "Seathru": ("", 0.519, 3.071, 45.246, 4.506),
            "UCCS": ("", 0.574, 3.082, 33.117, 3.507),
        },
    ),
}
_COST = "4.39", "14.26", "0.115 on an RTX 3080"  # as printed; it calls the second FLOPs


def paper_name(name: str) -> str | None:
    """The paper's name for a set, by its folder's."""
    plain = re.sub(r"[^a-z0-9]", "", name.rpartition("/")[2].lower()).replace("challenging60", "c60")
    known = [each for _, sets in reversed(_TABLES.values()) for each in sets]
    return next((each for each in known if each.lower() in plain), None)


def print_tables(
    sets: Mapping[str, Items], scores: Scores, networks: Mapping[str, tuple[Enhancer, Weights]]
) -> dict[str, object]:
    """Gives each network's cost."""
    for title, (measures, printed) in _TABLES.items():
        rows = []
        for name, by_method in scores.items():
            if (paper := paper_name(name)) in printed:
                count, *figures = printed[paper]
                rows.append(
                    [
                        name,
                        "the paper, as printed",
                        str(count),
                        *(f"{v:.{d}f}" for v, d in zip(figures, measures.values(), strict=True)),
                    ]
                )
                for method, each in by_method.items():
                    cells = (f"{each[m]:.{digits}f}" if m in each else "" for m, digits in measures.items())
                    rows.append([name, method, str(len(sets[name])), *cells])
        if rows:
            print(f"\n{title}")
            print_table(["set", "method", "images", *map(str.upper, measures)], rows, text_columns=2)
    image, paired = (
        drawn_images(SIDE, SIDE)[0],
        [each for each in scores.values() if "psnr" in next(iter(each.values()))],
    )
    times = interleave({name: functools.partial(each.enhance, image) for name, (each, _) in networks.items()}, 5)
    costs = {
        name: {
            "parameters": sum(each.size for each in weights.tensors.values()),
            "multiply_adds": flop_a_pixel(weights.settings) / 2 * SIDE**2,
            "seconds": times[name].median,
        }
        for name, (_, weights) in networks.items()
    }
    rows = [["the paper, as printed", "28.62", *_COST]]
    for name, cost in costs.items():
        mean = f"{statistics.fmean(each[name]['psnr'] for each in paired):.2f}" if len(paired) == 3 else ""
        rows.append(
            [
                name,
                mean,
                f"{cost['parameters'] / 1e6:.2f}",
                f"{cost['multiply_adds'] / 1e9:.2f}",
                f"{cost['seconds']:.3f}",
            ]
        )
    print()
    print_table(["method", "mean PSNR", "parameters, M", "multiply-adds, G", "seconds"], rows)
    print(f"Ours at {SIDE}x{SIDE}, on {describe_machine()}.")
    print(
        "The paper's MSE is not the square error that its PSNR implies, so compare PSNR. MUSIQ and NIMA need --learned."
    )
    return dict(costs)
