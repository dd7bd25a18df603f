"""`cluie score` on a folder with a `patches.json`: the error on real colour charts."""

from collections.abc import Mapping
from pathlib import Path

from cluie_ros.base.console.table import print_table
from cluie_ros.base.errors import CluieError
from cluie_ros.io.image_files.images import read_image
from cluie_ros.metrics.real_charts import LABELS, ChartLabel, chart_scores
from cluie_ros.metrics.scoring import Method, Results, means

COLUMNS = {  # measure: (digits, meaning)
    "error": (1, "the mean CIEDE2000 of the 24 patches from the ColorChecker's published values"),
    "contrast": (0, "L* of the white patch less that of the black one; 74 is true"),
    "chroma": (2, "the spread of a* and b* over the 18 coloured patches; 1 is true"),
}
MEAN = "mean"

ByMethod = dict[str, dict[str, float]]


def has_labels(folder: Path) -> bool:
    return (folder / LABELS).is_file()


def _score_image(file: Path, label: ChartLabel, methods: Mapping[str, Method | Results]) -> ByMethod:
    raw = read_image(file)
    scores = {}
    for name, method in methods.items():
        result = method.of(file, raw) if isinstance(method, Results) else method(raw)
        try:
            scores[name] = chart_scores(label.colours(result))
        except CluieError as error:
            raise CluieError(f"{LABELS}: {file.name}: {error}") from error
    return scores


def score_charts(labels: Mapping[Path, ChartLabel], methods: Mapping[str, Method | Results]) -> dict[str, ByMethod]:
    """By image, and then their mean. Prints them too."""
    images = {file.name: _score_image(file, label, methods) for file, label in labels.items()}
    scores = images | {MEAN: means(list(images.values()))}
    rows = [
        [image, method, *(f"{each[measure]:.{digits}f}" for measure, (digits, _) in COLUMNS.items())]
        for image, by_method in scores.items()
        for method, each in by_method.items()
    ]
    print_table(["image", "method", *COLUMNS], rows, text_columns=2)
    print("\nImages at their own size. A patch is the median of its square.")
    for measure, (_, meaning) in COLUMNS.items():
        print(f"{measure}: {meaning}")
    return scores
