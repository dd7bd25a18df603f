"""CLUIE: a U-Net of CRWKV blocks."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cluie_ros.model.block import Block
from cluie_ros.model.levels import fenced_stretch, stretch
from cluie_ros.weights import Settings, Weights
from cluie_ros.weights.settings import DEPTHS

MULTIPLE = 8  # three halvings


def _conv(inputs: int, outputs: int, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


class Cluie(nn.Module):
    """(B, 3, H, W) RGB in 0..1, in and out, at any size. `Cluie()` is the paper's network.

    Keywords change single settings: `Cluie(order="raster")`.
    """

    def __init__(self, settings: Settings | None = None, **changes: Any) -> None:
        super().__init__()
        self.settings = settings = dataclasses.replace(settings or Settings(), **changes)
        widths = [settings.width << depth for depth in range(4)]
        self.stem = _conv(6 if settings.levels else 3, widths[0], bias=True)
        self.stages = nn.ModuleList(
            nn.Sequential(*(Block(widths[depth], settings.windows[depth], settings) for _ in range(count)))
            for depth, count in zip(DEPTHS, settings.blocks, strict=True)
        )
        self.down = nn.ModuleList(_conv(width, width // 2) for width in widths[:3])
        self.up = nn.ModuleList(_conv(2 * width, 4 * width) for width in widths[:3])
        self.merge = nn.ModuleList(nn.Linear(2 * width, width, bias=False) for width in widths[:3])
        self.head = _conv(widths[0], 3, bias=True)
        with torch.no_grad():
            for parameter in self.head.parameters():
                parameter.zero_()  # training starts from the input image
            for up in self.up:  # the four pixels of a shuffle start alike, so no checkerboard has to be unlearned
                weight = up.get_parameter("weight")
                weight.copy_(weight[::4].repeat_interleave(4, dim=0))

    @classmethod
    def from_weights(cls, weights: Weights) -> "Cluie":
        with torch.random.fork_rng(devices=[]):
            network = cls(weights.settings)
        network.load_state_dict({name: torch.tensor(tensor) for name, tensor in weights.tensors.items()})
        return network.eval()

    def to_weights(self, training: Mapping[str, Any] | None = None) -> Weights:
        tensors = {name: tensor.float().cpu().numpy().copy() for name, tensor in self.state_dict().items()}
        return Weights(self.settings, tensors, training or {})

    def forward(self, image: Tensor) -> Tensor:
        height, width = map(int, image.shape[2:])
        x = base = image
        if levels := self.settings.levels:
            base = fenced_stretch(image) if levels == "fenced" else stretch(image, levels)
            x = torch.cat([image, base], dim=1)
        x = functional.pad(x, (0, -width % MULTIPLE, 0, -height % MULTIPLE), mode="replicate")
        x = _tokens(self.stem(x.contiguous(memory_format=torch.channels_last)))
        skips = []
        for depth in range(3):
            skips.append(self.stages[depth](x))
            x = _tokens(functional.pixel_unshuffle(self.down[depth](_planes(skips[-1])), 2))
        x = self.stages[3](x)
        for depth in (2, 1, 0):
            x = _tokens(functional.pixel_shuffle(self.up[depth](_planes(x)), 2))
            x = self.stages[6 - depth](self.merge[depth](torch.cat([x, skips[depth]], dim=-1)))
        enhanced: Tensor = base + self.head(_planes(x))[..., :height, :width]
        return enhanced if self.training else enhanced.clamp(0, 1)


def _tokens(planes: Tensor) -> Tensor:
    return planes.permute(0, 2, 3, 1).contiguous()


def _planes(tokens: Tensor) -> Tensor:
    return tokens.permute(0, 3, 1, 2)
