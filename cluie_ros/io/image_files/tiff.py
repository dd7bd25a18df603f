"""Reads and writes TIFF. tifffile handles the samples, and Pillow the tags that describe them."""

import contextlib
import functools
import inspect
import json
import logging
import struct
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.limits import MAX_PIXELS, check_frame_size
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files import spaces
from cluie_ros.io.image_files.directories import FIRST_LINK, add_tags
from cluie_ros.io.image_files.inventory import tiff_inventory
from cluie_ros.io.image_files.metadata import ICC, XMP, descriptive_tags, metadata
from cluie_ros.io.image_files.page import Page, as_stored, split_alpha, upright
from cluie_ros.io.image_files.records import TIFF_TAG

SUFFIXES = (".tif", ".tiff")
OVERVIEW, MASK = 1, 4  # bits of a directory's kind
MAX_PAGE_PIXELS = 4 * MAX_PIXELS  # over all the pages of a file
_INVERTED, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_PREMULTIPLIED, _ALPHA = 1, 2
_MAX_SAMPLE, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _NO_DATA = 281, 282, 283, 296, 42113
_DESCRIPTION = 270
_INCH, _CENTIMETRE, _JPEG = 2, 3, 7
_STRIP_BYTES = 1 << 20
_DAMAGED = "the compressed image is damaged or cut short"


def is_tiff(path: Path) -> bool:
    """By its first bytes, whatever its name."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
    return False


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A tifffile.TiffFile. Whatever it raises meanwhile becomes a FrameError."""
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")
            yield tifffile.TiffFile(file, name="image.tif")
    except (CluieError, OSError, MemoryError):
        raise
    except Exception as error:
        if "imagecodecs" in str(error):
            raise FrameError("its compression needs one more package; run `pip install imagecodecs`") from error
        raise FrameError(_DAMAGED) from error


def is_whole(tiff: Any) -> bool:
    ends = (
        start + count for each in tiff.pages for start, count in zip(each.dataoffsets, each.databytecounts, strict=True)
    )
    return bool(len(tiff.pages) and max(ends) <= tiff.filehandle.size)


def require_whole(tiff: Any) -> None:
    if not is_whole(tiff):
        raise FrameError(_DAMAGED)


def fills_16_bits(path: Path) -> bool:
    """Whether one strip from its middle already shows so, which spares reading all of it."""
    with contextlib.suppress(FrameError, OSError), opened(path) as tiff:
        first = tiff.pages[0]
        if (
            first.dtype == np.uint16
            and len(first.dataoffsets) > 1
            and not (first.extrasamples or _MAX_SAMPLE in first.tags or ICC in first.tags)
        ):
            tiff.filehandle.seek(first.dataoffsets[middle := len(first.dataoffsets) // 2])
            return bool(first.decode(tiff.filehandle.read(first.databytecounts[middle]), middle)[0].max() >> 14)
    return False


def _colours(directory: Any) -> int:
    return 1 if directory.photometric in (_INVERTED, _GREY, _PALETTE) else 4 if directory.photometric == _CMYK else 3


def _alpha_kind(directory: Any) -> int:
    """A lone further band that says nothing of itself is alpha to most programs."""
    if directory.samplesperpixel == _colours(directory) + 1 and not directory.extrasamples:
        return _ALPHA
    return int(directory.extrasamples[0]) if directory.extrasamples else 0


def as_shown(stored: Array, directory: Any) -> Array:
    """(H, W, bands) as the directory stores them, to grey or RGB with any alpha."""
    kind, count = directory.photometric, _colours(directory)
    if stored.dtype == bool:
        stored = stored * np.uint8(255)
    elif stored.dtype.kind != "f" and stored.dtype not in (np.uint8, np.uint16):
        raise FrameError(f"its samples are {stored.dtype}; expected whole numbers of 8 or 16 bits, or floats")
    elif directory.bitspersample in (2, 4) and kind != _PALETTE:
        stored = stored * np.uint8(255 // (2**directory.bitspersample - 1))
    peak = 1 if stored.dtype.kind == "f" else np.iinfo(stored.dtype).max
    colours, alpha = stored[..., :count], stored[..., count : count + bool(_alpha_kind(directory))]
    if kind == _INVERTED:
        colours = peak - colours
    elif kind == _PALETTE:
        colours = (directory.colormap.T >> 8).astype(np.uint8)[
            colours[..., 0] // (255 if directory.bitspersample == 1 else 1)
        ]
    elif kind == _CMYK:
        colours = ((peak - colours[..., :3]) * (1 - colours[..., 3:] / peak)).astype(stored.dtype)
    elif kind == _YCBCR and directory.compression != _JPEG:
        colours = np.asarray(Image.merge("YCbCr", [Image.fromarray(colours[..., n]) for n in range(3)]).convert("RGB"))
    elif kind not in (_GREY, _RGB, _YCBCR):
        raise FrameError("it is neither grey, RGB nor CMYK; save it as RGB")
    if _alpha_kind(directory) == _PREMULTIPLIED:
        colours = (colours * (peak / np.where(alpha > 0, alpha, peak))).clip(0, peak).astype(stored.dtype)
    return np.dstack([colours, alpha]) if alpha.size else colours


def described(tiff: Any, directory: Any, samples: Array) -> Page:
    """The page of these upright samples, with all that its directory says of them."""
    exif: Any = Image.Exif()
    exif.endian, exif.bigtiff = tiff.byteorder, tiff.is_bigtiff
    exif.load_from_fp(tiff.filehandle, directory.offset)
    if directory.shaped[0] > 1 and str(exif.get(_DESCRIPTION)).startswith('{"shape"'):
        # tifffile's own note of the planes would scramble the output, whose bands are interleaved.
        notes = json.loads(exif[_DESCRIPTION])
        exif[_DESCRIPTION] = json.dumps({name: note for name, note in notes.items() if name not in ("shape", "axes")})
    is_cmyk, inches = directory.photometric == _CMYK, {_INCH: 1, _CENTIMETRE: 2.54}.get(exif.get(_UNIT, _INCH), 0)
    dpi = [inches * float(exif.get(tag, 0)) for tag in (_X_RESOLUTION, _Y_RESOLUTION)]
    known = metadata(exif, {"icc_profile": b"" if is_cmyk else exif.get(ICC), "dpi": dpi})
    if known["profile"]:
        known["space"] = spaces.of_profile(known["profile"], samples.shape[2] < 3)
    if samples.dtype == np.uint16:  # a colour profile describes the whole range
        stated = int(np.max(exif.get(_MAX_SAMPLE, 0))).bit_length() or directory.bitspersample % 16
        known["declared_bits"] = stated or (16 if known["profile"] else 0)
    with contextlib.suppress(ValueError):
        no_data = float(str(exif.get(_NO_DATA)).strip("\0 "))
        if samples.dtype.kind == "f":
            known["no_data"] = no_data
        elif no_data.is_integer() and 0 <= no_data <= np.iinfo(samples.dtype).max:
            known["no_data"] = int(no_data)
    has_more = directory.samplesperpixel > _colours(directory) + bool(_alpha_kind(directory))
    unread = "its further bands" if has_more else "CMYK, which becomes RGB" if is_cmyk else ""
    tile = (directory.tilelength, directory.tilewidth) if directory.is_tiled else None
    inventory = tiff_inventory(tiff.pages[0].tags)
    return Page(*split_alpha(samples), **known, unread=unread, tile=tile, inventory=inventory)


def _stored(directory: Any) -> Array:
    planes, _, height, width, _ = directory.shaped
    by_plane: Array = directory.asarray(maxworkers=1).reshape(planes, height, width, -1)
    return by_plane[0] if planes == 1 else np.dstack(list(by_plane))


def read_pages(path: Path) -> list[Page]:
    pages, pixels = list[Page](), 0
    with opened(path) as tiff:
        for directory in tiff.pages:
            check_frame_size(directory.imagewidth, directory.imagelength)
            pixels += directory.imagewidth * directory.imagelength * -(-directory.samplesperpixel // 8)
            if pixels > MAX_PAGE_PIXELS:
                raise FrameError(f"its pages are past the limit of {MAX_PAGE_PIXELS:,} pixels in all; split it")
        require_whole(tiff)
        for directory in tiff.pages:
            kind, shape = (
                directory.subfiletype & (OVERVIEW | MASK) if pages else 0,
                (directory.imagelength, directory.imagewidth),
            )
            if not kind:
                samples = upright(as_shown(_stored(directory), directory), int(directory.tags.valueof(274, 1)))
                pages.append(described(tiff, directory, samples))
            elif kind == OVERVIEW:
                pages[-1] = replace(pages[-1], overviews=(*pages[-1].overviews, shape))
            elif kind == MASK:
                valid = upright(_stored(directory)[..., 0] > 0, pages[-1].orientation)
                pages[-1] = replace(pages[-1], valid=valid if valid.shape == pages[-1].samples.shape[:2] else None)
    return pages


def _companions(samples: Array, page: Page) -> Iterator[tuple[int, Array]]:
    """A page's mask and its overviews, made anew, each with its kind."""
    if page.valid is not None:
        yield MASK, as_stored(page.valid, page.orientation)[..., None]
    empty = page.empty if page.overviews else None
    for height, width in page.overviews:
        scene = np.ones(samples.shape[:2], bool) if empty is None else as_stored(~empty, page.orientation)
        share = resize_area(scene.astype(np.float32), width, height)[..., None]
        total = np.atleast_3d(resize_area(np.where(scene[..., None], samples, 0).astype(np.float32), width, height))
        small = total / np.maximum(share, 1e-6) + (0 if samples.dtype.kind == "f" else 0.5)
        yield OVERVIEW, np.where(share > 0, small, page.no_data or 0).astype(samples.dtype)
        if page.valid is not None:
            yield OVERVIEW | MASK, share > 0


def tags_of(page: Page, record: str) -> dict[int, Any]:
    (exif := Image.Exif()).load(page.exif)
    tags = descriptive_tags(exif)
    if page.dpi and _X_RESOLUTION not in tags:
        tags |= {_X_RESOLUTION: page.dpi[0], _Y_RESOLUTION: page.dpi[1], _UNIT: _INCH}
    tags |= {tag: value for tag, value in ((XMP, page.xmp), (ICC, page.profile)) if value}
    if record:
        tags[TIFF_TAG] = f"{tags.get(TIFF_TAG, '')}\n{record}".lstrip()
    if 0 < page.declared_bits < 16:
        tags[_MAX_SAMPLE] = (page.peak,) * page.samples.shape[2]
    return tags


@functools.cache
def _quick_compression(kind: int) -> dict[str, Any]:
    import tifffile

    if "compressionargs" not in inspect.signature(tifffile.TiffWriter.write).parameters:  # Ubuntu 22.04's
        return {} if kind & MASK else {"compression": ("zlib", 1)}
    return {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 1}


def layout(shape: Sequence[int], dtype: Any, kind: int, tile: tuple[int, int] | None) -> dict[str, Any]:
    """What tifffile is told of one directory. `shape` ends in the number of bands.

    Only tiles may come with their `dtype`: given that, Ubuntu 22.04's tifffile takes an array's rows for tiles.
    """
    height, width, bands = shape
    rows = (
        {"tile": tile} if tile else {"rowsperstrip": max(1, _STRIP_BYTES // (width * bands * np.dtype(dtype).itemsize))}
    )
    return {
        "shape": (height, width, bands) if bands > 1 else (height, width),
        "photometric": "mask" if kind & MASK else "rgb" if bands > 2 else "minisblack",
        "planarconfig": "contig" if bands > 1 else None,
        "extrasamples": ["unassalpha"] if bands in (2, 4) else None,
        "subfiletype": kind,
        "metadata": None,
        "software": False,
        **_quick_compression(kind),
        **rows,
    }


@contextlib.contextmanager
def writing(file: BinaryIO, tags: list[dict[int, Any]]) -> Iterator[Any]:
    """A tifffile.TiffWriter. By its end `tags` has an entry for each directory, or for the first few."""
    import tifffile

    with tifffile.TiffWriter(file, bigtiff=False, byteorder="<") as writer:
        yield writer
    link = FIRST_LINK
    try:
        for each in tags:
            add_tags(file, link, {tag: value for tag, value in each.items() if tag != TIFF_TAG})
            link = add_tags(file, link, {TIFF_TAG: each[TIFF_TAG]} if TIFF_TAG in each else {})  # near the file's end
    except struct.error as error:
        raise ValueError("a TIFF holds 4 GiB at most") from error


def write_pages(file: BinaryIO, pages: Sequence[tuple[Page, Array]], record: str) -> None:
    """Each page comes with its samples and alpha, as they are to be stored."""
    tags = list[dict[int, Any]]()
    with writing(file, tags) as writer:
        for page, stored in pages:
            for kind, samples in ((0, stored), *_companions(stored, page)):
                options = layout(samples.shape, samples.dtype, kind, page.tile)
                writer.write(samples.reshape(options["shape"]), **options)
                tags.append({} if kind else tags_of(page, record))
