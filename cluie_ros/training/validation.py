"""The scores by which a run's weights are chosen."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from cluie_ros.base.arrays import to_floats
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.pairs import Pair
from cluie_ros.model import Cluie
from cluie_ros.training.data import Data
from cluie_ros.training.gradients import DistributedContext
from cluie_ros.training.recipe import Recipe
from cluie_ros.training.sampling import as_tensors
from cluie_ros.water.simulator import simulate
from cluie_ros.weights import Weights

SIMULATED_PAIRS = 32
ENOUGH_PAIRS = 5


def validate(
    network: nn.Module, data: Data, recipe: Recipe, size: int, context: DistributedContext
) -> dict[str, float]:
    """The mean PSNR of each validation set. A run that simulates has one more, which is always the same pairs."""

    @torch.no_grad()
    def psnr(pair: Pair | int) -> float:
        if isinstance(pair, int):
            example = simulate(size, data.surfaces, np.random.default_rng([2, pair]))
        else:
            first, second = (to_floats(resize_area(image, size, size)) for image in data.images(pair))
            example = first, second
        raw, reference = (tensor.to(context.device) for tensor in as_tensors([example]))
        return -10 * math.log10(max(float((network(raw) - reference).square().mean()), 1e-10))

    sets: dict[str, list[Pair] | range] = dict(data.validation)
    if recipe.simulated or not data.train:
        sets["simulated"] = range(SIMULATED_PAIRS)
    return {
        name: context.total([math.fsum(context.map(psnr, pairs[context.rank :: context.size]))])[0] / len(pairs)
        for name, pairs in sets.items()
    }


def compare_with_start(
    start: Weights, best: Mapping[str, Any], data: Data, recipe: Recipe, context: DistributedContext
) -> Iterator[str]:
    """A line for each validation set. `best` is an entry of the run's history."""
    network = Cluie.from_weights(start).to(context.device).eval()
    for name, before in validate(network, data, recipe, best["size"], context).items():
        after = best["psnr"][name]
        count = len(data.validation[name]) if name in data.validation else SIMULATED_PAIRS
        line = f"{name}: {before:.2f} dB before training and {after:.2f} dB after, on {count} validation pairs"
        if count < ENOUGH_PAIRS:
            yield f"{line}, which is too few to tell; give {3 * ENOUGH_PAIRS} pairs or more"
        elif after <= before:
            yield f"{line}; keep the weights that you started from"
        else:
            yield line
