"""Makes the coming steps' images in other processes, so that a GPU doesn't wait for them."""

import copy
import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor

import cv2
import torch
from torch import Tensor

from cluie_ros.base.arrays import Array
from cluie_ros.training.recipe import Stage
from cluie_ros.training.sampling import Draw, Sampler

_adopted: list[Sampler] = []  # in a worker


def _adopt(sampler: Sampler) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the trainer's, which saves first
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    _adopted.append(sampler)


def _make(draws: list[Draw]) -> list[Array]:
    return [(tensor * 255).round().byte().numpy() for tensor in _adopted[0].batch(draws)]


class Lookahead:
    """It draws from cursors of its own, so a run sees the very batches that it would see without it."""

    def __init__(self, sampler: Sampler, workers: int, own: Callable[[list[list[Draw]]], list[list[Draw]]]) -> None:
        self._sampler, self._scout, self._own, self._steps = sampler, copy.copy(sampler), own, workers
        # Forked, so that all share the images that are in memory.
        self._pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (sampler,))
        self._coming: dict[tuple[Draw, ...], Future[list[Array]]] = {}
        self._stage: Stage | None = None
        self._next = 0

    def prepare(self, step: int, stage: Stage) -> None:
        """Before each step is drawn. What was made for a stage that has ended is thrown away."""
        if stage is not self._stage:
            for future in self._coming.values():
                future.cancel()
            self._coming, self._stage, self._next = {}, stage, step
            self._scout.cursors = list(self._sampler.cursors)
        for ahead in range(self._next, step + self._steps + 1):
            for draws in self._own(self._scout.draw(ahead, stage.groups(ahead))):
                self._coming[tuple(draws)] = self._pool.submit(_make, draws)
            self._next = ahead + 1

    def batch(self, draws: list[Draw], device: torch.device) -> list[Tensor]:
        return [torch.from_numpy(levels).to(device).div(255) for levels in self._coming.pop(tuple(draws)).result()]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
