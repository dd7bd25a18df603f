"""Draws batches. A batch follows from the seed, the step and the cursors, so a resumed run sees the same ones."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cluie_ros.arrays import Array
from cluie_ros.media.pairs import Pair
from cluie_ros.training import augment
from cluie_ros.training.data import Data
from cluie_ros.training.recipe import Group, Recipe, Source


@dataclass(frozen=True)
class Draw:
    pair: Pair
    source: Source
    side: int
    seed: int
    steadiness: float


@functools.lru_cache(maxsize=64)
def _shuffle(seed: int, number: int, epoch: int, count: int) -> Array:
    return np.random.default_rng([seed, 1, number, epoch]).permutation(count)


class Sampler:
    def __init__(self, data: Data, recipe: Recipe) -> None:
        self._data, self._recipe = data, recipe
        self._sets = list(data.train.values())
        words = [next((word for word in recipe.sources if word.lower() in name.lower()), "") for name in data.train]
        self._sources = [recipe.sources.get(word, Source()) for word in words]
        self.cursors = [0] * len(self._sets)  # pairs drawn from each set so far

        # Sets that match one word divide its share by size, and those with no share divide what is left.
        pools = np.array([word if source.share else "" for word, source in zip(words, self._sources, strict=True)])
        shares = {word: recipe.sources[word].share or 0 for word in set(pools) - {""}}
        shares[""] = 1 - sum(shares.values())
        sizes = np.array([len(pairs) for pairs in self._sets])
        chances = sizes * np.array([shares[pool] / sizes[pools == pool].sum() for pool in pools])
        self.chances = chances / chances.sum()

    def draw(self, step: int, groups: list[Group]) -> list[list[Draw]]:
        rng = np.random.default_rng([self._recipe.seed, 0, step])
        return [[self._next(rng, group) for _ in range(group.count)] for group in groups]

    def _next(self, rng: np.random.Generator, group: Group) -> Draw:
        number = int(rng.choice(len(self._sets), p=self.chances))
        pairs = self._sets[number]
        epoch, place = divmod(self.cursors[number], len(pairs))
        self.cursors[number] += 1
        pair = pairs[_shuffle(self._recipe.seed, number, epoch, len(pairs))[place]]
        return Draw(pair, self._sources[number], group.side, int(rng.integers(1 << 62)), group.steadiness)

    def tensors(self, draws: list[Draw]) -> tuple[Tensor, Tensor]:
        """Inputs and targets, (B, 3, side, side), on 8-bit levels as a camera's are."""
        examples = np.array([self._example(draw) for draw in draws], np.float32)
        both = (torch.from_numpy(examples).clamp(0, 1) * 255).round().div(255).permute(1, 0, 4, 2, 3)
        return both[0], both[1]

    def _example(self, draw: Draw) -> augment.Example:
        rng = np.random.default_rng(draw.seed)
        raw, reference = augment.view(*self._data.pictures(draw.pair), draw.side, draw.source.crop, rng)
        if rng.random() < self._recipe.guard_share:
            return augment.guard(raw, reference, rng)
        return (augment.degrade(raw, rng) if rng.random() < draw.source.degrade else raw), reference
