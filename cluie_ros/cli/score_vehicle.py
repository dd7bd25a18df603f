"""`cluie score --vehicle`: the measures of what a vehicle sees, on anyone's pictures."""

from collections.abc import Mapping

from tqdm import tqdm

from cluie_ros.base.console.table import print_table
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.picture_files.pairs import Pair
from cluie_ros.io.picture_files.pictures import read_picture
from cluie_ros.metrics.scoring import Items, Method
from cluie_ros.metrics.vehicle import HEIGHT, WIDTH, score_vehicle

COLUMNS = {  # title: (format, meaning)
    "intrusion": (
        "{intrusion:.1f} ({intrusion_90:.1f})",
        "levels by which text, bars, an arm, jaws or a buoy move the rest; the worst one's median (90th percentile)",
    ),
    "burnt": ("{burnt:.2f}%", "pixels that burn out, at the 90th percentile; meant for lamp-lit pictures"),
    "fall-off": ("{fall_off:.2f}", "the light's unevenness against raw; under 1 is more even; meant for the same"),
    "water": (
        "{water_light:.2f} ({water_red:+.0f})",
        "the least share of its light that drawn empty water keeps (its red less its green, at most)",
    ),
    "chart": ("{chart:.1f}", "CIEDE2000 of a colour chart that is laid into each picture"),
    "markers": ("{markers} of {markers_laid}", "AprilTags found, of those laid into the pictures"),
}

Scores = dict[str, dict[str, dict[str, float]]]  # by set, method and measure


def score_sets(sets: Mapping[str, Items], methods: Mapping[str, Method]) -> Scores:
    def score(name: str, method: str) -> dict[str, float]:
        items = tqdm(sets[name], f"{name}, {method}", unit="picture", leave=False, disable=None)
        paths = (item.raw if isinstance(item, Pair) else item for item in items)
        pictures = (resize_area(read_picture(path), WIDTH, HEIGHT) for path in paths)
        return score_vehicle(pictures, methods[method])

    return {name: {method: score(name, method) for method in methods} for name in sets}


def print_scores(sets: Mapping[str, Items], scores: Scores) -> None:
    rows = [
        [name, method, str(len(sets[name])), *(shape.format(**each) for shape, _ in COLUMNS.values())]
        for name, by_method in scores.items()
        for method, each in by_method.items()
    ]
    print_table(["set", "method", "pictures", *COLUMNS], rows, text_columns=2)
    print(f"\nPictures resized to {WIDTH}x{HEIGHT} by area.")
    for title, (_, meaning) in COLUMNS.items():
        print(f"{title}: {meaning}")
