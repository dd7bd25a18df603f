"""The three operators, each on the fastest kernels that its tensors allow; see docs/operators.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, cast

import torch
from torch import Tensor

from cluie_ros.model import cpu_ops, cuda_ops, reference

_plain = ContextVar("plain", default=False)
_chosen: ContextVar[Any] = ContextVar("chosen", default=None)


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
    if kernels := _kernels(x):
        order: Tensor = kernels.stages(x, clusters)[0]
        return order
    return reference.reorder(x, clusters)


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
