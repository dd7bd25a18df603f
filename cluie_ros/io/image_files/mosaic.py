"""A TIFF that is too large to hold, read and written in bands of rows."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import FrameError
from cluie_ros.base.limits import MAX_PIXELS, MAX_SIDE
from cluie_ros.io.image_files import tiff
from cluie_ros.io.image_files.images import named_in_errors
from cluie_ros.io.image_files.page import Page, split_alpha

MAX_MOSAIC_SIDE = 100_000
BAND_ROWS = 256  # and the side of the tiles that are written
OVERVIEW_SIDE = 2048
MAX_BAND_BYTES = 256 << 20
_UNCOMPRESSED = 1


def is_mosaic(path: Path) -> bool:
    with contextlib.suppress(FrameError, OSError):
        if path.suffix.lower() in tiff.SUFFIXES:
            with tiff.opened(path) as opened:
                height, width = opened.pages[0].imagelength, opened.pages[0].imagewidth
                return bool(height * width > MAX_PIXELS or max(height, width) > MAX_SIDE)
    return False


def _chunk_rows(opened: Any, directory: Any) -> Iterator[Array]:
    """(rows, width, bands), for each strip or each row of tiles."""
    (planes, _, height, width, bands), file = directory.shaped, opened.filehandle
    row_bytes = width * bands * directory.dtype.itemsize
    if directory.compression == _UNCOMPRESSED and directory.is_contiguous and directory.bitspersample % 8 == 0:
        for top in range(0, height, BAND_ROWS):  # it may be one strip
            rows, parts = min(BAND_ROWS, height - top), []
            for plane in range(planes):
                file.seek(directory.dataoffsets[0] + (plane * height + top) * row_bytes)
                parts.append(file.read_array(opened.byteorder + directory.dtype.char, rows * width * bands))
            yield np.dstack([part.reshape(rows, width, bands) for part in parts])
        return
    rows, columns = (
        (directory.tilelength, directory.tilewidth) if directory.is_tiled else (directory.rowsperstrip, width)
    )
    if max(rows, BAND_ROWS) * row_bytes * planes > MAX_BAND_BYTES:
        raise FrameError(f"its strips are past the limit of {MAX_BAND_BYTES >> 20} MiB; save it with tiles")
    down, across = -(-height // rows), -(-width // columns)
    for row in range(down):
        band = np.full((min(rows, height - row * rows), width, planes * bands), directory.nodata, directory.dtype)
        for plane, column in np.ndindex(planes, across):
            if directory.databytecounts[index := (plane * down + row) * across + column]:
                file.seek(directory.dataoffsets[index])
                chunk = directory.decode(
                    file.read(directory.databytecounts[index]), index, jpegtables=directory.jpegtables
                )[0]
                place = band[:, column * columns : (column + 1) * columns, plane * bands : (plane + 1) * bands]
                place[...] = chunk[0, : place.shape[0], : place.shape[1]]
        yield band


def _bands(opened: Any, directory: Any) -> Iterator[Array]:
    """Of BAND_ROWS each, but for the last."""
    waiting = list[Array]()
    for rows in _chunk_rows(opened, directory):
        waiting.append(rows)
        while sum(map(len, waiting)) >= BAND_ROWS:
            joined = np.concatenate(waiting) if len(waiting) > 1 else waiting[0]
            yield joined[:BAND_ROWS]
            waiting = [joined[BAND_ROWS:]] if len(joined) > BAND_ROWS else []
    if waiting:
        yield np.concatenate(waiting)


def _tiles(bands: Iterable[Array]) -> Iterator[Array]:
    for band in bands:
        yield from (
            np.ascontiguousarray(band[:, left : left + BAND_ROWS]) for left in range(0, band.shape[1], BAND_ROWS)
        )


class Mosaic:
    """Use it within `tiff.opened`. Its rows are as they are stored, whatever its orientation."""

    def __init__(self, opened: Any) -> None:
        self._opened = opened
        self._directory, *others = opened.pages
        self.shape: tuple[int, int] = self._directory.imagelength, self._directory.imagewidth
        if max(self.shape) > MAX_MOSAIC_SIDE:
            raise FrameError(f"it is {self.shape[1]}x{self.shape[0]}, past the limit of {MAX_MOSAIC_SIDE:,} a side")
        tiff.require_whole(opened)
        self._mask = next((each for each in others if each.subfiletype == tiff.MASK and each.shape == self.shape), None)
        corner = np.zeros((1, 1, self._directory.samplesperpixel), self._directory.dtype)
        self.model = tiff.described(opened, self._directory, tiff.as_shown(corner, self._directory))
        self.left_out = [self.model.unread] if self.model.unread else []
        if any(each is not self._mask for each in others):
            self.left_out.append("a mosaic's overviews and further pages")

    def bands(self) -> Iterator[Page]:
        masks = _bands(self._opened, self._mask) if self._mask else None
        for stored in _bands(self._opened, self._directory):
            samples, alpha = split_alpha(tiff.as_shown(stored, self._directory))
            yield replace(self.model, samples=samples, alpha=alpha, valid=next(masks)[..., 0] > 0 if masks else None)

    def write(self, path: Path, bands: Iterable[Page], record: str) -> None:
        model, tile = self.model, (BAND_ROWS, BAND_ROWS)
        model = replace(model, peak=2**model.declared_bits - 1)
        shape = (*self.shape, model.samples.shape[2] + (model.alpha is not None))
        stored = (band.samples if band.alpha is None else np.dstack([band.samples, band.alpha]) for band in bands)
        with path.open("w+b") as file, tiff.writing(file, [tiff.tags_of(model, record)]) as writer:
            dtype = model.samples.dtype
            writer.write(_tiles(stored), dtype=dtype, **tiff.layout(shape, dtype, 0, tile))
            if self._mask:
                valid = (band > 0 for band in _bands(self._opened, self._mask))
                writer.write(_tiles(valid), dtype=bool, **tiff.layout((*self.shape, 1), bool, tiff.MASK, tile))


def part(page: Page, place: tuple[slice, slice]) -> Page:
    alpha, valid = (None if each is None else each[place].copy() for each in (page.alpha, page.valid))
    return replace(page, samples=page.samples[place].copy(), alpha=alpha, valid=valid)


def joined(pages: list[Page], axis: int) -> Page:
    def join(name: str) -> Array | None:
        return None if getattr(pages[0], name) is None else np.concatenate([getattr(p, name) for p in pages], axis)

    samples = np.concatenate([page.samples for page in pages], axis)
    return replace(pages[0], samples=samples, alpha=join("alpha"), valid=join("valid"))


def overview(path: Path) -> Page:
    with named_in_errors(path), tiff.opened(path) as opened:
        mosaic = Mosaic(opened)
        down, across = (-(-length // OVERVIEW_SIDE) for length in mosaic.shape)
        places = (np.s_[-number * BAND_ROWS % down :: down, ::across] for number in range(mosaic.shape[0]))
        return joined([part(band, place) for band, place in zip(mosaic.bands(), places, strict=False)], 0)
