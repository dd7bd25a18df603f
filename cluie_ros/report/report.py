"""Writes report.json and the self-contained report.html."""

import bisect
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from cluie_ros.base import atomic
from cluie_ros.report import uncertainty
from cluie_ros.report.verdict import MEASURES

FILES = "report.json", "report.html"
PLOT_WIDTH, PLOT_HEIGHT = 400, 130


def _plot(
    series: dict[str, dict[str, list[float | None]]], measure: str, dropouts: Sequence[Sequence[float]]
) -> dict[str, Any] | None:
    """The axes' ends, and each method's lines in the plot's own coordinates. A line stops at a dropout."""
    lines = {
        method: [
            (t, v) for t, v in zip(points["time"], points[measure], strict=True) if t is not None and v is not None
        ]
        for method, points in series.items()
        if measure in points
    }
    if min(map(len, lines.values()), default=0) < 2:
        return None
    times, values = zip(*(point for line in lines.values() for point in line), strict=True)
    start, end, low, high = min(times), max(times), min(values), max(values)

    def place(time: float, value: float) -> str:
        x, y = (time - start) / (end - start or 1), (high - value) / (high - low or 1)
        return f"{x * PLOT_WIDTH:.1f},{y * PLOT_HEIGHT:.1f}"

    # Each point's place among the dropouts' edges: odd within one, where only a mean of both sides can lie.
    edges, drawn = [edge for first, last in dropouts for edge in (first + 1e-3, last - 1e-3)], []
    for method, line in lines.items():
        for stretch, points in itertools.groupby(line, lambda point: bisect.bisect(edges, point[0])):
            if stretch % 2 == 0:
                places = [place(*point) for point in points]
                drawn.append((method, " ".join(places if len(places) > 1 else places * 2)))
    return {"start": start, "end": end, "low": low, "high": high, "lines": drawn}


def write_report(report: dict[str, Any], folder: Path, replace: bool = True) -> None:
    """Both files are written in full before either takes its name."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    names = {"raw": "raw", "baseline": "baseline", "cluie": report["name"].removeprefix("the ")}
    rules = {"seconds": uncertainty.SHORTEST, "stills": uncertainty.FEWEST_STILLS}
    page = pages.get_template("report.html.jinja").render(
        report=report, measures=MEASURES, names=names, plot=_plot, width=PLOT_WIDTH, height=PLOT_HEIGHT, rules=rules
    )
    topics = {name: {k: v for k, v in camera.items() if k != "snapshots"} for name, camera in report["topics"].items()}
    with atomic.staged(folder / FILES[0], replace) as data, atomic.staged(folder / FILES[1], replace) as html:
        html.write_text(page, "utf-8", errors="replace")
        data.write_text(json.dumps(report | {"topics": topics}, indent=1, allow_nan=False) + "\n")
