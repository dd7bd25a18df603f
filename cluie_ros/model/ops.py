"""The three operators, each on the fastest kernels that its tensors allow; see docs/operators.md."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, cast

import torch
from torch import Tensor

from cluie_ros.base.errors import CluieError
from cluie_ros.model import cpu_ops, cuda_ops, reference

_plain = ContextVar("plain", default=False)
_chosen: ContextVar[Any] = ContextVar("chosen", default=None)
_recorded: ContextVar[list[Tensor] | None] = ContextVar("recorded", default=None)
_given: ContextVar[list[Tensor] | None] = ContextVar("given", default=None)


@contextmanager
def plain() -> Iterator[None]:
    """Within this block, on this thread, the operators run as their references."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)


@contextmanager
def using(kernels: Any) -> Iterator[None]:
    """Within this block, on this thread, they run on `kernels`, which has `wkv`, `dmlp` and `stages`."""
    token = _chosen.set(kernels)
    try:
        yield
    finally:
        _chosen.reset(token)


@contextmanager
def recording() -> Iterator[list[Tensor]]:
    """Within this block, on this thread, each result of `reorder` is added to the list."""
    orders: list[Tensor] = []
    token = _recorded.set(orders)
    try:
        yield orders
    finally:
        _recorded.reset(token)


@contextmanager
def following(orders: Sequence[Tensor]) -> Iterator[None]:
    """Within this block, on this thread, `reorder` gives these in turn, and must use them all."""
    left = list(orders)
    token = _given.set(left)
    try:
        yield
    finally:
        _given.reset(token)
    if left:
        raise CluieError(f"{len(orders)} orders were given, and the network has {len(orders) - len(left)} blocks")


def _kernels(x: Tensor) -> ModuleType | cuda_ops.CudaKernels | None:
    if _plain.get():
        return None
    if chosen := _chosen.get():
        return cast(ModuleType, chosen)
    if x.device.type == "cpu" and x.dtype == torch.float32:
        return cpu_ops
    if x.is_cuda and x.dtype in (torch.float32, torch.float16):
        return cuda_ops.kernels_if_any(x.device)
    return None


def wkv(k: Tensor, v: Tensor, w: Tensor, order: Tensor) -> Tensor:
    """Eq. 8 and 9. `k`, `v`: (B, N, C); `w`: (C,), not negative; `order`: (B, N), the token visited i-th."""
    y: Tensor = (_kernels(k) or reference).wkv(k, v, w, order)
    return y


def dmlp(x: Tensor, weight: Tensor, scale: Tensor | float) -> Tensor:
    """Eq. 10 to 15. `x`: (B, H, W, C); `weight`: (C, s, s)."""
    kernels = _kernels(x) if weight.shape[-1] in (3, 5, 7) else None
    local: Tensor = (kernels or reference).dmlp(x, weight, torch.as_tensor(scale, device=x.device))
    return local


def reorder(x: Tensor, clusters: int = 8) -> Tensor:
    """Eq. 2 to 7. `x`: (B, H, W, C); gives the (B, N) int32 order."""
    if (given := _given.get()) is not None:
        if not given or given[0].shape != (len(x), x.shape[1] * x.shape[2]):
            raise CluieError(f"no order was given for a block of {x.shape[1]}x{x.shape[2]} tokens")
        return given.pop(0)
    kernels = _kernels(x)
    order: Tensor = kernels.stages(x, clusters)[0] if kernels else reference.reorder(x, clusters)
    if (recorded := _recorded.get()) is not None:
        recorded.append(order)
    return order


@torch.no_grad()
def reorder_stages(x: Tensor, clusters: int = 8) -> tuple[Tensor, Tensor]:
    """The order, and for each token its cluster's place in the trajectory; both (B, N)."""
    if kernels := _kernels(x):
        stages: tuple[Tensor, Tensor] = kernels.stages(x, clusters)
        return stages
    orders, places = [], []
    for features in x:
        labels = reference.cluster(features, clusters)
        ranks = reference.rank_clusters(features, labels, clusters)
        orders.append(reference.trace(labels, ranks))
        places.append(ranks[labels.flatten()].int())
    return torch.stack(orders), torch.stack(places)
