"""Tables for the terminal, and the same figures as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path

from cluie_ros.base import atomic


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """Columns after the first `text_columns` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, ["-" * width for width in widths], *rows):
        cells = (
            cell.ljust(w) if n < text_columns else cell.rjust(w)
            for n, (cell, w) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells).rstrip())


def write_json(path: Path, data: object) -> None:
    atomic.write_bytes(path, json.dumps(data, indent=1, allow_nan=False).encode() + b"\n")
