"""Token orders, by which one back end is made to follow another. Rounding can then no longer change a cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array, Floats
from cluie_ros.base.errors import CluieError

ORDER_PREFIX = "order_"  # of an ONNX graph's outputs, before the block's number

Orders = Sequence[Array]  # for each block in turn, (N,) int32: the token that is visited i-th


class Trace(NamedTuple):
    enhanced: Floats
    orders: Orders


def require_permutations(orders: Orders) -> None:
    for block, order in enumerate(orders, 1):
        if not np.array_equal(np.sort(order), np.arange(len(order))):
            raise CluieError(f"the order of block {block} does not visit each of its {len(order)} tokens once")
