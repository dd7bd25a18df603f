"""The charts that are known, and a user's own from a CSV file."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cluie_ros.base import spreadsheets
from cluie_ros.base.arrays import Array
from cluie_ros.base.colour_space import from_lab
from cluie_ros.base.errors import CluieError

GREY = "grey"  # a slate, a card or a row of greys, whose values needn't be known
LEAST_PATCHES, MOST_PATCHES, MAX_BYTES = 12, 1000, 1 << 20
NEUTRAL = 0.05  # the most by which a grey patch's channels differ


@dataclass(frozen=True, eq=False)
class Chart:
    name: str
    cells: Array  # (patches, 2): the row and column of each, from 0
    true: Array  # (patches, 3), sRGB in 0..1

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.cells.max(axis=0) + 1
        return int(rows), int(columns)

    @functools.cached_property
    def places(self) -> Array:
        """Of each patch's centre, as shares of the chart's width and height."""
        places: Array = ((self.cells + 0.5) / self.shape)[:, ::-1]
        return places

    @property
    def neutral(self) -> Array:
        neutral: Array = np.ptp(self.true, axis=1) < NEUTRAL
        return neutral

    def label(self, patch: int) -> str:
        """A letter for its row and a number for its column, from the first patch."""
        row, column = self.cells[patch]
        return f"{chr(ord('A') + row % 26)}{column + 1}"


def _four_by_six(name: str, lab: str) -> Chart:
    return Chart(name, np.indices((4, 6)).reshape(2, -1).T, from_lab(np.array(lab.split(), float).reshape(24, 3)))


# X-Rite, "New color specifications for ColorChecker SG and Classic Charts": made since November 2014. Lab, D50.
COLORCHECKER = _four_by_six(
    "colorchecker",
    """
    37.54 14.37 14.92    64.66 19.27 17.5    49.32 -3.82 -22.54    43.46 -12.74 22.72    54.94 9.61 -24.79
    70.48 -32.26 -0.37   62.73 35.83 56.5    39.43 10.75 -45.17    50.57 48.64 16.67     30.1 22.54 -20.87
    71.77 -24.13 58.19   71.51 18.24 67.37   28.37 15.42 -49.8     54.38 -39.72 32.27    42.43 51.05 28.62
    81.8 2.67 80.41      50.63 51.28 -14.12  49.57 -29.71 -28.32   95.19 -1.03 2.93      81.29 -0.57 0.44
    66.89 -0.75 -0.06    50.76 -0.13 0.14    35.63 -0.46 -0.48     20.64 0.07 -0.46
    """,
)
# Datacolor, "SpyderCheckr Color Data": columns E to H, which are the SpyderCheckr 24's. Lab, D50.
SPYDERCHECKR = _four_by_six(
    "spydercheckr24",
    """
    96.04 2.16 2.6       80.44 1.17 2.05     65.52 0.69 1.86       49.62 0.58 1.56       33.55 0.35 1.4
    16.91 1.43 -0.81     47.12 -32.5 -28.75  50.49 53.45 -13.55    83.61 3.36 87.02      41.05 60.75 31.17
    54.14 -40.8 34.75    24.75 13.78 -49.48  60.94 38.21 61.31     37.8 7.3 -43.04       49.81 48.5 15.76
    28.88 19.36 -24.48   72.45 -23.6 60.47   71.65 23.74 72.28     70.19 -31.9 1.98      54.38 8.84 -25.71
    42.03 -15.8 22.93    48.82 -5.11 -23.08  65.1 18.14 18.68      36.13 14.15 15.78
    """,
)
CHARTS = {chart.name: chart for chart in (COLORCHECKER, SPYDERCHECKR)}
NAMES = f"{', '.join(CHARTS)}, {GREY}, or a CSV file"
_COLOUR_COLUMNS = ("l", "a", "b"), ("red", "green", "blue"), ("r", "g", "b")


def open_chart(name: str) -> Chart:
    if chart := CHARTS.get(name.lower()):
        return chart
    if not (path := Path(name).expanduser()).is_file():
        raise CluieError(f"--chart is '{name}'; expected {NAMES}")
    with spreadsheets.reading(path, MAX_BYTES) as (headings, rows):
        names = [heading.lower().rstrip("*") for heading in headings]
        colour = next((each for each in _COLOUR_COLUMNS if {"row", "column", *each} <= set(names)), None)
        if not colour:
            raise CluieError(f"{path} needs the columns row and column, and either L, a, b or red, green, blue")
        table = []
        for row in (row for row in rows if any(row)):
            try:
                table.append([spreadsheets.number(row[names.index(each)]) for each in ("row", "column", *colour)])
            except (ValueError, IndexError) as error:
                raise CluieError(f"{path} has a row that isn't five numbers: {', '.join(row)[:80]}") from error
    return _from_table(path, np.array(table).reshape(-1, 5), colour[0] == "l")


def _from_table(path: Path, table: Array, is_lab: bool) -> Chart:
    cells, colours = table[:, :2], table[:, 2:]
    if not LEAST_PATCHES <= len(table) <= MOST_PATCHES:
        raise CluieError(f"{path} has {len(table)} patches; expected {LEAST_PATCHES} to {MOST_PATCHES}")
    are_cells = np.isin(cells, np.arange(MOST_PATCHES)).all() and len(np.unique(cells, axis=0)) == len(cells)
    if not are_cells:
        raise CluieError(f"{path} must give each patch a row and a column of its own, as whole numbers")
    if not (np.abs(colours) <= 255).all() or (not is_lab and (colours.min() < 0 or colours.max() <= 1)):
        raise CluieError(f"{path} has colours that are neither Lab nor sRGB from 0 to 255")
    return Chart(path.name, (cells - cells.min(axis=0)).astype(int), from_lab(colours) if is_lab else colours / 255)
