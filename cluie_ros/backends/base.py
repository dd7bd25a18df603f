"""What every back end offers: an image in, an image out."""

import abc
from typing import ClassVar

import numpy as np

from cluie_ros.base.arrays import Floats, Pixels
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.limits import MAX_NETWORK_PIXELS, check_image
from cluie_ros.weights import Weights


class Backend(abc.ABC):
    name: ClassVar[str]
    default_size: ClassVar[int]  # the side at which it keeps up with a camera
    on_gpu: ClassVar[bool] = False
    detail: str  # what really runs

    @abc.abstractmethod
    def __init__(self, weights: Weights, size: int | None, threads: int) -> None:
        """`size` is the side of the images to come, or None for any. Raises UnavailableError."""

    @abc.abstractmethod
    def _run(self, rgb: Pixels) -> Floats: ...

    def run(self, rgb: Pixels) -> Floats:
        """(H, W, 3) 8-bit RGB to the network's output, alike but float32 in 0..1. Safe from any thread."""
        check_image(rgb)
        if rgb.shape[0] * rgb.shape[1] > MAX_NETWORK_PIXELS:
            raise FrameError(
                f"the image is {rgb.shape[1]}x{rgb.shape[0]}, past the limit of {MAX_NETWORK_PIXELS:,} pixels "
                "for the network itself; use a size such as 256 in place of native"
            )
        enhanced = self._run(rgb)
        if not np.isfinite(enhanced).all():
            raise CluieError(f"the {self.name} back end gave NaN; check the weights, and run `cluie doctor`")
        return enhanced

    def close(self) -> None:  # noqa: B027 - most hold nothing that garbage collection doesn't free
        """Frees what it holds."""
