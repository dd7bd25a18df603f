"""A correction: a (cells, cells, 3, 4) grid of affine maps from (r, g, b, 1) to RGB, on colours in 0..1."""

import math
from collections.abc import Sequence

import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Floats, Pixels, to_floats
from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.base.pixels import resize_area, swap_red_blue
from cluie_ros.base.system import available_cores
from cluie_ros.correction.fitting import Correction as Correction
from cluie_ros.correction.fitting import fit as fit
from cluie_ros.kernels.native.library import call

IDENTITY: Correction = np.eye(3, 4, dtype=np.float32)[None, None]
LEVELS_SIZE = 128
SWAPPED_TERMS = np.array([10, 9, 8, 11, 6, 5, 4, 7, 2, 1, 0, 3])  # the same map, from BGR to BGR
PIXELS_A_THREAD, MAX_THREADS = 1_000_000, 4  # 1080p takes two threads; more than four only wait for memory


def dense_rows(pixels: Array) -> Array:
    dense = pixels.strides[1:] == ((3, 1) if pixels.ndim == 3 else (pixels.itemsize,))
    return pixels if dense and abs(pixels.strides[0]) < 2**31 else np.ascontiguousarray(pixels)


def _shrink_plane(plane: Array, side: int) -> Array:
    if plane.dtype != np.uint8:
        return resize_area(resize_area(plane, side, len(plane)), side, side)
    plane, small = dense_rows(plane), np.empty((side, side), np.uint8)
    call("cluie_shrink_plane", plane, *plane.shape, plane.strides[0], side, side, small)
    return small


def shrink(frame: AnyFrame, side: int) -> Pixels:
    """The frame as an RGB square, by area, with scene in the place of whatever its mask hides."""
    if isinstance(frame, Planes):
        small = frame.pixels_of([_shrink_plane(plane, side) for plane in frame.planes], "rgb")
    else:
        pixels, small = dense_rows(frame.pixels), np.empty((side, side, 3), np.uint8)
        call("cluie_shrink", pixels, *pixels.shape[:2], pixels.strides[0], side, side, small)
        if frame.order == "bgr":
            small = swap_red_blue(small)
    if frame.mask:
        frame.mask.fill(small, frame.shape)
    return small


def fit_one(smalls: Sequence[Pixels], enhanced: Sequence[Floats]) -> Correction:
    """One map for all of these images."""
    across = math.ceil(math.sqrt(len(smalls)))
    tiles = np.linspace(0, len(smalls) - 1, across**2).round().astype(int).reshape(across, across)
    raw, wanted = (np.vstack([np.hstack([each[n] for n in row]) for row in tiles]) for each in (smalls, enhanced))
    return fit(raw, wanted, local=False)


def flatten(correction: Correction, small: Pixels) -> Correction:
    """The one map that comes closest to a grid, on this image."""
    if len(correction) == 1:
        return correction
    return fit(small, to_floats(apply(Frame(small), correction)), local=False)


def levels_correction(small: Pixels) -> Correction:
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


def as_grey(correction: Correction) -> Correction:
    grey: Correction = np.einsum("c,yxci->yxi", LUMA, correction)[:, :, None].repeat(3, axis=2)
    return grey


def threads_for(shape: tuple[int, int]) -> int:
    return max(1, min(available_cores(), MAX_THREADS, math.prod(shape) // PIXELS_A_THREAD))


def canvas_for(frame: Frame, out: Array | None) -> Array:
    """`out`, if it is given: dense, apart from the frame, and with three channels or none."""
    if out is None:
        return np.empty((*frame.shape, 3), np.uint8)
    if out.shape not in (frame.shape, (*frame.shape, 3)) or out.dtype != np.uint8 or not out.flags.c_contiguous:
        raise ValueError(f"`out` is {out.dtype} {out.shape}; expected dense uint8 {frame.pixels.shape}")
    return out


def apply(frame: Frame, correction: Correction, out: Pixels | None = None) -> Pixels:
    """The corrected frame, in its own channel order; or its luma, if `out` has no channels."""
    pixels, out = dense_rows(frame.pixels), canvas_for(frame, out)
    is_grey = out.ndim == 2
    if correction is IDENTITY and not is_grey:
        np.copyto(out, pixels)
        return out
    maps = np.ascontiguousarray(as_grey(correction) if frame.mono or is_grey else correction, np.float32)
    if frame.order == "bgr":
        maps = maps.reshape(-1, 12).take(SWAPPED_TERMS, axis=1)
    kept = frame.mask.runs(frame.shape) if frame.mask else None
    luma = (LUMA if frame.order == "rgb" else LUMA[::-1].copy()) if is_grey else None
    source = pixels, *frame.shape, pixels.strides[0]
    call("cluie_apply", *source, maps, len(correction), out, kept, luma, threads_for(frame.shape))
    return out


def planes_for(frame: Planes, out: Sequence[Array] | None) -> tuple[Array, ...]:
    """`out`, if it is given: planes like the frame's, with dense rows."""
    targets = tuple(out or (np.empty(plane.shape, plane.dtype) for plane in frame.planes))
    for source, target in zip(frame.planes, targets, strict=True):
        if (target.shape, target.dtype, target.strides[1]) != (source.shape, source.dtype, source.itemsize):
            raise ValueError(f"a plane of `out` is {target.dtype} {target.shape}; expected one like the frame's")
    return targets


def fields_of(frame: Planes) -> list[slice]:
    """The fields of interlaced 4:2:0 take turns in the chroma rows too, so each is worked on alone."""
    luma_rows, chroma_rows = len(frame.planes[0]), len(frame.planes[1])
    count = 2 if frame.interlaced and luma_rows == 2 * chroma_rows and chroma_rows % 2 == 0 else 1
    return [slice(field, None, count) for field in range(count)]


def subsampling(planes: Sequence[Array]) -> tuple[int, int]:
    """The first plane's rows and columns for one sample of the others."""
    shape, down = planes[0].shape, 1 + (len(planes[1]) < len(planes[0]))
    across = max(down, 1 + (planes[1].shape[1] < shape[1]))
    if not planes[1].shape == planes[2].shape == (-(-shape[0] // down), -(-shape[1] // across)):
        raise ValueError(f"the planes are {[plane.shape for plane in planes[:3]]}; expected 4:2:0, 4:2:2 or 4:4:4")
    return down, across


def apply_planes(frame: Planes, correction: Correction, out: Sequence[Array] | None = None) -> Planes:
    """The corrected planes, in their own matrix and range."""
    sources, targets = [dense_rows(plane) for plane in frame.planes], planes_for(frame, out)
    if correction is IDENTITY:
        for source, target in zip(sources, targets, strict=True):
            np.copyto(target, source)
    else:
        maps = between(as_grey(correction) if frame.mono else correction, np.linalg.inv(frame.matrix), frame.matrix)
        for field in fields_of(frame):
            _map_planes([plane[field] for plane in (*sources, *targets)], maps, len(correction), frame)
    return Planes(targets, frame.matrix, frame.peak, frame.interlaced, frame.mono)


def between(correction: Correction, before: Array, after: Array) -> Floats:
    """(cells * cells, 12): after @ map @ before for every cell at once. Both are 4x4."""
    terms = correction.reshape(-1, 12).astype(np.float32, copy=False)
    maps: Floats = terms @ np.kron(after[:3, :3].T, before).astype(np.float32)
    maps[:, 3::4] += after[:3, 3].astype(np.float32)
    return maps


def _map_planes(planes: list[Array], maps: Floats, cells: int, frame: Planes) -> None:
    shape, (down, across) = planes[0].shape, subsampling(planes)
    layout = [*shape, across, down, planes[0].itemsize, frame.peak, cells, *(plane.strides[0] for plane in planes)]
    layout.append(threads_for(frame.shape))
    kept = (frame.mask.runs(shape, (down, across), coarse) if frame.mask else None for coarse in (False, True))
    call("cluie_apply_planes", *planes, np.array(layout, np.int32), maps, *kept)


def corrected(frame: AnyFrame, correction: Correction, out: Sequence[Array] | None = None) -> AnyFrame:
    """A frame of the same kind. `out` is the memory for its planes, or for its pixels."""
    if isinstance(frame, Planes):
        return apply_planes(frame, correction, out)
    return Frame(apply(frame, correction, out[0] if out else None), frame.order, frame.mono)
