"""A correction: a (cells, cells, 3, 4) grid of affine maps from (r, g, b, 1) to RGB, on colours in 0..1."""

import numpy as np

from cluie_ros.arrays import LUMA, Floats, Picture
from cluie_ros.frame import Frame
from cluie_ros.native.library import call

Correction = Floats

IDENTITY: Correction = np.eye(3, 4, dtype=np.float32)[None, None]
MAX_CELLS, MIN_CELL_SIDE = 32, 4
# Variances, in 0..1 colours, below which a fit trusts its prior more than its pixels.
GLOBAL_RIDGE, LOCAL_RIDGE = 1e-4, 3e-4
LEVELS_SIZE = 128


def _dense_rows(pixels: Picture) -> Picture:
    return pixels if pixels.strides[1:] == (3, 1) and abs(pixels.strides[0]) < 2**31 else np.ascontiguousarray(pixels)


def shrink(frame: Frame, side: int) -> Picture:
    """The frame as an RGB square, by area."""
    pixels, small = _dense_rows(frame.pixels), np.empty((side, side, 3), np.uint8)
    call("cluie_shrink", pixels, *pixels.shape[:2], pixels.strides[0], side, side, small)
    return Frame(small, frame.order).rgb()


def fit(small: Picture, enhanced: Floats, local: bool = True) -> Correction:
    """The correction that takes the square `small` closest to `enhanced`; one map for all of it unless `local`."""
    if small.shape != enhanced.shape or small.shape != (len(small), len(small), 3):
        raise ValueError(f"fit got shapes {small.shape} and {enhanced.shape}; expected two equal RGB squares")
    cells = max(1, min(MAX_CELLS, len(small) // MIN_CELL_SIDE)) if local else 1
    correction = np.empty((cells, cells, 3, 4), np.float32)
    inputs = np.ascontiguousarray(small, np.uint8), np.ascontiguousarray(enhanced, np.float32)
    call("cluie_fit", *inputs, len(small), cells, GLOBAL_RIDGE, LOCAL_RIDGE, correction)
    return correction


def levels_correction(small: Picture) -> Correction:
    """The stretch that the network starts from, as one map. It needs no weights."""
    reading = np.empty(7, np.float32)
    call("cluie_meter", np.ascontiguousarray(small, np.uint8), *small.shape[:2], reading)
    low, gain, fade = reading[:3], 1 / reading[3:6], float(reading[6])
    return blend(IDENTITY, np.column_stack([np.diag(gain), -low * gain]).astype(np.float32)[None, None], fade)


def blend(start: Correction, end: Correction, share: float) -> Correction:
    """A single map broadcasts against a grid. The ends are met exactly."""
    if share <= 0 or share >= 1:
        return start if share <= 0 else end
    mixed: Correction = start + np.float32(share) * (end - start)
    return mixed


def apply(frame: Frame, correction: Correction, out: Picture | None = None) -> Picture:
    """The corrected frame, in its own channel order. `out` must be dense, and apart from the frame."""
    pixels = _dense_rows(frame.pixels)
    if out is None:
        out = np.empty(pixels.shape, np.uint8)
    elif out.shape != pixels.shape or out.dtype != np.uint8 or not out.flags.c_contiguous:
        raise ValueError(f"`out` is {out.dtype} {out.shape}; expected dense uint8 {pixels.shape}")
    if correction is IDENTITY:
        np.copyto(out, pixels)
        return out
    if frame.mono:
        correction = np.einsum("c,yxci->yxi", LUMA, correction)[:, :, None].repeat(3, axis=2)
    if frame.order == "bgr":
        correction = correction[:, :, ::-1][..., [2, 1, 0, 3]]
    maps = np.ascontiguousarray(correction, np.float32)
    call("cluie_apply", pixels, *pixels.shape[:2], pixels.strides[0], maps, len(maps), out)
    return out
