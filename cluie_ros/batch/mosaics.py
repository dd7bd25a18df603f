"""Enhances an orthomosaic that is too large to hold: one correction from an overview, applied piece by piece."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cluie_ros.base import atomic
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.colour_map import toned
from cluie_ros.correction.grid import IDENTITY, Correction, blend, corrected
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.image_files import tiff
from cluie_ros.io.image_files.images import named_in_errors
from cluie_ros.io.image_files.mosaic import BAND_ROWS, Mosaic, joined, overview, part
from cluie_ros.io.image_files.page import Page

PIECE_WIDTH, PIECE_CELLS = 4 * BAND_ROWS, 32

Enhance = Callable[[Page, Callable[[AnyFrame], AnyFrame]], Page]


def _grid_of_piece(
    whole: Correction, shape: tuple[int, int], origin: tuple[int, int], piece: tuple[int, ...]
) -> Correction:
    """The same correction, read at the centres of the piece's own cells."""
    if (cells := len(whole)) == 1:
        return whole
    centres, weights = (np.arange(PIECE_CELLS) + 0.5) / PIECE_CELLS, []
    for start, length, total in zip(origin, piece, shape, strict=False):
        places = ((start + centres * length) / total * cells - 0.5).clip(0, cells - 1)
        weights.append((1 - np.abs(places[:, None] - np.arange(cells))).clip(0).astype(np.float32))
    grid: Correction = (weights[1] @ np.tensordot(weights[0], whole.reshape(cells, cells, 12), 1)).reshape(
        PIECE_CELLS, PIECE_CELLS, 3, 4
    )
    return grid


def enhance_mosaic(
    source: Path, target: Path, enhancer: Enhancer, enhance: Enhance, record: str, may_replace: bool
) -> list[str]:
    """Gives what had to be left out. The detail stage doesn't run, as its gains would differ between pieces."""
    held, strength, wholes = enhancer.held, enhancer.strength, list[Correction]()
    curves = held.curves_at(strength) if held else None

    def judge(frame: AnyFrame) -> AnyFrame:
        wholes.append(blend(IDENTITY, held.correction() if held else enhancer.correction(frame), strength))
        return frame

    def change(frame: AnyFrame, origin: tuple[int, int]) -> AnyFrame:
        return corrected(toned(frame, curves), _grid_of_piece(wholes[0], mosaic.shape, origin, frame.shape))

    def enhanced_bands() -> Iterator[Page]:
        for number, band in enumerate(mosaic.bands()):
            pieces = []
            for left in range(0, mosaic.shape[1], PIECE_WIDTH):
                piece = replace(part(band, np.s_[:, left : left + PIECE_WIDTH]), peak=peak)
                is_empty = (empty := piece.empty) is not None and empty.all()
                pieces.append(
                    piece if is_empty else enhance(piece, functools.partial(change, origin=(number * BAND_ROWS, left)))
                )
            yield joined(pieces, 1)

    small = overview(source)
    judged = enhance(small, judge)
    peak = judged.peak if small.samples.dtype.kind == "f" else 0
    with atomic.staged(target, may_replace) as draft, named_in_errors(source), tiff.opened(source) as opened:
        mosaic = Mosaic(opened)
        mosaic.write(draft, enhanced_bands(), record)
    return mosaic.left_out
