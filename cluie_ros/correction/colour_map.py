"""One fixed transform: a matrix, with tone curves before it or with a survey's model of the light."""

import dataclasses
import functools
from dataclasses import dataclass

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.frame import AnyFrame, Frame, masked
from cluie_ros.correction.fitting import Correction, apply_matrix
from cluie_ros.correction.light_field import LightField, Range

_STEPS = 4096  # to one. With terms this coarse the kernels' sums are exact, in whatever order the channels come

Curves = Array  # (3, knots): each channel's values at even steps from 0 to 1


def rounded(terms: Array) -> Array:
    """As they will be applied once they are saved and loaded."""
    coarse: Array = (np.rint(terms * _STEPS) / _STEPS).astype(np.float32)
    return coarse


def through_curves(curves: Curves, colours: Array) -> Array:
    """(..., 3) colours in 0..1."""
    knots = np.linspace(0, 1, curves.shape[1])
    return np.stack([np.interp(colours[..., channel], knots, curves[channel]) for channel in range(3)], axis=-1)


def toned(frame: AnyFrame, curves: Curves | None) -> AnyFrame:
    """A frame of the same kind. What its mask hides stays as it is."""
    if curves is None:
        return frame
    peak = 255 if isinstance(frame, Frame) else 65535
    table = np.rint(peak * through_curves(curves, np.linspace(0, 1, peak + 1)[:, None].repeat(3, axis=1)))
    if isinstance(frame, Frame):
        pixels = cv2.LUT(frame.pixels, table[None, :, :: 1 if frame.order == "rgb" else -1].astype(np.uint8))
        return dataclasses.replace(frame, pixels=_but_for_hidden(frame, frame.pixels, pixels))
    tables = table.T.astype(np.uint16)

    def change(rgb: Array) -> Array:
        return _but_for_hidden(frame, rgb, cv2.merge([tables[n].take(rgb[..., n]) for n in range(3)]))

    return masked(frame.recoloured(change, frame.matrix), frame.mask)


def _but_for_hidden(frame: AnyFrame, before: Array, after: Array) -> Array:
    if frame.mask:
        np.copyto(after, before, where=frame.mask.hidden(frame.shape)[..., None])
    return after


@dataclass(frozen=True, eq=False)
class ColourMap:
    matrix: Correction  # of one cell
    curves: Curves | None = None
    light: LightField | None = None
    bit_depth: int = 0  # that the 16-bit samples filled from which it was made, where their files didn't say
    terms: str = ""  # of the weights that made it

    @property
    def needs_range(self) -> bool:
        return self.light is not None and len(self.light.ranges) > 1

    def correction(self, distance: Range = None) -> Correction:
        """For a frame that has been through the curves."""
        return self.matrix if self.light is None else self.light.between(self._grids, distance)

    def curves_at(self, strength: float) -> Curves | None:
        """None where they would change nothing."""
        if self.curves is None or not strength:
            return None
        straight = np.linspace(0, 1, self.curves.shape[1])
        return self.curves if strength >= 1 else straight + strength * (self.curves - straight)

    @functools.cached_property
    def _grids(self) -> Array:
        assert self.light
        return self.light.grids(self.matrix)

    def of_colours(self, colours: Array) -> Array:
        """(..., 3) in 0..1, where the light is even. They aren't clipped."""
        return apply_matrix(self.matrix, colours if self.curves is None else through_curves(self.curves, colours))

    def as_saved(self) -> "ColourMap":
        curves = None if self.curves is None else rounded(self.curves)
        return dataclasses.replace(self, matrix=rounded(self.matrix), curves=curves)

    def tobytes(self) -> bytes:
        light = (self.light.ranges, self.light.gains, self.light.backscatter) if self.light else ()
        return b"".join(part.tobytes() for part in (self.matrix, self.curves, *light) if part is not None)
