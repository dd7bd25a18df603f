"""Reads and writes CSV, as programs and spreadsheets save it."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cluie_ros.base.errors import CluieError

MAX_TITLE_ROWS = 100
_NEGATIVE = re.compile(r"\s*(?:\N{MINUS SIGN}(.+)|\((.+)\)|(.+)-)\s*")


def _is_heading(line: str) -> bool:
    """A title, or Excel's `sep=;`, fills one cell alone."""
    return "\0" in line or sum(bool(cell.strip()) for cell in re.split("[,;\t]", line)) > 1


@contextlib.contextmanager
def reading(path: Path, limit: int) -> Iterator[tuple[list[str], Iterator[list[str]]]]:
    """The columns' names, and the rows. `limit` is in bytes."""
    try:
        if path.stat().st_size > limit:
            raise CluieError(f"{path} is past the limit of {limit >> 20} MiB")
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            heading = next(filter(_is_heading, itertools.islice(file, MAX_TITLE_ROWS)), "")
            if "\0" in heading:
                raise CluieError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
            separator = max(",;\t", key=heading.count)
            names = next(csv.reader([heading], delimiter=separator, skipinitialspace=True), [])
            lines = (line.replace("\0", "") for line in file)  # as a power cut leaves them
            yield [name.strip() for name in names], csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except OSError as error:
        raise CluieError(f"can't read {path}: {error.strerror}") from error
    except csv.Error as error:
        raise CluieError(f"can't read {path} as CSV: {error}") from error


def number(cell: str) -> float:
    """With a decimal point or a decimal comma, and any of a spreadsheet's minus signs. Raises ValueError."""
    if negative := _NEGATIVE.fullmatch(cell):
        cell = "-" + "".join(negative.groups(""))
    return float(cell.replace(",", "."))


def text(value: str) -> str:
    """A cell that no spreadsheet takes for a formula."""
    return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r")) else value


def encoded(rows: Iterable[Sequence[object]]) -> bytes:
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    return file.getvalue().encode(errors="surrogateescape")
