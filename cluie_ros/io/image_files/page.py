"""One image of a file, with all that goes with it."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.colour_space import ColourSpace


@dataclass(frozen=True)
class Page:
    samples: Array  # upright, (H, W, 1 or 3): grey or RGB, in uint8, uint16 or floats
    alpha: Array | None = None  # (H, W), of the same type
    orientation: int = 1  # EXIF's, of the stored image
    exif: bytes = b""
    xmp: bytes = b""
    profile: bytes = b""
    unread: str = ""  # what else the file held
    peak: int = 0  # white, where that is less than the samples' type can hold
    declared_bits: int = 0  # that 16-bit samples fill, where the file says
    space: ColourSpace | None = None  # where the file declares one that is far from sRGB
    dpi: tuple[float, float] | None = None
    blocks: tuple[bytes, ...] = ()  # JPEG's segments or PNG's chunks, for a file of the same format
    inventory: tuple[str, ...] = ()
    tile: tuple[int, int] | None = None  # a TIFF's height and width of one
    # A GeoTIFF's: its mask, true where there is an image; the value that stands for none; its overviews' shapes.
    valid: Array | None = None
    no_data: float | None = None
    overviews: tuple[tuple[int, int], ...] = ()

    @property
    def is_foreign(self) -> bool:
        """Whether it has to be converted to be worked on."""
        return self.space is not None or self.samples.dtype.kind == "f"

    @property
    def empty(self) -> Array | None:
        """True where the file says that there is no image, if it says so anywhere."""
        if all(mark is None for mark in (self.valid, self.no_data, self.alpha)) and self.samples.dtype.kind != "f":
            return None
        empty = np.zeros(self.samples.shape[:2], bool) if self.valid is None else ~self.valid
        if self.no_data is not None:
            empty |= (self.samples == self.no_data).all(axis=2)
        if self.alpha is not None:
            empty |= self.alpha == 0
        if self.samples.dtype.kind == "f":
            empty |= ~np.isfinite(self.samples).all(axis=2)
        return empty if empty.any() else None

    def showing(self, samples: Array, peak: int) -> "Page":
        """With new samples, of which none has come to mean that there is no image."""
        if self.no_data is not None:
            beside = self.no_data + (1 if self.no_data < peak else -1)
            samples = np.where((samples == self.no_data) & (self.samples != self.no_data), beside, samples)
        return dataclasses.replace(self, samples=samples.astype(self.samples.dtype, copy=False), peak=peak)


# By orientation: whether the stored image is transposed, and then how its rows and columns run.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


def upright(stored: Array, orientation: int) -> Array:
    transposed, rows, columns = _TURNS.get(orientation, (0, 1, 1))
    return np.ascontiguousarray((stored.swapaxes(0, 1) if transposed else stored)[::rows, ::columns])


def as_stored(samples: Array, orientation: int) -> Array:
    return upright(samples, {6: 8, 8: 6}.get(orientation, orientation))


def split_alpha(samples: Array) -> tuple[Array, Array | None]:
    """From grey or RGB, with or without alpha."""
    alpha = samples[..., -1] if samples.shape[2] in (2, 4) else None
    return np.ascontiguousarray(samples[..., : 3 if samples.shape[2] > 2 else 1]), alpha
