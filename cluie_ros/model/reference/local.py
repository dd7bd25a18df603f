"""DMLP (Eq. 10 to 15), and the Q-shift that it replaces. `x` is (B, H, W, C)."""

import torch
from torch import Tensor
from torch.nn import functional


def depthwise(x: Tensor, weight: Tensor) -> Tensor:
    """Eq. 10."""
    channels, window, _ = weight.shape
    planes = functional.conv2d(x.permute(0, 3, 1, 2), weight[:, None].to(x.dtype), padding=window // 2, groups=channels)
    return planes.permute(0, 2, 3, 1)


def dark_response(x: Tensor) -> Tensor:
    """The modulation A, (B, H, W, 1)."""
    darkest = x.amin(dim=-1)[:, None].to(torch.promote_types(x.dtype, torch.float32))  # Eq. 12
    dark = functional.avg_pool2d(darkest, 3, stride=1, padding=1, count_include_pad=False)  # Eq. 13
    low, high = dark.amin(dim=(2, 3), keepdim=True), dark.amax(dim=(2, 3), keepdim=True)
    return (1 - (dark - low) / (high - low + 1e-6)).permute(0, 2, 3, 1).to(x.dtype)  # Eq. 14


def dmlp(x: Tensor, weight: Tensor, scale: Tensor | float) -> Tensor:
    """Eq. 15."""
    return x + scale * dark_response(x) * depthwise(x, weight)


def q_shift(x: Tensor) -> Tensor:
    """Each quarter of the channels comes from one of the four neighbours, as in Vision-RWKV."""
    left, right, above, below = functional.pad(x, (0, 0, 1, 1, 1, 1)).chunk(4, dim=-1)
    return torch.cat([left[:, 1:-1, :-2], right[:, 1:-1, 2:], above[:, :-2, 1:-1], below[:, 2:, 1:-1]], dim=-1)
