"""A decoded image: pixels of three bytes, or the planes that a video decoder gives."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array, Pixels
from cluie_ros.base.mask import Mask, Shape
from cluie_ros.base.pixels import resize, resize_area

BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # red's and blue's shares of luma


@dataclass(frozen=True)
class Frame:
    """Left in the camera's channel order, so that it needs no copy."""

    pixels: Array  # as Pixels, but OpenCV's annotations keep no dtype
    order: Literal["rgb", "bgr"] = "rgb"
    mono: bool = False  # the three channels are one
    mask: Mask | None = None

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1]

    def rgb(self) -> Pixels:
        return self.pixels if self.order == "rgb" else _swapped(self.pixels)

    def bgr(self) -> Pixels:
        return self.pixels if self.order == "bgr" else _swapped(self.pixels)

    def from_rgb(self, rgb: Pixels) -> Pixels:
        """`rgb` in this frame's channel order, and grey if this frame is."""
        if self.mono:
            grey: Pixels = np.rint(rgb @ LUMA).astype(np.uint8)[..., None].repeat(3, axis=2)
            return grey
        return Frame(rgb, self.order).rgb()

    def sparse(self, step: int) -> "Frame":
        """A view of one row in `step`."""
        return Frame(self.pixels[::step], self.order, self.mono, self.mask)

    def packed(self) -> "Frame":
        return self


def _swapped(pixels: Pixels) -> Pixels:
    return np.stack([pixels[..., 2], pixels[..., 1], pixels[..., 0]], axis=-1)  # quicker than a reversed copy


def yuv_matrix(shares: tuple[float, float], full_range: bool, bits: int = 8) -> Array:
    """(4, 4): from (r, g, b, 1) in 0..1 to the stored (y, u, v, 1)."""
    red, blue = shares
    luma, unit = np.array([red, 1 - red - blue, blue]), 2 ** (bits - 8)
    rows = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    spans = np.full(3, 2**bits - 1) if full_range else np.array([219, 224, 224]) * unit
    origin = np.array([0 if full_range else 16, 128, 128]) * unit
    return np.vstack([np.column_stack([rows * spans[:, None], origin]), [0, 0, 0, 1]])


@dataclass(frozen=True)
class Planes:
    """Three planes of 8 or 16 bits a sample: YUV, whose last two may be halved, or deep RGB."""

    planes: tuple[Array, ...]
    matrix: Array  # (4, 4), from (r, g, b, 1) in 0..1 to the samples
    peak: int = 255
    interlaced: bool = False
    mono: bool = False
    mask: Mask | None = None

    @classmethod
    def of(cls, frame: Frame, matrix: Array, halved: bool = True) -> "Planes":
        """8-bit YUV, as 4:2:0 or else 4:4:4."""
        columns = [0, 1, 2, 3] if frame.order == "rgb" else [2, 1, 0, 3]
        y, u, v = cv2.split(cv2.transform(frame.pixels, matrix[:3, columns] / [255, 255, 255, 1]))
        height, width = (-(-length // (1 + halved)) for length in frame.shape)
        return cls((y, resize_area(u, width, height), resize_area(v, width, height)), matrix)

    @property
    def shape(self) -> Shape:
        return self.planes[0].shape[0], self.planes[0].shape[1]

    @property
    def is_rgb(self) -> bool:
        return not self.matrix[0, 1]

    def sparse(self, step: int) -> "Planes":
        """A view of one row in `step`, fit only to be shrunk."""
        return dataclasses.replace(self, planes=tuple(plane[::step] for plane in self.planes))

    def pixels_of(self, planes: list[Array], order: Literal["rgb", "bgr"]) -> Pixels:
        """From planes that are stored like these, and are all of one size."""
        samples = cv2.merge(planes)
        rows = 255 * np.linalg.inv(self.matrix)[[0, 1, 2] if order == "rgb" else [2, 1, 0]]
        pixels: Array = cv2.transform(samples, rows)
        return pixels if pixels.dtype == np.uint8 else np.minimum(pixels, 255).astype(np.uint8)

    def packed(self) -> Frame:
        height, width = self.shape
        whole = [resize(plane, width, height, cv2.INTER_NEAREST) for plane in self.planes]
        return Frame(self.pixels_of(whole, "bgr"), "bgr", self.mono, self.mask)

    def recoloured(self, change: Callable[[Array], Array], matrix: Array) -> "Planes":
        """`change` takes and gives 16-bit RGB at full size. The result is laid out like these, by `matrix`."""
        (height, width), scale = self.shape, np.array([65535, 65535, 65535, 1])
        whole = [resize(plane, width, height, cv2.INTER_NEAREST).astype(np.uint16) for plane in self.planes]
        rgb = change(cv2.transform(cv2.merge(whole), 65535 * np.linalg.inv(self.matrix)[:3]))
        stored = zip(cv2.split(cv2.transform(rgb, matrix[:3] / scale)), self.planes, strict=True)
        planes = (resize_area(new, *old.shape[::-1]).clip(max=self.peak).astype(old.dtype) for new, old in stored)
        return dataclasses.replace(self, planes=tuple(planes), matrix=matrix)


AnyFrame = Frame | Planes
SomeFrame = TypeVar("SomeFrame", bound=AnyFrame)


def masked(frame: SomeFrame, mask: Mask | None) -> SomeFrame:
    return dataclasses.replace(frame, mask=mask)
