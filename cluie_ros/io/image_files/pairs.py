"""Finds images and their references in folders laid out as the public data sets are."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.images import list_images, read_image

LAYOUTS = (  # (inputs, references), in any letter case
    ("input", "reference"),
    ("raw-890", "reference-890"),  # UIEB
    ("input", "gt"),  # LSUI
    ("traina", "trainb"),  # EUVP, training
    ("inp", "gtr"),  # EUVP, test
    ("raw", "reference"),
    ("input", "target"),
)
NAMED_PROBLEMS = 20
ASPECT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Pair:
    raw: Path
    reference: Path

    def read(self) -> tuple[Pixels, Pixels]:
        """At the smaller one's size, since a graded copy is often exported smaller."""
        raw, reference = read_image(self.raw), read_image(self.reference)
        raw_aspect, reference_aspect = (image.shape[1] / image.shape[0] for image in (raw, reference))
        if not math.isclose(raw_aspect, reference_aspect, rel_tol=ASPECT_TOLERANCE):
            sizes = [f"{image.shape[1]}x{image.shape[0]}" for image in (raw, reference)]
            raise FrameError(
                f"{self.raw} is {sizes[0]}, but {self.reference} is {sizes[1]}, so one is cropped or turned"
            )
        height, width = min(raw.shape[:2], reference.shape[:2])
        return resize_area(raw, width, height), resize_area(reference, width, height)


def subfolders(folder: Path) -> dict[str, Path]:
    """By lower-case name."""
    return {path.name.lower(): path for path in sorted(folder.iterdir()) if path.is_dir() and path.name[0] != "."}


def pair_folders(folder: Path) -> tuple[Path, Path] | None:
    children = subfolders(folder)
    return next(((children[a], children[b]) for a, b in LAYOUTS if a in children and b in children), None)


def match(inputs: Path, references: Path, problems: list[str]) -> list[Pair]:
    """Pairs files of the same name, whatever their suffix; the rest are added to `problems`."""
    sides: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, folder in enumerate((inputs, references)):
        for path in list_images(folder):
            sides[path.stem][side].append(path)
    pairs = []
    for raws, matches in sides.values():
        if len(raws) == len(matches) == 1:
            pairs.append(Pair(raws[0], matches[0]))
        elif raws and matches:
            problems.append(f"{', '.join(map(str, raws + matches))} share one name")
        else:
            problems.append(f"{(raws or matches)[0]} has no match in {references if raws else inputs}")
    return pairs


def describe(problems: list[str], remedy: str) -> CluieError:
    lines = problems[:NAMED_PROBLEMS]
    if len(problems) > len(lines):
        lines.append(f"and {len(problems) - len(lines)} more")
    return CluieError("\n  ".join([f"{len(problems)} of the pairs can't be used; {remedy}:", *lines]))
