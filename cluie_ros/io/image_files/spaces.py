"""The colour space that an image declares, and its page in the working space."""

import dataclasses
import functools
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from cluie_ros.base.arrays import Array
from cluie_ros.base.colour_space import FROM_XYZ, WHITE, ColourSpace, Curve, to_light
from cluie_ros.io.image_files.page import Page

NEAR_SRGB = 1.9, 2.45  # gammas that need no conversion; FFmpeg gives stills from ordinary video 1.96
SAME_PRIMARIES = 0.03  # the largest term by which their matrix may differ from the identity
_GREYS = np.arange(8, 224)  # at which a profile's curve is read


def _of_gamma(gamma: float) -> ColourSpace | None:
    return ColourSpace(gamma) if gamma > 0 and not NEAR_SRGB[0] < gamma < NEAR_SRGB[1] else None


def _primaries(profile: Any) -> tuple[float, ...] | None:
    if not (profile.red_colorant and profile.green_colorant and profile.blue_colorant):
        return None
    matrix = FROM_XYZ @ np.array([profile.red_colorant[0], profile.green_colorant[0], profile.blue_colorant[0]]).T
    if np.abs(matrix - np.eye(3)).max() < SAME_PRIMARIES or abs(np.linalg.det(matrix)) < 0.1:
        return None
    return tuple((matrix / matrix.sum(axis=1, keepdims=True)).ravel())


@functools.lru_cache(maxsize=8)
def of_profile(data: bytes, is_grey: bool) -> ColourSpace | None:
    """The curve is read from the colour management library's own rendering of a grey ramp."""
    ramp = Image.fromarray(_GREYS.astype(np.uint8)[None]).convert("L" if is_grey else "RGB")
    try:
        profile = ImageCms.getOpenProfile(io.BytesIO(data))
        rendered = ImageCms.profileToProfile(ramp, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError:
        return None  # viewers ignore such a profile too
    shown = np.asarray(rendered)[0, :, 1]
    gamma = float(np.median(np.log(to_light(shown.clip(1) / 255)) / np.log(_GREYS / 255)))
    if not (primaries := _primaries(profile.profile)) or gamma <= 0:
        return _of_gamma(gamma)
    curve: Curve = "sRGB" if np.abs(shown - _GREYS).max() <= 1 else gamma
    return ColourSpace(curve, primaries)


def of_png(chunks: Sequence[bytes]) -> ColourSpace | None:
    bodies = {chunk[4:8]: chunk[8:-4] for chunk in chunks}
    if len(coded := bodies.get(b"cICP", b"")) > 1:
        return ColourSpace.coded(coded[0], coded[1])
    stored = int.from_bytes(bodies.get(b"gAMA", b""), "big")
    return _of_gamma(100_000 / stored) if stored and b"sRGB" not in bodies else None


def _peak(page: Page) -> int:
    """Floats may run to 1, to 255 or to 65535, and some highlights past that."""
    if page.peak or page.samples.dtype.kind != "f":
        return page.peak or 2 ** (page.declared_bits or 8 * page.samples.itemsize) - 1
    sparse = page.samples[::4, ::4]
    scene = sparse[np.isfinite(sparse) & (sparse > 0) & (sparse != page.no_data)]
    usual = np.median(scene) if scene.size else 0
    return 1 if usual <= 1 else 255 if usual <= 255 else WHITE


def in_working_space(page: Page) -> Page:
    """In 16 bits, if it had to be converted."""
    if not page.is_foreign:
        return page
    samples, alpha, peak, empty = page.samples, page.alpha, _peak(page), page.empty
    if alpha is not None and alpha.dtype != np.uint16:
        alpha = _as_16_bits(alpha, 255 if alpha.dtype == np.uint8 else peak)
    if samples.dtype.kind == "f":
        samples, peak = _as_16_bits(samples, peak), WHITE
    if page.space:
        samples = page.space.to_working(samples, peak)
    is_marked_by_samples = page.no_data is not None or page.samples.dtype.kind == "f"
    valid = ~empty if is_marked_by_samples and empty is not None else page.valid
    return dataclasses.replace(
        page, samples=samples, alpha=alpha, valid=valid, no_data=None, space=None, declared_bits=16, peak=WHITE
    )


def _as_16_bits(samples: Array, peak: int) -> Array:
    scaled: Array = np.rint(np.nan_to_num(samples.astype(np.float32)).clip(0, peak) * (WHITE / peak)).astype(np.uint16)
    return scaled


def in_own_space(page: Page, before: Page, after: Page) -> Page:
    """`page`, changed as `before` was into `after` in the working space. An unchanged pixel keeps its very samples."""
    are_floats, peak, samples = page.samples.dtype.kind == "f", _peak(page), after.samples
    if page.space:
        samples = page.space.from_working(samples, WHITE if are_floats else peak)
    if are_floats:
        samples = samples * np.float32(peak / WHITE)
    unchanged = (before.samples == after.samples).all(axis=2, keepdims=True)
    return page.showing(np.where(unchanged, page.samples, samples), peak)
