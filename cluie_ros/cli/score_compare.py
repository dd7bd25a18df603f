"""`cluie score --compare`: paired differences, a row for each image, and a contact sheet."""

import csv
import io
import itertools
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cluie_ros.base import atomic, spreadsheets
from cluie_ros.base.arrays import Pixels
from cluie_ros.base.console.table import print_table
from cluie_ros.base.errors import CluieError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.images import write_image
from cluie_ros.io.image_files.views import labelled
from cluie_ros.metrics.scoring import FEWEST_IMAGES, Scored, paired_interval

_MOST, _TILE = 16, (256, 192)  # entries; an image's place on the sheet
SHEET_ROWS = 8  # of each set

Rows = Mapping[str, Sequence[Scored]]  # by set


def entries(given: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """The weights or the folder that each name stands for."""
    found: dict[str, str] = {}
    for text in given:
        name, named, value = text.partition("=")
        name, value = (name, value) if named and not Path(text).exists() else (Path(text).stem or text, text)
        if not (name and value) or name in (*found, *taken, "reference") or len(found) == _MOST:
            raise CluieError(
                f"--compare has '{text}'; expected up to {_MOST} of NAME=WEIGHTS_OR_FOLDER, each with a new name"
            )
        found[name] = value
    return found


def differences(rows: Rows, compared: Sequence[str]) -> list[dict[str, object]]:
    """Of each compared method from every method before it. Prints them too."""
    found: list[dict[str, object]] = []
    lines = []
    for name, scored in rows.items():
        first = scored[0].scores
        for other, method in itertools.combinations(first, 2):
            for measure in (
                [m for m in first[method] if m in ("psnr", "ssim")] or first[method] if method in compared else ()
            ):
                gains = [each.scores[method][measure] - each.scores[other][measure] for each in scored]
                mean, interval = statistics.fmean(gains), paired_interval(gains)
                found.append(
                    {
                        "set": name,
                        "method": method,
                        "less": other,
                        "measure": measure,
                        "mean": mean,
                        "interval": interval,
                    }
                )
                shown = "{:+.3f} to {:+.3f}".format(*interval) if interval else f"under {FEWEST_IMAGES} images"
                lines.append([name, f"{method} - {other}", measure.upper(), f"{mean:+.3f}", shown])
    print()
    print_table(["set", "difference", "measure", "mean", "paired 95% interval"], lines, text_columns=3)
    return found


def write_csv(path: Path, rows: Rows, sources: Mapping[str, str]) -> None:
    """A row for each image, with a column for each method's each measure."""
    columns = list(
        dict.fromkeys((m, k) for scored in rows.values() for m, scores in scored[0].scores.items() for k in scores)
    )
    file = io.StringIO()
    writer = csv.writer(file)
    titles = {
        method: f"{method} ({sources[method]})" if sources.get(method, method) != method else method
        for method, _ in columns
    }
    writer.writerow(
        ["set", "picture", *(spreadsheets.text(f"{titles[method]} {measure}") for method, measure in columns)]
    )
    for name, scored in rows.items():
        for each in scored:
            writer.writerow(
                [
                    spreadsheets.text(name),
                    spreadsheets.text(each.raw.name),
                    *(each.scores[m].get(k, "") for m, k in columns),
                ]
            )
    atomic.write_bytes(path, file.getvalue().encode(errors="backslashreplace"))


def tiles(images: Mapping[str, Pixels]) -> dict[str, Pixels]:
    return {
        name: labelled(resize_area(image, *_TILE), name.encode("ascii", "replace").decode())
        for name, image in images.items()
    }


def write_sheet(path: Path, rows: Rows, record: str) -> None:
    """Of the rows that have kept their `tiles`."""
    shown = [each.images for scored in rows.values() for each in scored if each.images]
    names, blank = max(shown, key=len), np.zeros((*_TILE[::-1], 3), np.uint8)
    sheet = np.vstack([np.hstack([each.get(name, blank) for name in names]) for each in shown])
    write_image(path, sheet, record=record)
