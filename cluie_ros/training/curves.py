"""The plot of a run's loss and validation scores."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from cluie_ros.base import atomic


def plot_curves(history: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    loss, scores = figure.subplots(1, 2)
    loss.plot([entry["step"] for entry in history], [entry["loss"] for entry in history], marker=".")
    loss.set(title="Training loss", xlabel="step")
    for size in sorted({entry["size"] for entry in history}):
        entries = [entry for entry in history if entry["size"] == size]
        for name in entries[0]["psnr"]:
            label = f"{name} at {size}x{size}".replace("$", r"\$")
            scores.plot([e["step"] for e in entries], [e["psnr"][name] for e in entries], marker=".", label=label)
    scores.set(title="Validation PSNR (dB)", xlabel="step")
    scores.legend()
    with atomic.staged(path) as draft:
        figure.savefig(draft)
