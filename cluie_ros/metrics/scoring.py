"""Mean scores of several methods over folders of images."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.images import list_images, read_image
from cluie_ros.io.image_files.pairs import Pair, describe, match, pair_folders, subfolders
from cluie_ros.metrics.quality import compare, uciqe, uiqm

Items = Sequence[Pair | Path]
Method = Callable[[Pixels], Pixels]

FEWEST_IMAGES, _DRAWS = 5, 2000


def find_sets(folder: Path, references: Path | None = None) -> dict[str, Items]:
    """The folder's pairs, or its images, or else those of the folders in it."""
    for path in filter(None, (folder, references)):
        if not path.is_dir():
            raise CluieError(f"{path} is not a folder; give a folder of images or of pairs")
    name = folder.resolve().name
    if sides := (folder, references) if references else pair_folders(folder):
        problems: list[str] = []
        pairs = match(*sides, problems)
        if problems:
            raise describe(problems, "give every image a reference of the same name")
        return {name: pairs} if pairs else {}
    children = subfolders(folder)
    if images := list_images(children.get("input", folder)):
        return {name: images}
    found = ((child, inner, items) for child in children.values() for inner, items in find_sets(child).items())
    return {inner if inner == child.name else f"{child.name}/{inner}": items for child, inner, items in found}


def raw_path(item: Pair | Path) -> Path:
    return item.raw if isinstance(item, Pair) else item


class Results:
    """Another method's images, named as the raw ones are: in `folder`, or in its subfolder of each set's name."""

    def __init__(self, folder: Path, sets: Mapping[str, Items]) -> None:
        self._files: dict[Path, Path] = {}
        problems: list[str] = []
        for name, items in sets.items():
            own = folder / name if (folder / name).is_dir() else folder
            if own == folder and len(sets) > 1:
                raise CluieError(f"{folder} has no folder {name}; with several sets, it needs one for each")
            found: dict[str, list[Path]] = defaultdict(list)
            for file in list_images(own):
                found[file.stem].append(file)
            for raw in map(raw_path, items):
                if len(files := found[raw.stem]) == 1:
                    self._files[raw] = files[0]
                else:
                    problems.append(f"{raw} has {len(files) or 'no'} results in {own}")
        if problems:
            raise describe(problems, "give every image one result of the same name")

    def of(self, item: Pair | Path, raw: Pixels) -> Pixels:
        """At the size of `raw`."""
        return resize_area(read_image(self._files[raw_path(item)]), raw.shape[1], raw.shape[0])


class Scored(NamedTuple):
    raw: Path
    images: dict[str, Pixels]  # by method, and the reference
    scores: dict[str, dict[str, float]]  # by method and measure


def score_each(
    name: str,
    items: Items,
    methods: Mapping[str, Method | Results],
    side: int | None,
    learned: Callable[[Pixels], dict[str, float]] | None = None,
) -> Iterator[Scored]:
    """With a `side`, images are first resized to that square by area."""
    for item in tqdm(items, name, unit="image", leave=False, disable=None):
        images = item.read() if isinstance(item, Pair) else [read_image(item)]
        raw, *reference = (resize_area(image, side, side) if side else image for image in images)
        results = {key: each.of(item, raw) if isinstance(each, Results) else each(raw) for key, each in methods.items()}
        scores = {
            method: (compare(result, reference[0]) if reference else {})
            | {"uciqe": uciqe(result), "uiqm": uiqm(result)}
            | (learned(result) if learned else {})
            for method, result in results.items()
        }
        yield Scored(raw_path(item), results | dict(zip(["reference"], reference, strict=False)), scores)


def means(rows: Sequence[Mapping[str, Mapping[str, float]]]) -> dict[str, dict[str, float]]:
    return {
        method: {measure: statistics.fmean(row[method][measure] for row in rows) for measure in scores}
        for method, scores in (rows[0] if rows else {}).items()
    }


def paired_interval(differences: Sequence[float]) -> tuple[float, float] | None:
    """Where their mean lies, at 95%, by a bootstrap over the images. None for fewer than FEWEST_IMAGES."""
    if len(differences) < FEWEST_IMAGES:
        return None
    rng = np.random.default_rng(0)
    # One fewer than there are, or a small set would make the interval too narrow.
    drawn = [rng.choice(differences, len(differences) - 1).mean() for _ in range(_DRAWS)]
    low, high = np.quantile(drawn, [0.025, 0.975])
    return float(low), float(high)
