"""Shifts what K-means sees, so that training can ask for a result that doesn't hang on one exact clustering."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

SPREAD = 0.05  # of a channel's offset; the features are about 1

_generators: ContextVar[Sequence[torch.Generator]] = ContextVar("generators", default=())


@contextmanager
def jittered_clusters(seeds: Sequence[int]) -> Iterator[None]:
    """Within this block, on this thread, with a seed for each image of the batch."""
    token = _generators.set([torch.Generator().manual_seed(seed) for seed in seeds])
    try:
        yield
    finally:
        _generators.reset(token)


def jitter(x: Tensor) -> Tensor:
    if not (generators := _generators.get()):
        return x
    offsets = torch.stack([torch.randn(x.shape[-1], generator=generator) for generator in generators])
    return x + SPREAD * offsets[:, None, None].to(x)
