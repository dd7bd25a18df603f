"""The scores by which a run's weights are chosen."""

import math

import numpy as np
import torch
from torch import nn

from cluie_ros.base.arrays import to_floats
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.picture_files.pairs import Pair
from cluie_ros.training.data import Data
from cluie_ros.training.gradients import Team
from cluie_ros.training.recipe import Recipe
from cluie_ros.training.sampling import as_tensors
from cluie_ros.water.simulator import simulate

SIMULATED_PAIRS = 32


def validate(network: nn.Module, data: Data, recipe: Recipe, size: int, team: Team) -> dict[str, float]:
    """The mean PSNR of each validation set. A run that simulates has one more, which is always the same pairs."""

    @torch.no_grad()
    def psnr(pair: Pair | int) -> float:
        if isinstance(pair, int):
            example = simulate(size, data.surfaces, np.random.default_rng([2, pair]))
        else:
            first, second = (to_floats(resize_area(picture, size, size)) for picture in data.pictures(pair))
            example = first, second
        raw, reference = (tensor.to(team.device) for tensor in as_tensors([example]))
        return -10 * math.log10(max(float((network(raw) - reference).square().mean()), 1e-10))

    sets: dict[str, list[Pair] | range] = dict(data.validation)
    if recipe.simulated or not data.train:
        sets["simulated"] = range(SIMULATED_PAIRS)
    return {
        name: team.total([math.fsum(team.map(psnr, pairs[team.rank :: team.size]))])[0] / len(pairs)
        for name, pairs in sets.items()
    }
