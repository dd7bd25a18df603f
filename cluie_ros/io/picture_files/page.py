"""One picture of a file, with all that goes with it."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from cluie_ros.base.arrays import Array


@dataclass(frozen=True)
class Page:
    samples: Array  # upright, (H, W, 1 or 3): grey or RGB, in uint8 or uint16
    alpha: Array | None = None  # (H, W), of the same type
    orientation: int = 1  # EXIF's, of the stored picture
    exif: bytes = b""
    xmp: bytes = b""
    profile: bytes = b""
    unread: str = ""  # what else the file held
    peak: int = 0  # white, where that is less than the samples' type can hold
    declared_bits: int = 0  # that 16-bit samples fill, where the file says
    gamma: float | None = None  # to linear light, where the file declares a curve that is far from sRGB's
    dpi: tuple[float, float] | None = None
    blocks: tuple[bytes, ...] = ()  # JPEG's segments or PNG's chunks, for a file of the same format
    inventory: tuple[str, ...] = ()
    # A GeoTIFF's: its mask, true where there is a picture; the value that stands for none; its overviews' shapes.
    valid: Array | None = None
    no_data: int | None = None
    overviews: tuple[tuple[int, int], ...] = ()

    @property
    def empty(self) -> Array | None:
        """True where the file says that there is no picture, if it says so anywhere."""
        empty = np.zeros(self.samples.shape[:2], bool) if self.valid is None else ~self.valid
        if self.no_data is not None:
            empty |= (self.samples == self.no_data).all(axis=2)
        return empty if empty.any() else None

    def showing(self, samples: Array, peak: int) -> "Page":
        """With new samples, of which none has come to mean that there is no picture."""
        if self.no_data is not None:
            beside = self.no_data + (1 if self.no_data < peak else -1)
            samples = np.where((samples == self.no_data) & (self.samples != self.no_data), beside, samples)
        return dataclasses.replace(self, samples=samples.astype(self.samples.dtype, copy=False), peak=peak)
