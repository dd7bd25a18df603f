"""Colour error on photographs of a real 24-patch chart, whose patches a `patches.json` locates."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cluie_ros.base import schema
from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.schema import expect
from cluie_ros.metrics.chart import PATCHES, colour_errors, to_lab

LABELS = "patches.json"
MAX_BYTES = 4 << 20
COLOURED, WHITE, BLACK = slice(18), 18, 23  # places in the chart's own order


@dataclass(frozen=True)
class ChartLabel:
    """One image's entry in `patches.json`, in pixels."""

    centres_xy: tuple[tuple[float, ...], ...]
    half_size: int

    def __post_init__(self) -> None:
        expect(len(self.centres_xy) == 24, "the number of centres_xy", len(self.centres_xy), "24")
        for centre in self.centres_xy:
            expect(len(centre) == 2, "a centre", list(centre), "[x, y]")
        expect(self.half_size > 0, "half_size", self.half_size, "1 or more")

    def colours(self, rgb: Pixels) -> Array:
        """(24, 3): the median of each patch's square."""
        height, width = rgb.shape[:2]
        half, medians = self.half_size, []
        for x, y in np.rint(self.centres_xy).astype(int):
            inside = half <= x <= width - half and half <= y <= height - half
            expect(inside, "a centre", [int(x), int(y)], f"one whose square lies inside the {width}x{height} image")
            medians.append(np.median(rgb[y - half : y + half, x - half : x + half], axis=(0, 1)))
        return np.array(medians)


def read_entries(file: Path, form: str) -> dict[str, Any]:
    """A JSON object with an entry of that form for each image."""
    if file.stat().st_size > MAX_BYTES:
        raise CluieError(f"{file} is past the limit of {MAX_BYTES >> 20} MiB")
    try:
        entries = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CluieError(f"{file} is not valid JSON: {error}") from error
    if not (isinstance(entries, dict) and entries):
        raise CluieError(f"{file} names no image; expected an object with {form} for each file name")
    return entries


def read_labels(folder: Path) -> dict[Path, ChartLabel]:
    file = folder / LABELS
    entries = read_entries(file, "centres_xy and half_size")
    return {folder / name: schema.build(ChartLabel, entry, f"{file}: {name}") for name, entry in entries.items()}


def chart_scores(colours: Array) -> dict[str, float]:
    """Of one chart's (24, 3) patches. docs/scores.md defines each measure."""
    true = PATCHES.reshape(24, 3)
    lab, true_lab = to_lab(colours), to_lab(true)
    return {
        "error": float(colour_errors(colours, true).mean()),
        "contrast": float(lab[WHITE, 0] - lab[BLACK, 0]),
        "chroma": float(lab[COLOURED, 1:].std(axis=0).sum() / true_lab[COLOURED, 1:].std(axis=0).sum()),
    }
