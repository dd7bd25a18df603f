"""WKV along a trajectory, Eq. 8 and 9."""

import torch
from torch import Tensor

CHANNELS_AT_ONCE = 8  # bounds the float64 temporaries on full frames


def wkv_direct(k: Tensor, v: Tensor, w: Tensor, order: Tensor) -> Tensor:
    """Eq. 8 term by term. It takes N x N memory, so it serves to check `wkv`."""
    index = order.long()[..., None].expand_as(k)
    k, v = k.gather(1, index), v.gather(1, index)
    i = torch.arange(k.shape[1], device=k.device)
    distance = (i[:, None] - i[None, :])[..., None]  # (i, j, 1)
    exponent = (k[:, None] - distance * w).masked_fill(distance < 0, -torch.inf)
    y = (exponent.softmax(dim=2) * v[:, None]).sum(dim=2)
    return torch.zeros_like(y).scatter(1, index, y)  # Eq. 9


def wkv(k: Tensor, v: Tensor, w: Tensor, order: Tensor) -> Tensor:
    """Eq. 8 in float64. e^(-i w) cancels from the fraction, which leaves two running sums over j."""
    groups = zip(*(tensor.split(CHANNELS_AT_ONCE, dim=-1) for tensor in (k, v, w)), strict=True)
    return torch.cat([_wkv_float64(keys, values, decay, order).to(v.dtype) for keys, values, decay in groups], dim=-1)


def _wkv_float64(k: Tensor, v: Tensor, w: Tensor, order: Tensor) -> Tensor:
    index = order.long()[..., None].expand_as(k)
    k, v = k.gather(1, index).double(), v.gather(1, index).double()
    j = torch.arange(k.shape[1], device=k.device, dtype=torch.float64)[:, None]
    exponent = k + j * w.double()
    floor = v.detach().amin(dim=1, keepdim=True) - 1  # a weighted mean shifts with v, and logarithms need v > 0
    numerator = (exponent + (v - floor).log()).logcumsumexp(dim=1)
    denominator = exponent.logcumsumexp(dim=1)
    y = (numerator - denominator).exp() + floor
    return torch.zeros_like(y).scatter(1, index, y)  # Eq. 9
