"""Progress bars, which are for a terminal alone."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(
    items: Iterable[T], title: str | None = None, total: int | None = None, unit: str = "frame"
) -> Iterable[T]:
    return tqdm(items, title, total, leave=False, unit=unit, disable=None)
