"""The training and validation sets: found, checked in full, and kept in memory as far as they fit."""

import hashlib
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.pairs import LAYOUTS, Pair, describe, match, pair_folders, subfolders
from cluie_ros.training.scenes import find_scenes, read_surfaces
from cluie_ros.water.surfaces import Surfaces

log = logging.getLogger(__name__)

WITHOUT_PAIRS = "With raw images alone, `cluie calibrate FOLDER --survey -o MAP` learns a map of your own dive"

CACHE_BYTES = 4 << 30
HELD_OUT_SHARE, HELD_OUT_LIMIT = 0.05, 100  # of each set, where no validation folder is given
VALIDATION_NAMES = ("val", "valid", "validation")

Sets = dict[str, list[Pair]]


@dataclass
class Data:
    train: Sets
    validation: Sets
    side: int  # images are kept as squares of this side, or larger ones if they are to be cropped
    cache: dict[Pair, tuple[Pixels, Pixels]] = field(default_factory=dict)
    crop: float = 1.0
    scenes: list[Path] = field(default_factory=list)
    surfaces: Surfaces = field(default_factory=Surfaces)

    def images(self, pair: Pair) -> tuple[Pixels, Pixels]:
        if pair in self.cache:
            return self.cache[pair]
        both = pair.read()
        side = max(self.side, min(round(self.side / self.crop), *both[0].shape[:2]))
        raw, reference = (resize_area(image, side, side) for image in both)
        if len(self.cache) * 2 * raw.nbytes < CACHE_BYTES:
            self.cache[pair] = raw, reference
        return raw, reference

    def fingerprint(self) -> str:
        """Changes when a pair is added, removed or renamed, but not when the folder moves."""
        names = [[pair.raw.name for pair in pairs] for sets in (self.train, self.validation) for pairs in sets.values()]
        if self.scenes:
            names.append([path.name for path in self.scenes])
        return hashlib.sha256(repr(names).encode()).hexdigest()


def _find(folder: Path, name: str, problems: list[str]) -> Sets:
    if found := pair_folders(folder):
        return {name or folder.resolve().name: match(*found, problems)}
    sets: Sets = {}
    for lower, child in subfolders(folder).items():
        if not lower.startswith("test") and lower != "unpaired":  # EUVP's unpaired trainA and trainB share no scene
            sets |= _find(child, f"{name}/{child.name}".lstrip("/"), problems)
    return sets


def _collect(folders: list[Path], problems: list[str]) -> Sets:
    sets: Sets = {}
    for folder in folders:
        found = _find(folder, "", problems)
        if not found:
            layouts = ", ".join(f"{a}/ with {b}/" for a, b in LAYOUTS)
            raise CluieError(f"{folder} holds no pairs; expected, at any depth, one of {layouts}. {WITHOUT_PAIRS}")
        for name, pairs in found.items():
            inside = name if len(folders) == 1 or name == folder.resolve().name else f"{folder.resolve().name}/{name}"
            sets.setdefault(inside, []).extend(pairs)
    return sets


def _hold_out(train: Sets, least: int) -> Sets:
    held: Sets = {}
    for name, pairs in train.items():
        wanted = max(1, min(least, len(pairs) // 3), round(HELD_OUT_SHARE * len(pairs)))
        count = min(HELD_OUT_LIMIT, wanted, len(pairs) - 1)
        held[name] = sorted(pairs, key=lambda pair: hashlib.sha256(os.fsencode(pair.raw.name)).digest())[:count]
        train[name] = [pair for pair in pairs if pair not in held[name]]
    return {name: pairs for name, pairs in held.items() if pairs}


def load_data(
    folders: list[Path],
    validation: list[Path],
    side: int,
    skip_bad: bool,
    threads: int,
    scenes: Sequence[Path] = (),
    crop: float = 1.0,
    held_out: int = 1,
) -> Data:
    """A folder that holds train/ and val/ is split that way; folders named test* are never read."""
    for folder in folders + validation:
        if not folder.is_dir():
            raise CluieError(f"{folder} is not a folder; give the folder that holds the pairs")
    children = [subfolders(folder) for folder in folders]
    validation = validation or [
        found[n] for found in children if "train" in found for n in VALIDATION_NAMES if n in found
    ]
    problems: list[str] = []
    training = [found.get("train", folder) for folder, found in zip(folders, children, strict=True)]
    data = Data(_collect(training, problems), _collect(validation, problems), side, crop=crop)
    data.scenes = find_scenes(list(scenes))
    data.surfaces = read_surfaces(data.scenes, problems)

    def usable(pair: Pair) -> bool:
        try:
            data.images(pair)
        except FrameError as error:
            problems.append(str(error))
            return False
        return True

    with ThreadPoolExecutor(threads) as pool:
        for sets in (data.validation, data.train):
            for name, pairs in list(sets.items()):
                checks = tqdm(pool.map(usable, pairs), f"checking {name}", len(pairs), leave=False, disable=None)
                sets[name] = [pair for good, pair in zip(checks, pairs, strict=True) if good]
                if not sets[name]:
                    del sets[name]
    if problems and not skip_bad:
        raise describe(sorted(problems), "mend them, or pass --skip-bad")
    for problem in sorted(problems):
        log.warning("skipped: %s", problem)
    data.validation = data.validation or _hold_out(data.train, held_out)
    if folders and not (data.train and data.validation):
        raise CluieError("fewer than two usable pairs were found; training needs at least one, and validation another")
    return data
