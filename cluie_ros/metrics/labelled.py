"""The measures that need labels: a clear view of a murky scene, boxes of open water, or boxes round buoys."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from cluie_ros.base import schema
from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.pixels import resize_area
from cluie_ros.base.schema import expect
from cluie_ros.io.image_files.images import list_images, read_image
from cluie_ros.metrics import sight
from cluie_ros.metrics.real_charts import read_entries

Method = Callable[[Pixels], Pixels]
Scores = dict[str, dict[str, float]]  # by row and measure

CLEAR, BUOYS = "clear", "boxes.json"
ENLARGED = 1.3  # which hides a codec's grid
LOOK_SIDE, LOOK_BLUR = 64, 0.8
COLOURED_WATER = 15  # chroma


def scorer_for(path: Path) -> Callable[[Path, Method], Scores] | None:
    if path.suffix.lower() == ".json":
        return score_water
    if (path / BUOYS).is_file():
        return score_buoys
    if path.is_dir() and any(file.stem == CLEAR for file in list_images(path)):
        return score_murk
    return None


def score_murk(folder: Path, enhance: Method) -> Scores:
    """Each image shows the scene of the one that is named `clear`, from the same place."""
    files = {file.stem: file for file in list_images(folder)}
    clear, scores = read_image(files.pop(CLEAR)), {}
    expect(min(clear.shape[:2]) >= sight.TILE, "the clear image", clear.shape[1::-1], f"{sight.TILE} pixels a side")
    for file in files.values():
        raw = read_image(file)
        expect(raw.shape == clear.shape, f"the size of {file}", raw.shape[1::-1], "that of the clear image")
        result = enhance(raw)
        scores[file.name] = {"seen": sight.seen(result, clear), "matches": sight.matches(result, clear)}
    return scores


def _box(shares: tuple[float, ...], image: Array) -> sight.Box:
    left, top, right, bottom = np.array(shares) * np.tile(image.shape[1::-1], 2)
    return slice(int(top), int(np.ceil(bottom))), slice(int(left), int(np.ceil(right)))


def _water_boxes(file: Path) -> dict[Path, tuple[tuple[float, ...], ...]]:
    """An image's name counts from the nearest folder above the file that holds it."""
    labels = {}
    for name, entry in read_entries(file, "a list of [left, top, right, bottom]").items():
        boxes = schema.build(tuple[tuple[float, ...], ...], entry, f"{file}: {name}")
        for box in boxes:
            fits = len(box) == 4 and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1
            expect(fits, f"{file}: a box of {name}", list(box), "[left, top, right, bottom], in shares of the image")
        places = [folder / name for folder in file.resolve().parents]
        labels[next(filter(Path.is_file, places), places[0])] = boxes
    return labels


def kept_chroma(raw: Pixels, result: Pixels, boxes: tuple[tuple[float, ...], ...]) -> Array:
    """For each pixel of a small copy's boxes, the share of its raw colour that it keeps. Grey water gives none."""
    before, after = (
        cv2.GaussianBlur(resize_area(sight.lab_of(rgb), LOOK_SIDE, LOOK_SIDE), (0, 0), LOOK_BLUR)[..., 1:]
        for rgb in (raw, result)
    )
    water = np.zeros((LOOK_SIDE, LOOK_SIDE), bool)
    for box in boxes:
        water[_box(box, water)] = True
    if not water.any() or np.linalg.norm(before[water], axis=1).mean() <= COLOURED_WATER:
        return np.zeros(0)
    shares: Array = (before * after).sum(axis=2)[water] / np.square(before).sum(axis=2)[water].clip(min=1)
    return shares


def water_look(kept: list[Array]) -> dict[str, float]:
    if not (kept := [each for each in kept if len(each)]):
        return {}
    medians = [np.median(each) for each in kept]
    return {
        "water_within": float(np.quantile([np.ptp(np.quantile(each, [0.05, 0.95])) for each in kept], 0.9)),
        "water_between": float(np.ptp(np.quantile(medians, [0.1, 0.9]))),
        "water_kept": float(np.median(medians)),
    }


def score_water(file: Path, enhance: Method) -> Scores:
    grains, kept = defaultdict[float, list[float]](list), []
    for path, boxes in _water_boxes(file).items():
        original = read_image(path)
        for scale in (1, ENLARGED):
            raw: Array = cv2.resize(original, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            result = enhance(raw)
            grains[scale] += sight.grain(raw, result, (_box(box, raw) for box in boxes))
            if scale == 1:
                kept.append(kept_chroma(raw, result, boxes))
    if not grains[1]:
        raise CluieError(f"{file} has no box of open water")
    return {file.name: {"grain": max(map(statistics.median, grains.values())), **water_look(kept)}}


def _buoys(file: Path) -> dict[str, list[tuple[str, tuple[float, ...]]]]:
    form = f"[{' or '.join(sight.HUES)}, left, top, right, bottom], at least 3 pixels a side"
    labels = {}
    for name, entry in read_entries(file, f"a list of {form}").items():
        expect(isinstance(entry, list) and all(isinstance(each, list) for each in entry), name, entry, form)
        labels[name] = [(each[0], schema.build(tuple[float, ...], each[1:], f"{file}: {name}")) for each in entry]
        for colour, box in labels[name]:
            fits = colour in list(sight.HUES) and len(box) == 4 and min(box[2] - box[0], box[3] - box[1]) >= 3
            expect(fits, f"{file}: a buoy of {name}", [colour, *box], form)
    return labels


def score_buoys(folder: Path, enhance: Method) -> Scores:
    gains, right = [], defaultdict[str, list[bool]](list)
    for name, buoys in _buoys(folder / BUOYS).items():
        raw = read_image(folder / name)
        before, after = sight.lab_of(raw), sight.lab_of(enhance(raw))
        for colour, box in buoys:
            raw_distance = np.linalg.norm(np.subtract(*sight.buoy_colours(before, box)))
            middle, water = sight.buoy_colours(after, box)
            right[colour].append(sight.has_hue(middle, colour))
            if sight.FAINTEST <= raw_distance <= sight.PLAINEST:
                gains.append(float(np.linalg.norm(middle - water) / raw_distance))
    scores = {"buoy_gain": statistics.median(gains)} if gains else {}
    if right:
        scores["buoy_hue"] = statistics.fmean(map(statistics.fmean, right.values()))
    return {folder.resolve().name: scores}
