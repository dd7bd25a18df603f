"""Mean scores of several methods over folders of pictures."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from cluie_ros.base.arrays import Picture
from cluie_ros.base.errors import CluieError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.picture_files.pairs import Pair, describe, match, pair_folders, subfolders
from cluie_ros.io.picture_files.pictures import list_pictures, read_picture
from cluie_ros.metrics.quality import compare, uciqe, uiqm

Items = Sequence[Pair | Path]
Method = Callable[[Picture], Picture]


def find_sets(folder: Path, references: Path | None = None) -> dict[str, Items]:
    """The folder's pairs, or its pictures, or else those of the folders in it."""
    for path in filter(None, (folder, references)):
        if not path.is_dir():
            raise CluieError(f"{path} is not a folder; give a folder of pictures or of pairs")
    name = folder.resolve().name
    if sides := (folder, references) if references else pair_folders(folder):
        problems: list[str] = []
        pairs = match(*sides, problems)
        if problems:
            raise describe(problems, "give every picture a reference of the same name")
        return {name: pairs} if pairs else {}
    children = subfolders(folder)
    if pictures := list_pictures(children.get("input", folder)):
        return {name: pictures}
    found = ((child, inner, items) for child in children.values() for inner, items in find_sets(child).items())
    return {inner if inner == child.name else f"{child.name}/{inner}": items for child, inner, items in found}


def score_set(
    name: str,
    items: Items,
    methods: Mapping[str, Method],
    side: int | None,
    learned: Callable[[Picture], dict[str, float]] | None = None,
) -> dict[str, dict[str, float]]:
    """By method and measure. With a `side`, pictures are first resized to that square by area."""
    values: dict[str, dict[str, list[float]]] = {method: defaultdict(list) for method in methods}
    for item in tqdm(items, name, unit="picture", leave=False, disable=None):
        pictures = item.read() if isinstance(item, Pair) else [read_picture(item)]
        raw, *reference = (resize_area(picture, side, side) if side else picture for picture in pictures)
        for method, enhance in methods.items():
            result = enhance(raw)
            scores = compare(result, reference[0]) if reference else {}
            scores |= {"uciqe": uciqe(result), "uiqm": uiqm(result)} | (learned(result) if learned else {})
            for measure, score in scores.items():
                values[method][measure].append(score)
    return {method: {key: statistics.fmean(each) for key, each in lists.items()} for method, lists in values.items()}
