"""Enhances still pictures."""

import numbers

from cluie_ros.arrays import Picture, to_floats, to_picture
from cluie_ros.backends import Backend, Size, open_backend
from cluie_ros.correction.grid import IDENTITY, LEVELS_SIZE, Correction, apply, blend, fit, levels_correction, shrink
from cluie_ros.frame import Frame
from cluie_ros.limits import MAX_SIZE, MIN_SIZE, check_picture
from cluie_ros.schema import expect
from cluie_ros.weights import describe_weights, load_weights
from cluie_ros.weights.file import PathLike

MODES = ("cluie", "levels")


class Enhancer:
    """Runs the network on a picture shrunk to `size` x `size`, and carries the result to the full picture.

    `weights` is "research", the default, for non-commercial use; "open", for any use; or a file.
    `size=None` runs the network on the picture itself, and `size="auto"` takes what suits the back end for
    video. `strength` goes from 0, the input, to 1. `mode="levels"` is a plain stretch that reads no weights.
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
    ) -> None:
        sized = size in (None, "auto") or (isinstance(size, numbers.Integral) and MIN_SIZE <= int(size) <= MAX_SIZE)
        expect(sized, "size", size, f"a whole number from {MIN_SIZE} to {MAX_SIZE}, or None for the picture's own")
        expect(isinstance(strength, numbers.Real) and 0 <= float(strength) <= 1, "strength", strength, "0 to 1")
        expect(mode in MODES, "mode", mode, " or ".join(MODES))
        expect(threads is None or (isinstance(threads, int) and 0 < threads <= 256), "threads", threads, "1 to 256")
        self.strength = strength
        self.backend: Backend | None = None
        self.size: int | None = LEVELS_SIZE
        self.summary = "levels, with no network"
        self.weights: str | None = None  # which are in use, and their terms
        if mode == "cluie":
            loaded = load_weights(weights)
            opened = open_backend(backend, loaded, size, threads)
            self.weights = describe_weights(weights, loaded)
            self.backend, self.size, self.summary = opened.backend, opened.size, opened.summary()

    def enhance(self, rgb: Picture) -> Picture:
        """HxWx3 uint8 RGB, in and out."""
        check_picture(rgb)
        if self.backend and self.size is None:
            raw = to_floats(rgb)
            return to_picture(raw + self.strength * (self.backend.run(rgb) - raw))
        frame = Frame(rgb)
        return apply(frame, blend(IDENTITY, self.correction(frame), self.strength))

    def correction(self, frame: Frame) -> Correction:
        """At full strength."""
        small = shrink(frame, self.size or LEVELS_SIZE)
        return fit(small, self.backend.run(small)) if self.backend else levels_correction(small)

    def close(self) -> None:
        if self.backend:
            self.backend.close()
