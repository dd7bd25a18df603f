"""What in a camera's view is not the scene, such as burnt-in text or a gripper."""

import functools

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.pixels import resize_area
from cluie_ros.base.provenance import digest

Shape = tuple[int, int]  # height and width


class Mask:
    """`scene` is an image of booleans of any size, and `boxes` are (x, y, width, height) to leave out, in shares."""

    def __init__(self, scene: Array | None = None, boxes: Array | None = None) -> None:
        self._scene, self._boxes = scene, np.zeros((0, 4)) if boxes is None else boxes
        self.hidden = functools.lru_cache(8)(self._hidden)
        self.runs = functools.lru_cache(8)(self._runs)
        self.touched = functools.lru_cache(8)(self._touched)
        self.block_stand_ins = functools.lru_cache(8)(self._block_stand_ins)
        self._stand_ins = functools.lru_cache(8)(self._find_stand_ins)

    def digest(self) -> str:
        return digest(self._boxes.tobytes() + (b"" if self._scene is None else self._scene.tobytes()))

    def _hidden(self, shape: Shape) -> Array:
        """Booleans, for a frame of that shape. A pixel that the mask touches at all is hidden."""
        hidden = np.zeros(shape, bool) if self._scene is None else _coverage(~self._scene, shape) > 0
        for x, y, width, height in self._boxes * np.tile(shape[::-1], 2):
            rows, columns = (slice(int(a + 1e-6), int(np.ceil(a + n - 1e-6))) for a, n in ((y, height), (x, width)))
            hidden[rows, columns] = True
        return hidden

    def _touched(self, shape: Shape, factor: int) -> tuple[Array, ...]:
        """The rows and columns of the whole blocks of `factor` x `factor` pixels that hold a hidden one."""
        rows, columns = (length // factor for length in shape)
        blocks = self.hidden(shape)[: rows * factor, : columns * factor].reshape(rows, factor, columns, factor)
        return np.nonzero(blocks.any(axis=(1, 3)))

    def _runs(self, shape: Shape, block: Shape = (1, 1), coarse: bool = False) -> Array:
        """The hidden pixels, as `keep_runs` in plugins/cpu/grid.h takes them, grown to whole blocks.

        With `coarse` a block counts as one pixel, as in a plane of chroma.
        """
        hidden = self.hidden(shape)
        for axis, length in enumerate(block):
            hidden = np.logical_or.reduceat(hidden, np.arange(0, shape[axis], length), axis) if length > 1 else hidden
        if not coarse:
            hidden = hidden.repeat(block[0], axis=0).repeat(block[1], axis=1)[: shape[0], : shape[1]]
        rows, columns = np.nonzero(np.diff(hidden, axis=1, prepend=False, append=False))
        starts = len(hidden) + 1 + np.searchsorted(rows, np.arange(len(hidden) + 1))
        return np.concatenate([starts, columns]).astype(np.int32)

    def _find_stand_ins(self, shape: Shape, small: Shape) -> tuple[Array, Array]:
        """Each touched pixel of the small copy, and its mirror image across the mask's edge, as flat indices."""
        hidden = self.hidden(shape).astype(np.uint8)
        coverage = _coverage(hidden if small == shape else cv2.dilate(hidden, np.ones((3, 3), np.uint8)), small)
        touched = coverage > coverage.min()  # which is 0, unless the mask is finer than the copy
        _, labels = cv2.distanceTransformWithLabels(
            touched.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
        )
        places, nearest = np.argwhere(touched), np.argwhere(~touched)[labels[touched] - 1]
        mirrored = np.clip(2 * nearest - places, 0, np.array(small) - 1)
        sources = np.where(touched[tuple(mirrored.T)][:, None], nearest, mirrored)
        return places @ [small[1], 1], sources @ [small[1], 1]

    def _block_stand_ins(self, shape: Shape) -> Array:
        """(N, 4): the row and column of each touched block of 2x2 pixels, and those of its stand-in."""
        blocks = -(-shape[0] // 2), -(-shape[1] // 2)
        places, sources = (np.divmod(each, blocks[1]) for each in self._stand_ins(shape, blocks))
        return np.column_stack([*places, *sources]).astype(np.int32)

    def fill(self, small: Pixels, shape: Shape) -> None:
        """Paints scene over whatever the mask touches in `small`, a dense copy of a frame of that shape."""
        places, sources = self._stand_ins(shape, small.shape[:2])
        pixels = small.view("V3").reshape(-1)
        pixels.put(places, pixels.take(sources))


def _coverage(hidden: Array, shape: Shape) -> Array:
    """One side at a time, since OpenCV's area resize skips pixels where the other side grows."""
    narrowed = resize_area(hidden.astype(np.float32), shape[1], len(hidden))
    return resize_area(narrowed, shape[1], shape[0])
