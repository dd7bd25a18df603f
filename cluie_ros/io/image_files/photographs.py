"""Still images with all that goes with them: depth, transparency, pages, EXIF, XMP and the colour profile."""

import contextlib
import io
import re
import struct
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import FrameError
from cluie_ros.io.image_files import spaces, tiff
from cluie_ros.io.image_files.exif import placed
from cluie_ros.io.image_files.images import check_suffix, decode, named_in_errors, open_header, read_file
from cluie_ros.io.image_files.inventory import TIFF_NAMES, inventory, jpeg_segments, png_chunks
from cluie_ros.io.image_files.metadata import XMP_MARK, metadata
from cluie_ros.io.image_files.page import Page, as_stored, split_alpha, upright
from cluie_ros.io.image_files.records import PNG_HEADER, with_record
from cluie_ros.io.image_files.upkeep import fresh_resources, fresh_xmp, with_thumbnail
from cluie_ros.io.telemetry import Reading

_PNG_RANGES = (b"sBIT", b"sRGB", b"gAMA", b"cICP")
_CARRIED = ("extended XMP", "IPTC", "a comment", "its gamma and primaries")  # and PNG's texts
_IN_METADATA = ("EXIF", "XMP", "the colour profile")
_NOT_IN_TIFF = "images in sub-directories"
HOLDS = {  # suffix: what such a file can hold
    **dict.fromkeys((".jpg", ".jpeg"), frozenset({"metadata"})),
    **dict.fromkeys(
        (".tif", ".tiff"), frozenset({"metadata", "transparency", "16 bits", "floats", "further pages", "its mask"})
    ),
    ".png": frozenset({"metadata", "transparency", "16 bits"}),
    ".webp": frozenset({"metadata", "transparency"}),
    ".ppm": frozenset({"16 bits"}),
    ".bmp": frozenset(),
}


def _is_deep(image: Any, data: bytes) -> bool:
    """Pillow would narrow colour to 8 bits."""
    if image.format == "PPM":
        return bool(decode(data, cv2.IMREAD_UNCHANGED).dtype != np.uint8)
    return bool(image.format == "PNG" and data[24] > 8)


def _samples(image: Any, data: bytes) -> Array:
    if not _is_deep(image, data):
        has_alpha = image.mode in ("RGBA", "RGBa", "LA", "PA") or "transparency" in image.info
        mode = ("L" if image.mode in "1LA" else "RGB") + ("A" if has_alpha else "")
        return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    samples = np.atleast_3d(decode(data, cv2.IMREAD_UNCHANGED))
    if samples.dtype != np.uint16:
        raise FrameError(f"its samples are {samples.dtype}; expected whole numbers of 8 or 16 bits")
    return samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.shape[2] > 2 else samples


def _declared_bits(kind: str, data: bytes, chunks: list[bytes], has_profile: bool) -> int:
    """A colour profile describes the whole range. PNG's sBIT promises that the samples were scaled up to it."""
    if kind == "PPM":
        return int(re.sub(rb"#.*", b"", data[:4096]).split()[3]).bit_length()
    return 16 if has_profile or any(chunk[4:8] in _PNG_RANGES for chunk in chunks) else 0


def _carried(blocks: list[tuple[str, bytes]]) -> tuple[bytes, ...]:
    kept = []
    for name, block in blocks:
        if name == "IPTC":
            body = fresh_resources(block[4:])
            block = block[:2] + (len(body) + 2).to_bytes(2, "big") + body
        if name in _CARRIED or name.startswith("the text") or block[4:8] in (b"sRGB", b"oFFs"):
            kept.append(block)
    return tuple(kept)


def _page(image: Any, data: bytes) -> Page:
    kind, samples = image.format, _samples(image, data)
    blocks = list(png_chunks(data) if kind == "PNG" else jpeg_segments(data) if kind in ("JPEG", "MPO") else ())
    chunks = [block for _, block in blocks] if kind == "PNG" else []
    known = metadata(image.getexif(), image.info)
    segments = (block[4:] for name, block in blocks if name == "XMP" and block[4:].startswith(XMP_MARK))
    known["xmp"] = known["xmp"] or next(segments, b"").removeprefix(XMP_MARK)
    if image.mode == "CMYK":
        known |= {"profile": b"", "unread": "CMYK, which becomes RGB"}
    if getattr(image, "n_frames", 1) > 1:
        known["unread"] = f"{image.n_frames - 1} more images"
    if samples.dtype == np.uint16:
        known["declared_bits"] = _declared_bits(kind, data, chunks, bool(known["profile"]))
    space = spaces.of_profile(known["profile"], samples.shape[2] < 3) if known["profile"] else spaces.of_png(chunks)
    known |= {"inventory": inventory(data, image, blocks), "blocks": _carried(blocks), "space": space}
    return Page(*split_alpha(upright(samples, known["orientation"])), **known)


def _pages(data: bytes) -> list[Page]:
    image = open_header(data)
    try:
        return [_page(image, data)]
    except FrameError:
        raise
    except (OSError, ValueError, SyntaxError, TypeError, KeyError, IndexError, EOFError, cv2.error) as error:
        raise FrameError("the compressed image is damaged or cut short") from error


def has_deep_samples(path: Path) -> bool:
    """Whether it has 16 bits a sample, as far as its header tells."""
    with contextlib.suppress(OSError, FrameError):
        if tiff.is_tiff(path):
            with tiff.opened(path) as opened:
                return any(directory.dtype == np.uint16 for directory in opened.pages)
        with path.open("rb") as file:
            head = file.read(PNG_HEADER)
        return head.startswith(b"\x89PNG") and head[24:25] == b"\x10"
    return False


def read_pages(path: Path, name: str = "") -> list[Page]:
    if tiff.is_tiff(path):
        with named_in_errors(name or path):
            return tiff.read_pages(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return read_file(path, _pages, name)


def _saved(samples: Array, kind: str, page: Page, **options: Any) -> bytes:
    known = {"exif": page.exif, "icc_profile": page.profile, "dpi": page.dpi}
    image, file = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples), io.BytesIO()
    image.save(file, kind, **{name: value for name, value in known.items() if value}, **options)
    return file.getvalue()


def _encoded(samples: Array, page: Page, suffix: str) -> bytes:
    if suffix == ".webp":
        return _saved(samples, "WEBP", page, lossless=True, exact=True, method=1, xmp=page.xmp)
    if suffix in (".jpg", ".jpeg"):
        xmp = b"\xff\xe1" + (len(XMP_MARK + page.xmp) + 2).to_bytes(2, "big") + XMP_MARK + page.xmp
        segments = b"".join(block for block in page.blocks if block[0] == 0xFF)
        # Before 9.4, Pillow takes no segments of ours. They go after its JFIF and EXIF, which must come first.
        plain, at = _saved(samples, "JPEG", page, quality=95), 2
        while plain[at + 1] in (0xE0, 0xE1):
            at += 2 + int.from_bytes(plain[at + 2 : at + 4], "big")
        return plain[:at] + (xmp if page.xmp else b"") + segments + plain[at:]
    channels = {1: [0, 0, 0] if suffix == ".ppm" else [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}
    encoded = bytes(cv2.imencode(suffix, samples[..., channels[samples.shape[2]]])[1].tobytes())
    if suffix == ".ppm" and samples.dtype == np.uint16 and page.peak > 255:
        return encoded.replace(b"\n65535\n", b"\n%d\n" % page.peak, 1)
    if suffix != ".png":
        return encoded
    # OpenCV writes 16 bits and Pillow the metadata, so the chunks of the one go into the file of the other.
    text = PngImagePlugin.PngInfo()
    if page.xmp:
        text.add_itxt("XML:com.adobe.xmp", page.xmp.decode(errors="replace"))
    carrier = _saved(np.zeros((1, 1, 3), np.uint8), "PNG", page, pnginfo=text)
    chunks = carrier[PNG_HEADER : carrier.rindex(b"IDAT") - 4] + b"".join(
        each for each in page.blocks if each[0] != 0xFF
    )
    return encoded[:PNG_HEADER] + chunks + encoded[PNG_HEADER:]


def _stored(page: Page, holds: frozenset[str]) -> Array:
    alpha = page.alpha if "transparency" in holds else None
    samples = page.samples if alpha is None else np.dstack([page.samples, alpha])
    if samples.dtype == np.uint16 and "16 bits" not in holds:
        samples = _eight_bits(samples, page)
    return as_stored(samples, page.orientation if page.exif and "metadata" in holds else 1)


def _renewed(page: Page, suffix: str, reading: Reading | None) -> Page:
    exif = page.exif if suffix in tiff.SUFFIXES else page.exif and with_thumbnail(page.exif, lambda: _preview(page))
    return replace(page, exif=placed(exif, reading), xmp=fresh_xmp(page.xmp, suffix in (".jpg", ".jpeg")))


def _file(pages: list[Page], suffix: str, record: str, reading: Reading | None) -> tuple[bytes, tuple[str, ...]]:
    """With its inventory."""
    holds, first = HOLDS[suffix], pages[0]
    if suffix in tiff.SUFFIXES:
        tiff.write_pages(
            file := io.BytesIO(), [(_renewed(p, suffix, reading), _stored(p, holds)) for p in pages], record
        )
        return file.getvalue(), tuple(
            name for name in first.inventory if name in TIFF_NAMES.values() and name != _NOT_IN_TIFF
        )
    data = with_record(_encoded(_stored(first, holds), _renewed(first, suffix, reading), suffix), suffix, record)
    return data, inventory(data, open_header(data)) if set(first.inventory) - set(_IN_METADATA) else ()


def write_pages(
    path: Path, pages: list[Page], record: str = "", reading: Reading | None = None, may_replace: bool = True
) -> list[str]:
    """Gives what had to be left out. `record` says what made the image, and `reading` where it was taken."""
    check_suffix(path)
    suffix, first = path.suffix.lower(), pages[0]
    holds = HOLDS[suffix]
    had = {
        "metadata": first.exif or first.xmp or first.profile or any(reading or ()),
        "transparency": first.alpha is not None,
        "16 bits": first.samples.dtype == np.uint16,
        "floats": first.samples.dtype.kind == "f",
        "further pages": len(pages) > 1,
        "its mask": first.valid is not None,
    }
    can_declare_space = "metadata" in holds if first.profile else suffix == ".png"
    if (first.space and not can_declare_space) or (had["floats"] and "floats" not in holds):
        pages = [replace(spaces.in_working_space(page), profile=b"" if page.space else page.profile) for page in pages]
    try:
        data, kept = _file(pages, suffix, record, reading)
    except (OSError, ValueError, OverflowError, TypeError, struct.error, cv2.error) as error:
        raise FrameError(f"can't write {path}: the image doesn't fit that format ({error}); use .png") from error
    atomic.write_bytes(path, data, may_replace)
    missing = [what for what, there in had.items() if there and what not in holds]
    missing += [what for what in first.inventory if what not in (*kept, *_IN_METADATA)]
    return [*missing, first.unread] if first.unread else missing


def _eight_bits(samples: Array, page: Page) -> Array:
    """Transparency always spans all 16 bits."""
    peaks = [page.peak or 65535] * page.samples.shape[2] + [65535]
    scaled: Array = np.rint(samples * (255 / np.array(peaks[: samples.shape[2]])))
    return scaled.clip(0, 255).astype(np.uint8)


def _preview(page: Page) -> Array:
    step = max(1, max(page.samples.shape) // 640)
    small = as_stored(page.samples[::step, ::step], page.orientation)
    return (small if small.dtype == np.uint8 else _eight_bits(small, page)).repeat(3 // small.shape[2], axis=2)
