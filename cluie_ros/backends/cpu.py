"""Fused, threaded SIMD kernels; no torch."""

from cluie_ros.backends.base import Backend
from cluie_ros.base.arrays import Floats, Pixels
from cluie_ros.base.orders import Orders, Trace
from cluie_ros.base.wording import counted
from cluie_ros.kernels.native.library import has_integer_products, instruction_set, wants_integer_products
from cluie_ros.kernels.native.network import Network
from cluie_ros.weights import Weights
from cluie_ros.weights.settings import refuse_variants


class CpuBackend(Backend):
    name = "cpu"
    default_size = 128

    def __init__(self, weights: Weights, size: int | None, threads: int, integers: bool | None = None) -> None:
        refuse_variants(weights.settings, "the cpu back end")
        integers = (wants_integer_products() if integers is None else integers) and has_integer_products()
        self.network = Network(weights, threads, integers)
        self.detail = f"{instruction_set()}{' with 16-bit products' if integers else ''}, {counted(threads, 'thread')}"

    def _run(self, rgb: Pixels) -> Floats:
        return self.network.run(rgb)

    def trace(self, rgb: Pixels) -> Trace:
        return self.network.trace(rgb)

    def follow(self, rgb: Pixels, orders: Orders) -> Floats:
        return self.network.follow(rgb, orders)

    def close(self) -> None:
        self.network.close()
