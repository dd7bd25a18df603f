"""Enhances still images."""

import numbers
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from cluie_ros.backends import Backend, Size, open_backend
from cluie_ros.base.arrays import Pixels, to_floats, to_pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame, Frame, masked
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE, check_image
from cluie_ros.base.mask import Mask
from cluie_ros.base.provenance import digest, make_record
from cluie_ros.base.schema import expect
from cluie_ros.correction import maps
from cluie_ros.correction.colour_map import ColourMap, toned
from cluie_ros.correction.detail import Detail, contrast_in_effect, judge_noise, rendered
from cluie_ros.correction.fitting import grey_if_it_was
from cluie_ros.correction.grid import (
    IDENTITY,
    LEVELS_SIZE,
    Correction,
    apply,
    blend,
    fit,
    fit_one,
    levels_correction,
    shrink,
)
from cluie_ros.correction.light_field import Range
from cluie_ros.correction.masks import MaskLike, open_mask
from cluie_ros.weights import describe_weights, load_weights
from cluie_ros.weights.file import PathLike, weights_record

if TYPE_CHECKING:
    from cluie_ros.calibration import Errors

T = TypeVar("T")

HELD_IMAGES = 25  # from which one map for a whole survey is made
MODES = ("cluie", "levels")
AUTO_LEVELS = {"correction": "auto-levels"}


def spread(items: Sequence[T], count: int = HELD_IMAGES) -> list[T]:
    """At most `count` of them, from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(count, len(items)))]


class Enhancer:
    """Runs the network on an image shrunk to `size` x `size`, and carries the result to the full image.

    `weights` is "open", the default, for any use; "research" or "photo", for non-commercial use; or a file.
    `size=None` runs the network on the image itself, and `size="auto"` takes what suits the back end for
    video. `strength` goes from 0, the input, to 1. `mode="levels"` is a plain stretch that reads no weights.
    `contrast` raises faint detail, from 0 to 1. By default it is 0.5, or 0 with a held map or `size=None`.
    `mask` is what isn't the scene: an image or an array that is white
    on the scene, or rectangles to leave out as (x, y, width, height) in shares of the frame.
    `map` is a file from `save_map`. Every image gets that map, and no network is loaded.
    Raises CluieError, with the remedy in its message.
    """

    def __init__(
        self,
        backend: str = "auto",
        weights: PathLike | None = None,
        size: Size = 256,
        strength: float = 1.0,
        *,
        mode: str = "cluie",
        threads: int | None = None,
        contrast: float | None = None,
        mask: MaskLike | None = None,
        map: PathLike | None = None,
    ) -> None:
        sized = size in (None, "auto") or (isinstance(size, numbers.Integral) and MIN_SIZE <= int(size) <= MAX_SIZE)
        expect(sized, "size", size, f"a whole number from {MIN_SIZE} to {MAX_SIZE}, or None for the image's own")
        for name, share in (("strength", strength), ("contrast", 0 if contrast is None else contrast)):
            expect(isinstance(share, numbers.Real) and 0 <= float(share) <= 1, name, share, "0 to 1")
        expect(mode in MODES, "mode", mode, " or ".join(MODES))
        expect(threads is None or (isinstance(threads, int) and 0 < threads <= 256), "threads", threads, "1 to 256")
        self.strength, self.contrast, self.mask = strength, contrast, open_mask(mask)
        self.held: ColourMap | None = None
        self.backend: Backend | None = None
        self.size: int | None = LEVELS_SIZE
        self.summary = "levels, with no network"
        self.weights: str | None = None  # which are in use, and their terms
        self._method = AUTO_LEVELS
        self._held_method: dict[str, str] = {}  # of a held map that the weights did not make
        self._held_source = ""
        self._unopened = (backend, weights, size, threads) if mode == "cluie" else None
        if map:
            self.load_map(map)
            self.summary = f"the map {os.path.basename(map)}, with no network"
        else:
            self._open()

    def _open(self) -> None:
        if self._unopened:
            backend, weights, size, threads = self._unopened
            loaded = load_weights(weights)
            opened = open_backend(backend, loaded, size, threads)
            self.weights, self._unopened = describe_weights(weights, loaded), None
            self._method = weights_record(weights, loaded)
            self.backend, self.size, self.summary = opened.backend, opened.size, opened.summary()

    @property
    def whole_images(self) -> bool:
        """Whether the network runs on each image itself, with no correction in between."""
        return self.size is None and self.held is None

    @property
    def is_bare(self) -> bool:
        """Whether one transform, or the network alone, is promised."""
        return self.size is None or self.held is not None

    @property
    def bit_depth(self) -> int:
        """That a saved map expects of 16-bit samples which don't state theirs; 0 if it wasn't made from such."""
        return self.held.bit_depth if self.held else 0

    @property
    def method(self) -> dict[str, str]:
        """What corrects the colours: the weights and their terms, a saved map, or auto-levels."""
        return self._held_method or self._method

    def record(self, source: str, one_transform: bool = False, **settings: object) -> str:
        """What made an output. `settings` are the caller's, and with `one_transform` it will hold a matrix."""
        own = {
            "size": self.size,
            "strength": self.strength,
            "contrast": contrast_in_effect(self.contrast, one_transform or self.is_bare),
        }
        mask = self.mask.digest() if self.mask else None
        return make_record(self.method, {**own, "mask": mask, **settings}, source)

    def enhance(self, rgb: Pixels, range: Range = None) -> Pixels:
        """HxWx3 uint8 RGB, in and out. `range` is for a survey map: metres, or a depth image in metres."""
        check_image(rgb)
        is_image = isinstance(range, np.ndarray) and range.ndim == 2 and range.size
        expect(range is None or is_image or isinstance(range, numbers.Real), "range", range, "metres, or an HxW array")
        return self.still(masked(Frame(rgb), self.mask), range).packed().pixels

    def still(self, frame: AnyFrame, distance: Range = None) -> AnyFrame:
        """A frame of the same kind. It carries its own mask."""
        if self.backend and self.whole_images and isinstance(frame, Frame):
            enhanced = self._at_native_size(self.backend, frame.rgb(), frame.mask)
            return Frame(frame.from_rgb(enhanced), frame.order, frame.mono)
        held, detail = self.held, self.detail(frame, self.strength)
        whole = held.correction(distance) if held else self.correction(frame)
        if held:
            frame = toned(frame, held.curves_at(self.strength))
        return rendered(frame, blend(IDENTITY, whole, self.strength), detail)

    def detail(self, frame: AnyFrame, strength: float) -> Detail | None:
        contrast = contrast_in_effect(self.contrast, self.is_bare)
        return Detail(contrast, strength, judge_noise(frame)) if contrast else None

    def _at_native_size(self, backend: Backend, rgb: Pixels, mask: Mask | None) -> Pixels:
        scene = np.array(rgb, order="C")
        if mask:
            mask.fill(scene, rgb.shape[:2])
        enhanced = grey_if_it_was(scene, backend.run(scene))
        if self.contrast:
            result = Frame(to_pixels(enhanced))
            enhanced = to_floats(rendered(result, IDENTITY, self.detail(result, 1.0)).packed().pixels)
        raw = to_floats(rgb)
        blended = to_pixels(raw + self.strength * (enhanced - raw))
        return np.where(mask.hidden(rgb.shape[:2])[..., None], rgb, blended) if mask else blended

    def correction(self, frame: AnyFrame) -> Correction:
        """At full strength."""
        small = shrink(frame, self.size or LEVELS_SIZE)
        return fit(small, self.backend.run(small)) if self.backend else levels_correction(small)

    def one_map(self, frames: Sequence[AnyFrame]) -> Correction:
        """The single colour matrix that suits all of these best, at full strength."""
        smalls = [shrink(frame, self.size or LEVELS_SIZE) for frame in spread(frames)]
        if self.backend:
            return fit_one(smalls, [self.backend.run(small) for small in smalls])
        return fit_one(smalls, [to_floats(apply(Frame(small), levels_correction(small))) for small in smalls])

    def hold(self, pictures: Sequence[Pixels] | None) -> None:
        """Gives every image from now on one colour matrix, made from these: a survey, or both cameras. None lets go."""
        self._open()
        self._held_method = {}
        if pictures is None:
            self.held = None
            return
        expect(len(pictures), "the number of images to hold", len(pictures), "at least one")
        for image in (chosen := spread(pictures)):
            check_image(image)
        self.held = ColourMap(self.one_map([Frame(image, mask=self.mask) for image in chosen]))
        self._held_source = f"{len(chosen)} images {digest(b''.join(each[::8].tobytes() for each in chosen))}"

    def calibrate(self, rgb: Pixels, reference: Pixels | None = None) -> "Errors":
        """Holds the map that fits the 24-patch chart in `rgb`, or else that takes `rgb` to `reference`."""
        from cluie_ros.calibration import calibrate_image

        for image in (rgb, reference):
            if image is not None:
                check_image(image)
        calibration = calibrate_image(rgb, reference)
        self.held = calibration.colour_map.as_saved()
        self._held_method = calibration.method
        self._held_source = f"an image {digest(rgb[::8].tobytes())}"
        return calibration.errors

    def save_map(self, path: PathLike) -> None:
        """Writes the held map. From then on it is applied exactly as whoever loads the file will apply it."""
        if self.held is None:
            raise CluieError("no map is held; call hold() with some images first")
        maps.save_map(path, self.held, self.record(self._held_source, bit_depth=self.bit_depth))
        self.held = self.held.as_saved()

    def load_map(self, path: PathLike) -> None:
        """Gives every image from now on the map in that file."""
        self.held = maps.load_map(path)
        self._held_method = maps.map_record(path, self.held)

    def close(self) -> None:
        if self.backend:
            self.backend.close()
