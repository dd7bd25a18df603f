"""Still pictures with all that goes with them: depth, transparency, pages, EXIF, XMP and the colour profile."""

import contextlib
import io
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, PngImagePlugin, TiffImagePlugin

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import FrameError
from cluie_ros.base.limits import MAX_PIXELS, check_frame_size
from cluie_ros.base.pixels import resize_area
from cluie_ros.base.provenance import OPENING
from cluie_ros.io.picture_files.curves import declared_gamma, in_srgb_curve
from cluie_ros.io.picture_files.inventory import inventory, jpeg_segments, png_chunks
from cluie_ros.io.picture_files.page import Page
from cluie_ros.io.picture_files.pictures import check_suffix, decode, open_header, read_file
from cluie_ros.io.picture_files.records import PNG_HEADER, TIFF_TAG, with_record
from cluie_ros.io.picture_files.upkeep import fresh_resources, fresh_xmp, with_thumbnail

# TIFF's and EXIF's numbers.
BITS, ORIENTATION, XMP, ICC, EXIF, GPS, INTEROPERABILITY = 258, 274, 700, 34675, 34665, 34853, 40965
LAYOUT_TAGS = {254, 255, *range(256, 260), 262, 266, 273, *range(277, 282), 284, 317, 320, *range(322, 326), 330}
LAYOUT_TAGS |= {*range(338, 342), 347, *range(512, 533)}
DEFLATE = 8
_SUBFILE, _OVERVIEW, _MASK = 254, 1, 4  # the tag, and two of its bits
_MAX_SAMPLE = 281
_PNG_RANGES = (b"sBIT", b"sRGB", b"gAMA", b"cICP")
_PHOTOSHOP, _GDAL_METADATA, _NO_DATA = 34377, 42112, 42113
_CARRIED = ("extended XMP", "IPTC", "a comment", "its gamma and primaries")  # and PNG's texts
_IN_METADATA = ("EXIF", "XMP", "the colour profile")
# By orientation: whether the stored picture is transposed, and then how its rows and columns run.
TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}
XMP_MARK = b"http://ns.adobe.com/xap/1.0/\0"
MAX_PAGE_PIXELS = 4 * MAX_PIXELS  # over all the pages of a file
HOLDS = {  # suffix: what such a file can hold
    **dict.fromkeys((".jpg", ".jpeg"), frozenset({"metadata"})),
    **dict.fromkeys((".tif", ".tiff"), frozenset({"metadata", "transparency", "16 bits", "further pages", "its mask"})),
    ".png": frozenset({"metadata", "transparency", "16 bits"}),
    ".webp": frozenset({"metadata", "transparency"}),
    ".ppm": frozenset({"16 bits"}),
    ".bmp": frozenset(),
}


def _upright(stored: Array, orientation: int) -> Array:
    transposed, rows, columns = TURNS.get(orientation, (0, 1, 1))
    return np.ascontiguousarray((stored.swapaxes(0, 1) if transposed else stored)[::rows, ::columns])


def _as_stored(upright: Array, orientation: int) -> Array:
    return _upright(upright, {6: 8, 8: 6}.get(orientation, orientation))


def _descriptive_tags(exif: Image.Exif) -> dict[int, Any]:
    tags = {tag: value for tag, value in exif.items() if tag not in {*LAYOUT_TAGS, XMP, ICC, EXIF, GPS}}
    for tag in (EXIF, GPS):
        if inner := {key: value for key, value in exif.get_ifd(tag).items() if key != INTEROPERABILITY}:
            tags[tag] = inner
    if OPENING in str(tags.get(TIFF_TAG)) and not (history := tags.pop(TIFF_TAG)).startswith(OPENING):
        tags[TIFF_TAG] = history.partition(OPENING)[0].rstrip()
    if isinstance(tags.get(_PHOTOSHOP), bytes):
        tags[_PHOTOSHOP] = fresh_resources(tags[_PHOTOSHOP])
    if isinstance(tags.get(_GDAL_METADATA), str):
        tags[_GDAL_METADATA] = re.sub(r'\s*<Item name="STATISTICS_.*?</Item>', "", tags[_GDAL_METADATA])
    return tags


def _metadata(image: Any) -> dict[str, Any]:
    exif, info = image.getexif(), image.info
    xmp = info.get("xmp") or info.get("XML:com.adobe.xmp") or exif.get(XMP) or b""
    for _, segment in getattr(image, "applist", ()):
        xmp = xmp or (segment.removeprefix(XMP_MARK) if segment.startswith(XMP_MARK) else b"")
    block = info.get("exif", b"")  # as it is, since a maker's notes hold offsets into it
    if (image.format == "TIFF" or not block) and (tags := _descriptive_tags(exif)):
        (copy := Image.Exif()).update(tags)
        block = copy.tobytes()
    return {
        "orientation": exif.get(ORIENTATION, 1),
        "exif": block if not block or block.startswith(b"Exif") else b"Exif\0\0" + block,
        "xmp": xmp.encode() if isinstance(xmp, str) else bytes(xmp),
        "profile": b"" if image.mode == "CMYK" else info.get("icc_profile") or b"",
        "dpi": dpi if (dpi := tuple(map(float, info.get("dpi", ())))) and 1 < min(dpi) <= max(dpi) < 65536 else None,
    }


def _is_deep(image: Any, data: bytes) -> bool:
    """Pillow would narrow colour to 8 bits."""
    if image.format == "TIFF":
        return bool(np.max(image.tag_v2.get(BITS, 8)) > 8)
    if image.format == "PPM":
        return bool(decode(data, cv2.IMREAD_UNCHANGED).dtype != np.uint8)
    return bool(image.format == "PNG" and data[24] > 8)


def _declared_bits(image: Any, data: bytes, has_profile: bool) -> int:
    """A colour profile describes the whole range. PNG's sBIT promises that the samples were scaled up to it."""
    if image.format == "TIFF" and (peak := image.tag_v2.get(_MAX_SAMPLE)):
        return int(np.max(peak)).bit_length()
    if image.format == "PPM":
        return int(re.sub(rb"#.*", b"", data[:4096]).split()[3]).bit_length()
    described = image.format == "PNG" and any(chunk[4:8] in _PNG_RANGES for _, chunk in png_chunks(data))
    return 16 if has_profile or described else 0


def _page(image: Any, data: bytes, deep_samples: Array | None) -> Page:
    metadata, tags = _metadata(image), dict(getattr(image, "tag_v2", {}))
    turned = image.format == "TIFF" and (deep_samples is None or ORIENTATION in tags)  # by the library that reads it
    unread = "CMYK, which becomes RGB" if image.mode == "CMYK" else ""
    if image.format != "TIFF" and getattr(image, "n_frames", 1) > 1:
        unread = f"{image.n_frames - 1} more pictures"
    if deep_samples is None:
        clear = image.mode in ("RGBA", "RGBa", "LA", "PA") or "transparency" in image.info
        samples = np.atleast_3d(np.asarray(image.convert(("L" if image.mode in "1LA" else "RGB") + "A" * clear)))
    elif deep_samples.dtype != np.uint16:
        raise FrameError(f"its samples are {deep_samples.dtype}; expected whole numbers of 8 or 16 bits")
    else:
        samples = np.atleast_3d(deep_samples)
        samples = samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.shape[2] > 2 else samples
    if tags.get(277, 0) > max(samples.shape[2], len(image.getbands()) * (image.mode == "CMYK")):
        unread = "its further bands"
    if re.fullmatch(r"\d+(\.0*)?", no_data := str(tags.get(_NO_DATA, "")).strip("\0 ")):
        metadata["no_data"] = int(float(no_data)) if float(no_data) <= np.iinfo(samples.dtype).max else None
    if deep_samples is not None:
        metadata["declared_bits"] = _declared_bits(image, data, bool(metadata["profile"]))
    metadata["gamma"] = declared_gamma(data, image.format, metadata["profile"], grey=samples.shape[2] < 3)
    if not turned:
        samples = _upright(samples, metadata["orientation"])
    alpha = samples[..., -1] if samples.shape[2] in (2, 4) else None
    return Page(
        np.ascontiguousarray(samples[..., : 3 if samples.shape[2] > 2 else 1]), alpha, **metadata, unread=unread
    )


def _blocks(data: bytes, kind: str) -> tuple[bytes, ...]:
    blocks = []
    for name, block in png_chunks(data) if kind == "PNG" else jpeg_segments(data) if kind in ("JPEG", "MPO") else ():
        if name == "IPTC":
            body = fresh_resources(block[4:])
            block = block[:2] + (len(body) + 2).to_bytes(2, "big") + body
        if name in _CARRIED or name.startswith("the text") or block[4:8] in (b"sRGB", b"oFFs"):
            blocks.append(block)
    return tuple(blocks)


def _pages(data: bytes) -> list[Page]:
    if data[:2] in (b"II", b"MM"):  # Pillow reads a mask only if it claims to be an ordinary picture of one bit
        for entry in (("<" if data[:2] == b"II" else ">") + each for each in ("HHIH", "HHQH")):
            data = data.replace(struct.pack(entry, 262, 3, 1, 4), struct.pack(entry, 262, 3, 1, 1))
    image: Any = open_header(data)
    pages, pixels, deep = list[Page](), 0, list[Array]()
    try:
        held: dict[str, Any] = {"inventory": inventory(data, image), "blocks": _blocks(data, image.format)}
        kinds = []
        for number in range(image.n_frames if image.format == "TIFF" else 1):
            image.seek(number)
            check_frame_size(*image.size)
            kinds.append(image.tag_v2.get(_SUBFILE, 0) & (_OVERVIEW | _MASK) if number else 0)
            if (pixels := pixels + image.width * image.height) > MAX_PAGE_PIXELS:
                raise FrameError(f"its pages are past the limit of {MAX_PAGE_PIXELS:,} pixels in all; split it")
        for number, kind in enumerate(kinds):
            image.seek(number)
            if kind == _OVERVIEW:
                pages[-1] = replace(pages[-1], overviews=(*pages[-1].overviews, (image.height, image.width)))
            elif kind == _MASK and (image.height, image.width) == pages[-1].samples.shape[:2]:
                pages[-1] = replace(pages[-1], valid=np.asarray(image.convert("L")) > 0)
            elif not kind:
                if (is_deep := _is_deep(image, data)) and not deep:
                    deep = _deep_pages(data, len(kinds) if kinds.count(0) > 1 else 1)
                pages.append(replace(_page(image, data, deep[number] if is_deep else None), **held))
    except FrameError:
        raise
    except (OSError, ValueError, SyntaxError, TypeError, KeyError, IndexError, EOFError, cv2.error) as error:
        raise FrameError("the compressed picture is damaged or cut short") from error
    return pages


def _deep_pages(data: bytes, count: int) -> list[Array]:
    if count == 1:
        return [decode(data, cv2.IMREAD_UNCHANGED)]
    if not hasattr(cv2, "imdecodemulti"):
        raise FrameError(f"it has {count} pages of 16 bits, which needs OpenCV 4.7 or later")
    return list(cv2.imdecodemulti(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)[1])


def has_deep_samples(path: Path) -> bool:
    """Whether it may have 16 bits a sample, as far as its first bytes tell."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        head = file.read(PNG_HEADER)
        return head[24:25] == b"\x10" if head.startswith(b"\x89PNG") else head[:2] in (b"II", b"MM")
    return False


def read_pages(path: Path, name: str = "") -> list[Page]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return read_file(path, _pages, name)


def _tiff(samples: Array, directory: Any, file: Any) -> None:
    """Pillow writes the tags, but can't write 16-bit colour, so the one strip is ours. Booleans are a mask."""
    (height, width, channels), mask = samples.shape, samples.dtype == bool
    stored = np.packbits(samples[..., 0], axis=1) if mask else samples.astype(samples.dtype.newbyteorder("<"))
    strip, bits = zlib.compress(stored.tobytes(), 1), 1 if mask else 8 * samples.itemsize
    layout = {256: width, 257: height, BITS: (bits,) * channels, 259: DEFLATE, 262: 4 if mask else 1 + (channels > 2)}
    layout |= {273: 0, 277: channels, 278: height, 279: len(strip)} | ({338: 2} if channels in (2, 4) else {})
    directory.update(layout)
    directory.save(file)
    file.write(strip)
    file.newFrame()


def _companions(samples: Array, page: Page) -> Iterator[tuple[int, Array]]:
    """A page's mask and its overviews, made anew, each with its kind."""
    valid, empty = page.valid, page.empty
    if valid is not None:
        yield _MASK, valid[..., None]
    for shape in page.overviews:
        height, width = shape[:: -1 if page.orientation > 4 else 1]
        weights = (
            np.ones(samples.shape[:2], np.float32)
            if empty is None
            else _as_stored(~empty, page.orientation).astype(np.float32)
        )
        share = resize_area(weights, width, height)[..., None]
        small = np.atleast_3d(resize_area(samples * weights[..., None], width, height)) / np.maximum(share, 1e-6)
        yield _OVERVIEW, np.where(share > 0, np.rint(small), page.no_data or 0).astype(samples.dtype)
        if valid is not None:
            yield _OVERVIEW | _MASK, share > 0


def _directory(page: Page, record: str) -> Any:
    directory: Any = TiffImagePlugin.ImageFileDirectory_v2()
    if page.exif:
        (exif := Image.Exif()).load(page.exif)
        directory.update(_descriptive_tags(exif))
    if page.dpi and 282 not in directory:
        directory.update({282: page.dpi[0], 283: page.dpi[1], 296: 2})
    directory.update({tag: value for tag, value in ((XMP, page.xmp), (ICC, page.profile)) if value})
    if record:
        directory[TIFF_TAG] = f"{directory.get(TIFF_TAG, '')}\n{record}".lstrip()
    if 0 < page.declared_bits < 16:
        directory[_MAX_SAMPLE] = (page.peak,) * page.samples.shape[2]
    return directory


def _saved(samples: Array, kind: str, page: Page, **options: Any) -> bytes:
    known = {"exif": page.exif, "icc_profile": page.profile, "dpi": page.dpi}
    picture, file = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples), io.BytesIO()
    picture.save(file, kind, **{name: value for name, value in known.items() if value}, **options)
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
        return plain[:at] + xmp * bool(page.xmp) + segments + plain[at:]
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


def write_pages(path: Path, pages: list[Page], record: str = "") -> list[str]:
    """Gives what had to be left out. `record` says what made the image."""
    check_suffix(path)
    suffix, file, first = path.suffix.lower(), io.BytesIO(), pages[0]
    holds = HOLDS[suffix]
    had = {
        "metadata": first.exif or first.xmp or first.profile,
        "transparency": first.alpha is not None,
        "16 bits": first.samples.dtype == np.uint16,
        "further pages": len(pages) > 1,
        "its mask": first.valid is not None,
    }

    can_declare_curve = "metadata" in holds if first.profile else suffix == ".png"
    if not can_declare_curve:
        pages = list(map(in_srgb_curve, pages))

    def stored(page: Page) -> Array:
        samples = (
            np.dstack([page.samples, page.alpha])
            if page.alpha is not None and "transparency" in holds
            else page.samples
        )
        if samples.dtype == np.uint16 and "16 bits" not in holds:
            samples = _eight_bits(samples, page)
        return _as_stored(samples, page.orientation if page.exif and "metadata" in holds else 1)

    def renewed(page: Page) -> Page:
        exif = page.exif and with_thumbnail(page.exif, _preview(page))
        return replace(page, exif=exif, xmp=fresh_xmp(page.xmp, suffix in (".jpg", ".jpeg")))

    try:
        if "further pages" in holds:
            with contextlib.closing(TiffImagePlugin.AppendingTiffWriter(file)) as appender:
                for page in map(renewed, pages):
                    _tiff(stored(page), _directory(page, record), appender)
                    for kind, samples in _companions(stored(page), page):
                        (directory := TiffImagePlugin.ImageFileDirectory_v2())[_SUBFILE] = kind
                        _tiff(samples, directory, appender)
                data = file.getvalue()  # Pillow 9 closes the file with the appender
        else:
            data = with_record(_encoded(stored(pages[0]), renewed(pages[0]), suffix), suffix, record)
    except (OSError, ValueError, OverflowError, TypeError, cv2.error) as error:
        raise FrameError(f"can't write {path}: the picture doesn't fit that format ({error}); use .png") from error
    atomic.write_bytes(path, data)
    excused = {*inventory(data, open_header(data)), *_IN_METADATA}  # which `had` answers for
    missing = [what for what, there in had.items() if there and what not in holds]
    return missing + [what for what in first.inventory if what not in excused] + [first.unread] * bool(first.unread)


def _eight_bits(samples: Array, page: Page) -> Array:
    """Transparency always spans all 16 bits."""
    peaks = [page.peak or 65535] * page.samples.shape[2] + [65535]
    scaled: Array = np.rint(samples * (255 / np.array(peaks[: samples.shape[2]])))
    return scaled.clip(0, 255).astype(np.uint8)


def _preview(page: Page) -> Array:
    step = max(1, max(page.samples.shape) // 640)
    small = _as_stored(page.samples[::step, ::step], page.orientation)
    return (small if small.dtype == np.uint8 else _eight_bits(small, page)).repeat(3 // small.shape[2], axis=2)
