"""The whole network in the kernel library."""

import ctypes
import dataclasses
import threading
import weakref
from collections.abc import Iterator

import numpy as np

from cluie_ros.base.arrays import Array, Floats, Pixels
from cluie_ros.base.orders import Orders, Trace, require_permutations
from cluie_ros.base.schema import expect
from cluie_ros.kernels.native.library import call, library
from cluie_ros.weights import Levels, Weights
from cluie_ros.weights.settings import DEPTHS

PARTS = ("matrix products", "reorder", "scan", "DMLP", "norms and gates", "3x3 convolutions")  # as in profile.h


def _in_reading_order(weights: Weights) -> Iterator[Array]:
    tensors = weights.tensors
    yield from (tensors[name] for name in ("stem.weight", "head.weight", "stem.bias", "head.bias"))
    for depth in range(3):
        yield tensors[f"down.{depth}.weight"]
        from_below, from_skip = np.hsplit(tensors[f"merge.{depth}.weight"].astype(np.float32), 2)
        by_pixel = tensors[f"up.{depth}.weight"].astype(np.float32).reshape(len(from_below), 4, -1)
        yield np.einsum("oc,cpi->poi", from_below, by_pixel)  # two linear maps in a row are one
        yield from_skip
    for stage, count in enumerate(weights.settings.blocks):
        for block in range(count):
            spatial, channel = (f"stages.{stage}.{block}.{half}." for half in ("spatial", "channel"))
            yield from (tensors[spatial + name] for name in ("norm.weight", "norm.bias"))
            yield tensors[spatial + "local.weight"].transpose(1, 2, 0)
            yield from (tensors[spatial + name] for name in ("local.scale", "mix"))
            yield np.exp(tensors[spatial + "log_decay"].astype(np.float32))
            yield from (tensors[f"{spatial}{name}.weight"] for name in ("key", "value", "receptance", "output"))
            yield from (tensors[channel + name] for name in ("norm.weight", "norm.bias"))
            yield from (tensors[f"{channel}{name}.weight"] for name in ("expand", "contract", "receptance"))


def describe(weights: Weights, integers: bool = False) -> tuple[Array, Array | None, Floats]:
    """The layout, levels and parameters that `cluie_network_create` takes."""
    settings = weights.settings
    fenced = settings.levels == "fenced"
    layout = np.array([settings.width, settings.clusters, *settings.blocks, *settings.windows, fenced, integers], "i4")
    levels = np.array(dataclasses.astuple(settings.levels), np.float64) if isinstance(settings.levels, Levels) else None
    return layout, levels, np.concatenate([part.ravel() for part in _in_reading_order(weights)], dtype=np.float32)


class Network:
    def __init__(self, weights: Weights, threads: int, integers: bool = False) -> None:
        """With `integers`, the large matrix products take 16-bit integers, on a processor that is quicker so."""
        layout, levels, parameters = describe(weights, integers)
        self._handle = ctypes.c_void_p()
        call("cluie_network_create", layout, levels, parameters, parameters.size, threads, ctypes.byref(self._handle))
        self._blocks = weights.settings.blocks
        self._lock = threading.Lock()
        self._free = weakref.finalize(self, library().cluie_network_destroy, self._handle)
        self._free.atexit = False  # a daemon thread may still be inside run()

    def run(self, rgb: Pixels, seconds: Array | None = None) -> Floats:
        """`seconds`, if given, is float64 and gets the core-seconds of each of PARTS."""
        return self._call("cluie_network_run", rgb, seconds)

    def trace(self, rgb: Pixels) -> Trace:
        lengths = self._order_lengths(rgb)
        orders = np.empty(sum(lengths), np.int32)
        enhanced = self._call("cluie_network_run_with_orders", rgb, orders, 0)
        return Trace(enhanced, np.split(orders, np.cumsum(lengths))[:-1])

    def follow(self, rgb: Pixels, orders: Orders) -> Floats:
        found, expected = [len(order) for order in orders], self._order_lengths(rgb)
        expect(found == expected, "the orders' lengths", found, str(expected))
        require_permutations(orders)
        return self._call("cluie_network_run_with_orders", rgb, np.concatenate([[], *orders]).astype(np.int32), 1)

    def _order_lengths(self, rgb: Pixels) -> list[int]:
        rows, columns = (side + -side % 8 for side in rgb.shape[:2])
        tokens = [rows * columns >> 2 * depth for depth in DEPTHS]
        return [length for length, count in zip(tokens, self._blocks, strict=True) for _ in range(count)]

    def _call(self, function: str, rgb: Pixels, *arguments: object) -> Floats:
        out = np.empty(rgb.shape, np.float32)
        with self._lock:
            if not self._free.alive:
                raise ValueError("the network is closed")
            call(function, self._handle, np.ascontiguousarray(rgb), *rgb.shape[:2], out, *arguments)
        return out

    def close(self) -> None:
        with self._lock:
            self._free()
