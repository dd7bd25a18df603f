"""Decodes and writes still images."""

import contextlib
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from PIL import Image

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.limits import MAX_PIXELS, check_frame_size
from cluie_ros.base.pixels import swap_red_blue
from cluie_ros.io.image_files.records import TIFF_TAG, with_record

T = TypeVar("T")

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".ppm")
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM")
MAX_BYTES = 1 << 29


def open_header(data: bytes | memoryview) -> Image.Image:
    """No pixel is decoded yet, and the size that it claims has been checked."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = Image.open(io.BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise FrameError(f"the image claims more than the limit of {MAX_PIXELS:,} pixels; scale it down") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise FrameError(f"the data ({len(data)} bytes) is not {', '.join(FORMATS[:-1])} or {FORMATS[-1]}") from error
    check_frame_size(*header.size)
    return header


def decode(data: bytes | memoryview, flags: int) -> Array:
    """`cv2.imdecode`, but the size that the header claims is checked first."""
    header = open_header(data)
    try:
        if header.format == "JPEG" and header.mode in ("L", "RGB") and flags == cv2.IMREAD_UNCHANGED:
            # Under OpenCV, libjpeg prints a line for every frame of a camera that pads its JPEGs.
            pixels = header.tobytes("raw", "BGR" if header.mode == "RGB" else "L")
            return np.frombuffer(pixels, np.uint8).reshape(header.height, header.width, -1)
        decoded = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except (cv2.error, OSError):
        decoded = None
    if decoded is None:
        raise FrameError("the compressed image is damaged or cut short")
    return decoded


@contextlib.contextmanager
def named_in_errors(name: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FrameError(f"can't read {name}: {error.strerror}") from error
    except FrameError as error:
        raise FrameError(f"can't read {name}: {error}") from error


def read_file(path: Path, parse: Callable[[bytes], T], name: str = "") -> T:
    """An error calls it `name`, or else by its path."""
    with named_in_errors(name or path):
        if path.stat().st_size > MAX_BYTES:
            raise FrameError(f"the file is past the limit of {MAX_BYTES >> 20} MiB")
        return parse(path.read_bytes())


def _read(path: Path, flags: int) -> Array:
    return read_file(path, lambda data: decode(data, flags))


def read_image(path: Path) -> Pixels:
    """8-bit RGB, turned upright as its EXIF data says."""
    return swap_red_blue(_read(path, cv2.IMREAD_COLOR))


def read_alpha(path: Path) -> Array | None:
    """The image's 8-bit transparency, if it has any."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return None
    stored = _read(path, cv2.IMREAD_UNCHANGED)
    if stored.ndim != 3 or stored.shape[2] != 4:
        return None
    return (stored[..., 3] >> 8).astype(np.uint8) if stored.dtype == np.uint16 else stored[..., 3]


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise CluieError(f"can't write an image named {path.name}; end its name in one of {', '.join(SUFFIXES)}")


def write_image(path: Path, rgb: Pixels, alpha: Array | None = None, record: str = "") -> None:
    check_suffix(path)
    suffix, stored = path.suffix.lower(), swap_red_blue(rgb)
    if alpha is not None and alpha.shape == rgb.shape[:2] and suffix in (".png", ".webp", ".tif", ".tiff"):
        stored = np.dstack([stored, alpha])
    if suffix in (".tif", ".tiff"):
        with atomic.staged(path) as draft:
            image = Image.fromarray(np.dstack([rgb, stored[..., 3:]]))
            image.save(draft, tiffinfo={TIFF_TAG: record} if record else {})
        return
    done, encoded = cv2.imencode(suffix, stored)
    if not done:
        raise CluieError(f"a {rgb.shape[1]}x{rgb.shape[0]} image doesn't fit the {suffix} format; use .png")
    atomic.write_bytes(path, with_record(encoded.tobytes(), suffix, record))


def list_images(folder: Path, recursive: bool = False) -> list[Path]:
    return [path for path in list_files(folder, recursive) if path.suffix.lower() in SUFFIXES and path.is_file()]


def list_files(folder: Path, recursive: bool = False) -> list[Path]:
    """In natural order, so that frame2 precedes frame10. Hidden files and folders are ignored.

    A subfolder that can't be read stands in the list in the place of its files.
    """
    found = []
    with os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            if not entry.is_dir(follow_symlinks=False):
                found.append(folder / entry.name)
            elif recursive:
                is_readable = os.access(entry, os.R_OK | os.X_OK)
                found += list_files(folder / entry.name, True) if is_readable else [folder / entry.name]
    return sorted(found, key=natural_key)


def natural_key(path: Path) -> tuple[str, str]:
    """Whole numbers go by their value, and so do decimals: 12.5 follows 12.25."""

    def padded(number: re.Match[str]) -> str:
        return f"{number[1]:0>24}.{number[2] or '':0<24}"

    return re.sub(r"(\d+)(?:\.(\d+))?", padded, str(path)), str(path)
