"""The detail stage: it raises faint detail that is real, and keeps noise and blocks down. See docs/detail.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array, Floats
from cluie_ros.base.frame import BT601, AnyFrame, Frame, Planes, yuv_matrix
from cluie_ros.base.mask import Shape
from cluie_ros.correction import grid
from cluie_ros.correction.grid import Correction
from cluie_ros.kernels.native.library import call

DEFAULT_CONTRAST = 0.5
FULL_HD_PIXELS, MOST_SHIFT = 1920 * 1080, 2  # a larger frame's bands are coarser, by up to so many octaves

# At the default contrast, for each band from the finest. Amplitudes are mean sizes, in 8-bit levels.
WANTED = np.array([7.0, 11, 12, 8])
MOST_GAIN = np.array([14.0, 26, 26, 22])
LOUDEST_NOISE = 4.0  # that the gain may make of the camera's
CLEAR_WATER = [2, 6]  # amplitudes of the livelier tiles, between which the water counts as ever clearer
WANTED_IN_CLEAR_WATER = 0.35  # as a share
FULL_CALM_AT = 0.25  # the contrast from which noise is kept down in full

WHITE_FALL = 0.26 ** np.arange(4)  # of white noise's energy, from band to band
ROUNDING_NOISE = 0.08
CODED = [0.02, 0.12]  # uprightness, between which ever more of the quiet tiles' detail counts as a codec's
# A seabed that is seen at a slant favours the rows too. So do the bands of smooth water, but those are fainter.
UPRIGHT_OF_STRETCHED, BANDING = 0.75, [0.15, 0.3]
BLOCK_STEP = 0.3  # the amplitude by a block's edge, however smooth the blocks are inside
CONTOURS = 0.1  # the amplitude that steps of one level leave in smooth water
LOUDEST_BLOCKS = 0.8  # quiet tiles that hold more than this hold a scene
BLOCK_MARGIN = 1.5  # by which detail must stand above a codec's blocks
# A codec's noise in each band, over that in the first: with bits to spare, and what starving it adds.
BLOCKS_FALL, BLOCKS_RISE = np.array([1, 0.6, 0.4, 0.35]), np.array([0, 0.7, 1.2, 1.3])
# Where a codec was starved, the finest bands hold the edges of its blocks even over a seabed, so less is wanted.
STARVED, WANTED_WHEN_STARVED = [0.15, 0.35], np.array([0.25, 0.45, 0.8, 1])

_TO_YUV = yuv_matrix(BT601, full_range=True) - np.outer([0, 128, 128, 0], [0, 0, 0, 1])  # U and V about zero
_BYTES = {"rgb": np.diag([255.0, 255, 255, 1]), "bgr": np.diag([255.0, 255, 255, 1])[[2, 1, 0, 3]]}

Noise = Floats  # as `Noise` in plugins/cpu/bands.h


class Detail(NamedTuple):
    contrast: float
    strength: float
    noise: Noise


def contrast_in_effect(given: float | None, is_one_transform: bool) -> float:
    """Where one transform or the network alone is promised, there is no detail stage unless it is asked for."""
    if given is not None:
        return given
    return 0.0 if is_one_transform else DEFAULT_CONTRAST


def shift_for(shape: Shape) -> int:
    octaves = math.log2(math.prod(shape) / FULL_HD_PIXELS) / 2
    return min(max(round(octaves), 0), MOST_SHIFT)


def threads_for(shape: Shape) -> int:
    return grid.threads_for((3 * shape[0], shape[1]))  # it is more work than a correction, so 720p takes two


def tuning(detail: Detail) -> Array:
    """As `Tuning` in plugins/cpu/bands.h."""
    quiet, (upright, stretched, busy) = detail.noise[:4], detail.noise[4:]
    upright -= np.interp(quiet[0], BANDING, [0, UPRIGHT_OF_STRETCHED]) * stretched**2
    # A scene has about as much in each octave, so what the first band has beyond the second is a sensor's noise.
    white = max(math.sqrt(max(quiet[0] ** 2 - quiet[1] ** 2, 0) / (1 - WHITE_FALL[1])), ROUNDING_NOISE)
    coded_share = np.interp(upright, CODED, [0, 1])
    blocks = np.minimum(
        quiet, (quiet[0] * (BLOCKS_FALL + BLOCKS_RISE * max(upright, 0))).clip(CONTOURS, LOUDEST_BLOCKS)
    )
    white_energy = white**2 * WHITE_FALL
    noise = np.sqrt(white_energy + coded_share * np.maximum(blocks**2 - white_energy, 0))

    amount = detail.contrast / DEFAULT_CONTRAST
    wanted = WANTED * amount**0.7 * np.interp(busy, CLEAR_WATER, [1, WANTED_IN_CLEAR_WATER / max(amount, 1) ** 0.5])
    wanted *= 1 + np.interp(upright, STARVED, [0, 1]) * (WANTED_WHEN_STARVED - 1)
    most = amount * np.minimum(MOST_GAIN, LOUDEST_NOISE / noise)
    margin = BLOCK_MARGIN * math.sqrt(coded_share) / max(amount, 1) ** 0.2  # a search takes more chances
    noise = np.maximum(noise, BLOCK_STEP * coded_share)
    return np.concatenate([wanted, most, noise, margin * blocks, [white, detail.strength, _calming(detail)]])


def _calming(detail: Detail) -> float:
    return detail.strength * min(detail.contrast / FULL_CALM_AT, 1)


class _Colours(NamedTuple):
    """4x4 matrices."""

    stored: Array  # from RGB in 0..1 to the frame's samples
    yuv: Array  # from the same to Y, U and V in 8-bit levels

    @classmethod
    def of(cls, frame: AnyFrame) -> "_Colours":
        if isinstance(frame, Frame):
            return cls(_BYTES[frame.order], _TO_YUV)
        if frame.is_rgb:
            return cls(frame.matrix, _TO_YUV)
        rows = frame.matrix[:3, :3] * (255 / frame.matrix[0, :3].sum())  # so that Y is the first plane alone
        return cls(frame.matrix, np.block([[rows, np.zeros((3, 1))], [np.eye(4)[3]]]))

    def terms(self, frame: AnyFrame, raw_share: float = 0.0) -> Array:
        """As `ColourTerms` in plugins/cpu/blocks.h."""
        luma, back = (self.yuv @ np.linalg.inv(self.stored))[0], (self.stored @ np.linalg.inv(self.yuv))[:3]
        back[:, 3] = (1 - raw_share) * back[:, 3] + 0.5  # so that truncating rounds
        if frame.mono:
            back[:, 1:3] = 0
        return np.concatenate([luma, back.ravel(), [raw_share, 255 if isinstance(frame, Frame) else frame.peak]])


class _Layout:
    """A frame's planes, as `FrameLayout` in plugins/cpu/detail.cpp describes them."""

    def __init__(self, frame: AnyFrame, targets: Sequence[Array] = (), cells: int = 0) -> None:
        sources = [grid.dense_rows(each) for each in ([frame.pixels] if isinstance(frame, Frame) else frame.planes)]
        shape, mask, targets = frame.shape, frame.mask, targets or sources
        is_packed = len(sources) == 1
        block = (1, 1) if is_packed else grid.subsampling(sources)
        absent = [None] * (3 - len(sources))
        self.sources, self.targets = [*sources, *absent], [*targets, *absent]
        self.stand_ins = mask.block_stand_ins(shape) if mask else None
        self.kept = [mask.runs(shape, block, coarse) if mask else None for coarse in (False, True)]
        channels = 1 if is_packed and targets[0].ndim == 2 else 3
        form = [0, 0] if is_packed else block[::-1]
        strides = [0 if plane is None else plane.strides[0] for plane in (*self.sources, *self.targets)]
        count = 0 if self.stand_ins is None else len(self.stand_ins)
        work = cells, shift_for(shape), threads_for(shape)
        self.numbers = np.array([*shape, *form, sources[0].itemsize, channels, *work, *strides, count], np.int32)


def judge_noise(frame: AnyFrame) -> Noise:
    layout, noise = _Layout(frame), np.empty(7, np.float32)
    colours = _Colours.of(frame).terms(frame).astype(np.float32)
    call("cluie_judge_noise", *layout.sources, layout.numbers, colours, layout.stand_ins, noise)
    return noise


def rendered(
    frame: AnyFrame, correction: Correction, detail: Detail | None, out: Sequence[Array] | None = None
) -> AnyFrame:
    """The frame with its colours corrected and its detail raised. `out` is as for `grid.corrected`."""
    if not (detail and detail.contrast and detail.strength):
        return grid.corrected(frame, correction, out)
    if isinstance(frame, Frame):
        targets: Sequence[Array] = [grid.canvas_for(frame, out[0] if out else None)]
    else:
        targets = grid.planes_for(frame, out)
    colours, raw_share = _Colours.of(frame), 1 - _calming(detail)
    from_stored = np.linalg.inv(colours.stored)
    maps = grid.between(grid.as_grey(correction) if frame.mono else correction, from_stored, colours.yuv)
    # The kernel adds the raw luma back in full, and this share of the raw chroma.
    maps -= ((colours.yuv @ from_stored)[:3] * [[1], [raw_share], [raw_share]]).ravel().astype(np.float32)
    terms = np.concatenate([colours.terms(frame, raw_share), tuning(detail)]).astype(np.float32)
    layout = _Layout(frame, targets, len(correction))
    call("cluie_detail", *layout.sources, *layout.targets, layout.numbers, terms, maps, layout.stand_ins, *layout.kept)
    if isinstance(frame, Frame):
        return Frame(targets[0], frame.order, frame.mono)
    return Planes(tuple(targets), frame.matrix, frame.peak, frame.interlaced, frame.mono)
