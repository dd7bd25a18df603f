"""The controls that act on a stream's frames."""

from dataclasses import dataclass

STILLS_INTERVAL_S = 0.4  # between frames, from which a camera takes stills and not video


@dataclass(frozen=True)
class Controls:
    enabled: bool = True
    strength: float = 1.0
    smoothing: float = 0.3  # time constant, in seconds
    hold: bool = False
    max_age: float = 2.0  # seconds; an older correction gives way to auto-levels
    contrast: float | None = None  # 0.5, or 0 where one transform is promised
    snow: float = 0.0
    denoise: float = 0.0
