"""The stretch ahead of the network, on (B, 3, H, W) images; docs/operators.md defines both kinds."""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional

from cluie_ros.base import levels as fence
from cluie_ros.weights import Levels


def stretch(x: Tensor, levels: Levels) -> Tensor:
    """Levels set by each channel's tails."""
    pixels = x.flatten(2)
    k = math.ceil(levels.tail * pixels.shape[2])
    low = pixels.topk(k, largest=False).values[..., -1, None, None]
    high = pixels.topk(k).values[..., -1, None, None]
    spread = high - low
    fade = ((spread.amax(dim=1, keepdim=True) - levels.fade_start) / levels.fade_width).clamp(0, 1)
    return x + fade * (((x - low) / spread.clamp(min=levels.min_range)).clamp(0, 1) - x)


def fenced_stretch(x: Tensor) -> Tensor:
    """Levels set by the bulk of the scene."""
    with torch.autocast(x.device.type, enabled=False):
        low, span, fade = meter(x.detach())
    curve = torch.maximum((x - low) / span, fence.OUTER_SLOPE * x).minimum(1 - fence.OUTER_SLOPE * (1 - x))
    return x + fade * (curve - x)


@functools.lru_cache(maxsize=16)
def _constants(height: int, width: int, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
    """Kept, because a CUDA graph can't capture a copy from the host."""
    arrays = fence.pooling(height), fence.pooling(width).T, fence.window(), fence.AXES
    with torch.inference_mode(False):
        return [torch.tensor(array, device=device, dtype=dtype) for array in arrays]


def _mean(values: Tensor, say: Tensor) -> Tensor:
    return (values * say).sum(dim=(2, 3), keepdim=True) / say.sum(dim=(2, 3), keepdim=True)


def _grown(field: Tensor) -> Tensor:
    """The largest of each 3x3, so that an intruder's blurred rim goes with it."""
    padded = functional.pad(field, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :].maximum(padded[..., 1:-1, :]).maximum(padded[..., 2:, :])
    return rows[..., :-2].maximum(rows[..., 1:-1]).maximum(rows[..., 2:])


def meter(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each channel's low point and range, and the image's fade."""
    down, across, window, axes = _constants(int(x.shape[2]), int(x.shape[3]), x.device, x.dtype)
    cells = down @ x @ across
    darkest = -_grown(-cells.amax(dim=1, keepdim=True))
    allowed = window * ((darkest - fence.BLACK) / fence.BLACK_RAMP).clamp(fence.LEAST_SAY, 1)
    say = allowed * ((fence.PALE - cells.amin(dim=1, keepdim=True)) / fence.PALE_RAMP).clamp(10 * fence.LEAST_SAY, 1)
    colours = (axes @ cells.flatten(2)).unflatten(2, cells.shape[2:])
    for _ in range(fence.ROUNDS):
        apart = (colours - _mean(colours, say)).abs()
        strangeness = _grown((apart / (_mean(apart, say) + fence.LEAST_DEVIATION)).amax(dim=1, keepdim=True))
        say = allowed * ((fence.FENCE - strangeness) / fence.FENCE_RAMP).clamp(fence.LEAST_SAY**2, 1)

    centre = _mean(cells, say)
    cubes = (cells - centre) ** 3
    below, above = ((2 * _mean(side.clamp(min=0), say) + 1e-9) ** (1 / 3) for side in (-cubes, cubes))
    low = (centre - fence.REACH_DOWN * below - fence.MARGIN).clamp(min=0)
    high = (centre + fence.REACH_UP * above + fence.MARGIN).clamp(max=1)
    smooth = functional.avg_pool2d(cells.mean(dim=1, keepdim=True), 3, 1, 1)
    detail = _mean((smooth - functional.avg_pool2d(smooth, 3, 1, 1)).abs().clamp(max=fence.DETAIL_CAP), say)
    return low, (high - low).clamp(min=fence.LEAST_RANGE), ((detail - fence.FADE_START) / fence.FADE_WIDTH).clamp(0, 1)
