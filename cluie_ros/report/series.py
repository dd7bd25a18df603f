"""Keeps a fixed amount of memory about a recording of any length."""

import base64
import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.io.messages.compressed import encode_jpeg

MAX_POINTS = 400
SHOWN = 3  # images of each kind


class _Bin:
    def __init__(self) -> None:
        self.sums: dict[str, float] = defaultdict(float)
        self.counts: Counter[str] = Counter()

    def add(self, sums: Mapping[str, float], counts: Mapping[str, int] | None = None) -> "_Bin":
        for name, value in sums.items():
            self.sums[name] += value
            self.counts[name] += counts[name] if counts else 1
        return self

    def mean(self, name: str) -> float | None:
        return self.sums[name] / self.counts[name] if self.counts[name] else None


class Series:
    """Named values over time. Neighbouring points are merged whenever there are too many."""

    def __init__(self) -> None:
        self._all = _Bin()
        self._bins: list[_Bin] = []
        self._width = 1  # frames a bin

    def add(self, time: float, values: Mapping[str, float]) -> None:
        if not self._bins or self._bins[-1].counts["time"] == self._width:
            if len(self._bins) == MAX_POINTS:
                self._bins = [a.add(b.sums, b.counts) for a, b in zip(self._bins[::2], self._bins[1::2], strict=True)]
                self._width *= 2
            self._bins.append(_Bin())
        self._bins[-1].add({"time": time, **values})
        self._all.add(values)

    def keep_one(self, name: str, variant: str | None) -> None:
        """Of the values that are called NAME VARIANT, one is kept as NAME."""
        for table in (table for each in (self._all, *self._bins) for table in (each.sums, each.counts)):
            for key in [key for key in table if key.startswith(f"{name} ")]:
                value: Any = table.pop(key)
                if key == f"{name} {variant}":
                    table[name] = value

    def means(self) -> dict[str, float]:
        return {name: self._all.sums[name] / count for name, count in self._all.counts.items()}

    def counts(self) -> dict[str, int]:
        """The frames that each mean rests on."""
        return dict(self._all.counts)

    def bins(self, name: str) -> tuple[Array, Array]:
        """The sum and the count of each point."""
        return np.array([each.sums.get(name, 0.0) for each in self._bins]), np.array(
            [each.counts[name] for each in self._bins]
        )

    def points(self) -> dict[str, list[float | None]]:
        means = {name: [each.mean(name) for each in self._bins] for name in ("time", *self._all.counts)}
        return {
            name: [None if value is None else round(value, 4) for value in values] for name, values in means.items()
        }


def snapshot(
    time: float, raw: Pixels, enhanced: Pixels, caption: str = "", baseline: Pixels | None = None, name: str = ""
) -> dict[str, Any]:
    images = {"raw": raw, "enhanced": enhanced} | ({} if baseline is None else {"baseline": baseline})
    encoded = {name: base64.b64encode(encode_jpeg(each, "rgb", 82)).decode() for name, each in images.items()}
    return {"time": time, "caption": caption, "name": name, **encoded}


class Spread:
    """Snapshots spread evenly over however many frames come."""

    def __init__(self) -> None:
        self._kept: list[dict[str, Any]] = []
        self._seen, self._every = 0, 1

    def offer(self, take: Callable[[], dict[str, Any]]) -> None:
        if self._seen % self._every == 0:
            self._kept.append(take())
            if len(self._kept) > 4 * SHOWN:
                self._kept, self._every = self._kept[::2], 2 * self._every
        self._seen += 1

    def chosen(self) -> list[dict[str, Any]]:
        count = len(self._kept)
        return [self._kept[index] for index in sorted({(2 * n + 1) * count // (2 * SHOWN) for n in range(SHOWN)})]


class Worst:
    """The snapshots with the highest badness, at most one from any second."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[float, dict[str, Any]]] = {}

    def offer(self, time: float, badness: float, take: Callable[[], dict[str, Any]]) -> None:
        full = len(self._kept) == SHOWN
        rival = self._kept.get(int(time)) or (min(self._kept.values(), key=lambda kept: kept[0]) if full else None)
        if rival is None or badness > rival[0]:
            self._kept[int(time)] = badness, take()
            self._kept = dict(heapq.nlargest(SHOWN, self._kept.items(), key=lambda item: item[1][0]))

    def chosen(self) -> list[dict[str, Any]]:
        return [image for _, image in self._kept.values()]
