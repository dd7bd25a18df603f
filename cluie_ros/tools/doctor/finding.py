"""What a check is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class Setup:
    """What the user means to run."""

    backend: str
    weights: Path | None
    size: int
    topic: str | None
    seconds: float  # to listen to the camera


class Finding(NamedTuple):
    level: Literal["ok", "note", "warning", "FAILED"]
    text: str  # a warning or a failure ends in its fix
