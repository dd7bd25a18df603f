"""Draws batches. A batch follows from the seed, the step and the cursors, so a resumed run sees the same ones."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from cluie_ros.base.arrays import Array
from cluie_ros.io.image_files.pairs import Pair
from cluie_ros.training import augment
from cluie_ros.training.data import Data
from cluie_ros.training.recipe import Group, Recipe, Share
from cluie_ros.water.simulator import simulate
from cluie_ros.water.target import WATER_CHROMA

TWIN_FITTINGS = 0.85  # the share of twins that differ by a fitting, in a recipe that has fittings
RIM = 0.03  # of a side: how near a fitting the result may change


@dataclass(frozen=True)
class Draw:
    pair: Pair | None  # None is simulated
    source: Share
    side: int
    seed: int
    steadiness: float
    lamps: float = 0.0


@functools.lru_cache(maxsize=64)
def _shuffle(seed: int, number: int, epoch: int, count: int) -> Array:
    return np.random.default_rng([seed, 1, number, epoch]).permutation(count)


class Sampler:
    def __init__(self, data: Data, recipe: Recipe) -> None:
        self._data, self._recipe = data, recipe
        self._sets = list(data.train.values())
        words = [next((word for word in recipe.sources if word.lower() in name.lower()), "") for name in data.train]
        self._sources = [recipe.sources.get(word, Share()) for word in words]
        self.cursors = [0] * len(self._sets)  # pairs drawn from each set so far

        # Sets that match one word divide its share by size, and those with no share divide what is left.
        pools = np.array([word if source.share else "" for word, source in zip(words, self._sources, strict=True)])
        shares = {word: recipe.sources[word].share or 0 for word in set(pools) - {""}}
        shares[""] = 1 - sum(shares.values())
        sizes = np.array([len(pairs) for pairs in self._sets])
        chances = sizes * np.array([shares[pool] / sizes[pools == pool].sum() for pool in pools])
        self.chances = chances / (chances.sum() or 1)

    def draw(self, step: int, groups: list[Group]) -> list[list[Draw]]:
        rng = np.random.default_rng([self._recipe.seed, 0, step])
        return [[self._next(rng, group) for _ in range(group.count)] for group in groups]

    def _next(self, rng: np.random.Generator, group: Group) -> Draw:
        if not self._sets or (self._recipe.simulated and rng.random() < self._recipe.simulated):
            return Draw(None, Share(), group.side, int(rng.integers(1 << 62)), group.steadiness, group.lamps)
        number = int(rng.choice(len(self._sets), p=self.chances))
        pairs = self._sets[number]
        epoch, place = divmod(self.cursors[number], len(pairs))
        self.cursors[number] += 1
        pair = pairs[_shuffle(self._recipe.seed, number, epoch, len(pairs))[place]]
        return Draw(pair, self._sources[number], group.side, int(rng.integers(1 << 62)), group.steadiness, group.lamps)

    def batch(self, draws: list[Draw], device: torch.device | None = None) -> list[Tensor]:
        """`twins` for a group that runs twice, and otherwise `tensors`."""
        return [tensor.to(device) for tensor in (self.twins if draws[0].steadiness else self.tensors)(draws)]

    def tensors(self, draws: list[Draw]) -> tuple[Tensor, Tensor]:
        """Inputs and targets, (B, 3, side, side)."""
        return as_tensors([self._example(draw) for draw in draws])

    def twins(self, draws: list[Draw]) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs and targets of every draw and then of its twin, and (B, 1, side, side): where the two should agree."""
        firsts, side = [self._example(draw) for draw in draws], draws[0].side
        seconds, alike = list(firsts), np.ones((len(draws), 1, side, side), np.float32)
        for number, draw in enumerate(draws):
            rng = np.random.default_rng([draw.seed, 1])
            if self._recipe.fittings and rng.random() < TWIN_FITTINGS:
                seconds[number], cover = augment.fit_out(firsts[number], rng)
                alike[number, 0] = cv2.dilate(cover, np.ones((2 * round(RIM * side) + 1,) * 2, np.uint8)) == 0
        return *as_tensors(firsts + seconds), torch.from_numpy(alike)

    def _example(self, draw: Draw) -> augment.Example:
        rng = np.random.default_rng(draw.seed)
        if draw.pair is None:
            raw, reference = simulate(draw.side, self._data.surfaces, rng)
        else:
            raw, reference = augment.view(*self._data.images(draw.pair), draw.side, draw.source.crop, rng)
        if draw.source.restrain:
            reference = augment.restrain(raw, reference)
        if draw.pair and draw.lamps and rng.random() < draw.lamps:
            raw, reference = augment.under_lamps(raw, reference, rng)
        elif rng.random() < self._recipe.guard_share:
            raw, reference = augment.guard(raw, reference, 1.0 if draw.pair else WATER_CHROMA, rng)
        elif rng.random() < draw.source.degrade:
            raw = augment.degrade(raw, rng)
        return augment.fit_out((raw, reference), rng)[0] if rng.random() < self._recipe.fittings else (raw, reference)


def as_tensors(examples: list[augment.Example]) -> tuple[Tensor, Tensor]:
    """On 8-bit levels, as a camera's are."""
    both = (torch.from_numpy(np.array(examples, np.float32)).clamp(0, 1) * 255).round().div(255).permute(1, 0, 4, 2, 3)
    return both[0], both[1]
