"""The CRWKV block. Features are (B, H, W, C)."""

from typing import Any

import torch
from torch import Tensor, nn

from cluie_ros.model import ops, reference
from cluie_ros.model.jitter import jitter
from cluie_ros.weights.settings import Settings


def _map(inputs: int, outputs: int, zero: bool = False) -> nn.Linear:
    linear = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(linear.weight, std=0.0 if zero else inputs**-0.5)
    return linear


def _widened(x: Tensor) -> Tensor:
    """Autocast gives the maps' results in bfloat16, which is too coarse for the residual and which no kernel takes."""
    return x.float() if x.dtype == torch.bfloat16 else x


class Local(nn.Module):
    """DMLP, or one of Table VI's stand-ins for it."""

    def __init__(self, channels: int, window: int, kind: str) -> None:
        super().__init__()
        self.kind = kind
        if kind in ("dmlp", "local_only"):
            self.weight = nn.Parameter(torch.randn(channels, window, window) * (0.5 / window))
        if kind != "q_shift":
            self.scale = nn.Parameter(torch.tensor(1.0))

    def forward(self, x: Tensor) -> Tensor:
        if self.kind == "dmlp":
            return ops.dmlp(x, self.weight, self.scale)
        if self.kind == "local_only":
            return x + self.scale * reference.depthwise(x, self.weight)
        if self.kind == "dark_only":
            return x + self.scale * reference.dark_response(x) * x
        return reference.q_shift(x)


def trajectory(x: Tensor, settings: Settings) -> Tensor:
    """CSDR's order, or one of Table IV's stand-ins for it."""
    batch, height, width, _ = x.shape
    if settings.order == "csdr":
        return ops.reorder(x, settings.clusters)
    if settings.order == "raster":
        return torch.arange(height * width, dtype=torch.int32, device=x.device).repeat(batch, 1)
    order, places = ops.reorder_stages(x, settings.clusters)
    if settings.order == "no_intra_cluster":
        return places.argsort(dim=1, stable=True).int()
    # Each image's shuffle is seeded by its own cluster sizes: arbitrary, and yet the same on every run.
    shuffled = []
    for visits, place in zip(order.long(), places.long(), strict=True):
        seed = hash(tuple(place.bincount().tolist())) % 2**31
        shuffle = torch.randperm(settings.clusters, generator=torch.Generator().manual_seed(seed)).to(x.device)
        shuffled.append(visits[shuffle[place[visits]].argsort(stable=True)])
    return torch.stack(shuffled).int()


class SpatialMix(nn.Module):
    """Eq. 1, 17 and 18."""

    def __init__(self, channels: int, window: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.norm = nn.LayerNorm(channels)
        self.local = Local(channels, window, settings.local)
        self.mix = nn.Parameter(torch.full((3, channels), 0.5))
        self.key = _map(channels, channels)
        self.value = _map(channels, channels)
        self.receptance = _map(channels, channels)
        self.output = _map(channels, channels, zero=True)
        # From a memory longer than the image down to a hundredth of it.
        self.log_decay = nn.Parameter(torch.linspace(-2.0, 4.5, channels))

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        local = self.local(normed)
        order = trajectory(jitter(local.detach()) if self.training else local.detach(), self.settings)
        difference = normed - local
        k, v, r = (
            projection(torch.addcmul(local, difference, mix)).flatten(1, 2)
            for projection, mix in zip((self.key, self.value, self.receptance), self.mix, strict=True)
        )
        decay = self.log_decay.float().exp() / k.shape[1]  # the same reach at any resolution
        mixed: Tensor = self.output(torch.sigmoid(r) * ops.wkv(_widened(k), _widened(v), decay, order))
        return x + mixed.view_as(x)


class ChannelMix(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.expand = _map(channels, 4 * channels)
        self.contract = _map(4 * channels, channels, zero=True)
        self.receptance = _map(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        hidden = SquaredRelu.apply(self.expand(normed))  # type: ignore[no-untyped-call]
        return torch.addcmul(x, torch.sigmoid(self.receptance(normed)), self.contract(hidden))


class SquaredRelu(torch.autograd.Function):
    """relu(x)^2 with one pass back in place of four: these are the block's largest tensors."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        positive = x.relu()
        ctx.save_for_backward(positive)
        return positive * positive

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return torch.addcmul(grad.new_zeros(()), grad, ctx.saved_tensors[0], value=2)


class Block(nn.Module):
    def __init__(self, channels: int, window: int, settings: Settings) -> None:
        super().__init__()
        self.spatial = SpatialMix(channels, window, settings)
        self.channel = ChannelMix(channels)

    def forward(self, x: Tensor) -> Tensor:
        mixed: Tensor = self.channel(self.spatial(_widened(x)))
        return mixed
