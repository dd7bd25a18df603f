"""An image of what the network does: a row for the result, and a row for each chosen block."""

import cv2
import numpy as np
import torch
from torch import Tensor

from cluie_ros.base.arrays import Array, Pixels, to_floats, to_pixels
from cluie_ros.base.frame import Frame
from cluie_ros.base.pixels import resize, resize_area, swap_red_blue
from cluie_ros.base.schema import expect
from cluie_ros.correction.grid import apply, fit, shrink
from cluie_ros.io.image_files.views import labelled
from cluie_ros.model import ops, reference
from cluie_ros.model.block import Local, trajectory
from cluie_ros.model.network import Cluie
from cluie_ros.weights import Settings, Weights

PANEL_WIDTH = 420


def _coloured(values: Tensor, palette: int) -> Pixels:
    """`values` is (H, W) in 0..1."""
    return swap_red_blue(cv2.applyColorMap(to_pixels(values.float().numpy()), palette))


def _block_panels(number: int, normed: Tensor, local: Tensor, settings: Settings) -> dict[str, Pixels]:
    shape = local.shape[1:3]
    places = ops.reorder_stages(local, settings.clusters)[1].view(shape)
    visited_at = trajectory(local, settings)[0].argsort().view(shape)
    return {
        f"block {number}: clusters, blue first": _coloured((places + 0.5) / settings.clusters, cv2.COLORMAP_TURBO),
        "trajectory, dark to bright": _coloured(visited_at / visited_at.numel(), cv2.COLORMAP_VIRIDIS),
        "dark response, bright where strong": _coloured(reference.dark_response(normed)[0, ..., 0], cv2.COLORMAP_BONE),
    }


@torch.no_grad()
def explain(weights: Weights, rgb: Pixels, size: int, blocks: list[int] | None) -> Pixels:
    network, settings = Cluie.from_weights(weights), weights.settings
    seen: list[tuple[Tensor, Tensor]] = []
    for module in network.modules():
        if isinstance(module, Local):
            module.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0], output)))
    blocks = blocks or [sum(settings.blocks[:stage]) + 1 for stage in range(4) if settings.blocks[stage]]
    expect(max(blocks, default=0) <= sum(settings.blocks), "--blocks", blocks, f"1 to {sum(settings.blocks)}")
    small = shrink(Frame(rgb), size)
    result: Array = network(torch.from_numpy(to_floats(small)).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()

    panel = PANEL_WIDTH, int(np.clip(PANEL_WIDTH * rgb.shape[0] / rgb.shape[1], 64, 2 * PANEL_WIDTH))
    top = {
        "input": resize_area(rgb, *panel),
        f"network at {size}x{size}": resize_area(to_pixels(result), *panel),
        "correction on the input": resize_area(apply(Frame(rgb), fit(small, result)), *panel),
    }
    rows = [top, *(_block_panels(number, *seen[number - 1], settings) for number in blocks)]
    enlarged: list[list[tuple[Array, str]]] = [
        [(resize(image, *panel, cv2.INTER_NEAREST), text) for text, image in row.items()] for row in rows
    ]
    return np.vstack([np.hstack([labelled(*each) for each in row]) for row in enlarged])
