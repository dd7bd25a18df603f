"""Weights for tests. Every map is random, so that every operator shows in the result."""

import math

import numpy as np

from cluie_ros.weights import Levels, Settings, Weights


def small(seed=0, **changes):
    settings = Settings(**{"width": 8, "blocks": (1, 1, 1, 1, 0, 0, 2), "levels": Levels()} | changes)
    rng, tensors = np.random.default_rng(seed), {}
    for name, shape in settings.shapes().items():
        values = rng.normal(size=shape)
        if name.endswith(("norm.weight", "scale", "mix")):
            values = 0.7 + 0.2 * values
        elif name.endswith("bias"):
            values *= 0.02
        elif name.endswith("weight"):
            values *= (0.05 if name == "head.weight" else 0.8) / math.sqrt(math.prod(shape[1:]))
        tensors[name] = np.asarray(values, np.float32)
    return Weights(settings, tensors)
