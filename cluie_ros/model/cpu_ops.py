"""The SIMD kernels as differentiable torch operators."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from cluie_ros.base.arrays import Array
from cluie_ros.kernels.native import operators


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.detach().numpy() for tensor in tensors]


class Wkv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, k: Tensor, v: Tensor, w: Tensor, order: Tensor) -> Tensor:
        keys, values, decay, visits = _arrays(k, v, w, order)
        y, shares = map(torch.from_numpy, operators.wkv(keys, values, decay, visits, torch.get_num_threads()))
        ctx.save_for_backward(v, y, shares, order)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_y: Tensor) -> tuple[Tensor | None, ...]:
        v, y, shares, order = ctx.saved_tensors
        return *map(torch.from_numpy, operators.wkv_backward(*_arrays(v, y, shares, grad_y, order))), None


class Dmlp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight, scale)
        features, taps = _arrays(x, weight)
        return torch.from_numpy(operators.dmlp(features, taps, scale.item(), torch.get_num_threads()))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor, ...]:
        x, weight, scale, grad = _arrays(*ctx.saved_tensors, grad_out)
        grad_x, grad_weight, grad_scale = map(torch.from_numpy, operators.dmlp_backward(x, weight, scale.item(), grad))
        return grad_x, grad_weight.contiguous(), grad_scale.view(scale.shape)


wkv = Wkv.apply
dmlp = Dmlp.apply


def stages(x: Tensor, clusters: int) -> tuple[Tensor, Tensor]:
    """The order, (B, N), and each token's cluster's place in it, (B, N)."""
    order, labels, ranks = map(torch.from_numpy, operators.reorder(_arrays(x)[0], clusters, torch.get_num_threads()))
    return order, ranks.gather(1, labels.flatten(1).long())
