"""`cluie score --vehicle` on labelled images: how far one sees, and what becomes of open water and of buoys."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cluie_ros.base.console.table import print_table
from cluie_ros.io.image_files.images import read_image
from cluie_ros.metrics import blocks, labelled
from cluie_ros.metrics.scoring import Method

COLUMNS = {  # measure: (digits, meaning)
    "seen": (2, "the share of 64-pixel tiles that show the clear image's own detail"),
    "matches": (0, "SIFT features that match the clear image's, in their place"),
    "grain": (1, "the roughness of open water, over the raw image's; the worse of its own size and 1.3 times that"),
    "blocks": (1, "the same in the top tenth of a pan across the image, through H.264 at 2 Mbit/s"),
    "water_within": (2, "the spread of the share of its colour that water keeps, within an image"),
    "water_between": (2, "the same between images"),
    "water_kept": (2, "that share's median"),
    "buoy_gain": (1, "a faint buoy's Lab distance from the water round it, over the raw distance"),
    "buoy_hue": (2, "the share of the buoys that have their own hue"),
}

Table = dict[str, dict[str, dict[str, float]]]  # by row, method and measure


def score_labelled(paths: Sequence[Path], panned: Path | None, methods: Mapping[str, Method]) -> Table:
    """`panned` is an image for the measure of blocks. Prints the scores too."""
    table: Table = {}
    for path in paths:
        scorer = labelled.scorer_for(path)
        assert scorer
        for name, method in methods.items():
            for row, scores in scorer(path, method).items():
                table.setdefault(row, {})[name] = scores
    if panned:
        coded = blocks.through_h264(read_image(panned))
        table[panned.name] = {name: {"blocks": blocks.score_blocks(coded, each)} for name, each in methods.items()}
    taken = {measure for by_method in table.values() for scores in by_method.values() for measure in scores}
    columns = {measure: column for measure, column in COLUMNS.items() if measure in taken}
    rows = [
        [row, name, *(f"{scores[m]:.{digits}f}" if m in scores else "" for m, (digits, _) in columns.items())]
        for row, by_method in table.items()
        for name, scores in by_method.items()
    ]
    print_table(["images", "method", *(measure.replace("_", " ") for measure in columns)], rows, text_columns=2)
    print("\nImages at their own size.")
    for measure, (_, meaning) in columns.items():
        print(f"{measure.replace('_', ' ')}: {meaning}")
    return table
