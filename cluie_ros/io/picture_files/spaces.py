"""The transfer curve that an image declares. The network is trained on sRGB's, so another is converted to that."""

import dataclasses
import functools
import io

import numpy as np
from PIL import Image, ImageCms

from cluie_ros.base.arrays import Array
from cluie_ros.io.picture_files.inventory import png_chunks
from cluie_ros.io.picture_files.page import Page

NEAR_SRGB = 1.9, 2.45  # gammas that need no conversion; FFmpeg gives stills from ordinary video 1.96
_CICP_LINEAR = 8
_GREYS = np.arange(48, 224)  # at which a profile's curve is read


def _to_light(tones: Array) -> Array:
    return np.where(tones <= 0.04045, tones / 12.92, ((tones + 0.055) / 1.055) ** 2.4)


def _to_tones(light: Array) -> Array:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


@functools.lru_cache(maxsize=8)
def _profile_gamma(profile: bytes, mode: str) -> float | None:
    """By the colour management library's own rendering of a grey ramp."""
    ramp = Image.fromarray(_GREYS.astype(np.uint8)[None]).convert(mode)
    try:
        shown = ImageCms.profileToProfile(ramp, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError:
        return None  # viewers ignore such a profile too
    light = _to_light(np.asarray(shown)[0, :, 1].clip(1) / 255)
    return float(np.median(np.log(light) / np.log(_GREYS / 255)))


def _png_gamma(data: bytes) -> float | None:
    chunks = {chunk[4:8]: chunk[8:-4] for _, chunk in png_chunks(data)}
    if b"cICP" in chunks:
        return 1.0 if chunks[b"cICP"][1] == _CICP_LINEAR else None
    stored = int.from_bytes(chunks.get(b"gAMA", b""), "big")
    return 100_000 / stored if stored and b"sRGB" not in chunks else None


def declared_gamma(data: bytes, kind: str | None, profile: bytes, grey: bool) -> float | None:
    """The power that takes the file's samples to linear light. None for sRGB's curve, one near it, or none stated."""
    gamma = None
    if profile:
        gamma = _profile_gamma(profile, "L" if grey else "RGB")
    elif kind == "PNG":
        gamma = _png_gamma(data)
    return gamma if gamma and gamma > 0 and not NEAR_SRGB[0] < gamma < NEAR_SRGB[1] else None


def _peak(page: Page) -> int:
    return page.peak or 2 ** (page.declared_bits or 8 * page.samples.itemsize) - 1


def in_srgb_curve(page: Page) -> Page:
    """In 16 bits, if it had to be converted."""
    if not page.gamma:
        return page
    light = (np.arange(np.iinfo(page.samples.dtype).max + 1) / _peak(page)).clip(0, 1) ** page.gamma
    table = np.rint(65535 * _to_tones(light)).astype(np.uint16)
    alpha = page.alpha if page.alpha is None or page.alpha.dtype == np.uint16 else page.alpha.astype(np.uint16) * 257
    no_data = None if page.no_data is None else int(table[page.no_data])
    return dataclasses.replace(
        page, samples=table[page.samples], alpha=alpha, no_data=no_data, gamma=None, declared_bits=16, peak=65535
    )


def in_own_curve(page: Page, converted: Array) -> Page:
    """`page` with the samples of `converted`, which come from enhancing `in_srgb_curve(page)`."""
    assert page.gamma
    table = _peak(page) * _to_light(np.arange(65536) / 65535) ** (1 / page.gamma)
    change = table[converted] - table[in_srgb_curve(page).samples]  # so that no change is exactly none
    return page.showing(np.rint(page.samples + change).clip(0, _peak(page)), _peak(page))
