"""One step's gradient, from the threads of one process or from the processes of a torchrun."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from cluie_ros.base.errors import CluieError
from cluie_ros.model.jitter import jittered_clusters
from cluie_ros.training.losses import image_losses, unsteadiness
from cluie_ros.training.recipe import Recipe
from cluie_ros.training.sampling import Draw, Sampler

T = TypeVar("T")


class DistributedContext:
    """The device, threads and fellow processes that share the work."""

    def __init__(self, device: str, threads: int) -> None:
        self.rank, self.size = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
        if device == "cuda" and not torch.cuda.is_available():
            raise CluieError("--device cuda was asked for, and torch sees no GPU; use --device cpu")
        on_gpu = device != "cpu" and torch.cuda.is_available()
        self.device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if on_gpu else "cpu")
        if on_gpu:
            torch.cuda.set_device(self.device)
            torch.set_float32_matmul_precision("high")
        if self.size > 1:
            distributed.init_process_group("nccl" if on_gpu else "gloo")
        self.threads = threads
        self._pool: ThreadPoolExecutor | None = None

    def share_cores(self, groups: int) -> None:
        """Small images scale poorly inside one operator, so a step's groups each get cores of their own."""
        side_by_side = min(groups, self.threads) if self.device.type == "cpu" and self.size == 1 else 1
        each = max(1, self.threads // side_by_side)
        torch.set_num_threads(each)
        if side_by_side > 1:
            self._pool = ThreadPoolExecutor(side_by_side, initializer=torch.set_num_threads, initargs=(each,))

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        return list(self._pool.map(function, items) if self._pool else map(function, items))

    def total(self, values: list[float]) -> list[float]:
        """Sums over the processes."""
        if self.size == 1:
            return values
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        if self.size > 1:
            distributed.destroy_process_group()


class Gradients:
    def __init__(self, network: nn.Module, recipe: Recipe, sampler: Sampler, context: DistributedContext) -> None:
        self._network, self._recipe, self._context = network, recipe, context
        self.supply: Callable[[list[Draw], torch.device], list[Tensor]] = sampler.batch
        self._parameters = list(network.parameters())
        self._ddp = DistributedDataParallel(network) if context.size > 1 else None

    def compute(self, groups: list[list[Draw]]) -> float:
        """Sets every parameter's gradient, and gives this process's part of the loss."""
        weighted = self._weighted(groups)
        return self._across_processes(self._ddp, weighted) if self._ddp else self._across_threads(weighted)

    def own(self, groups: list[list[Draw]]) -> list[list[Draw]]:
        """This process's part of a step."""
        return [draws for draws, _ in self._weighted(groups)]

    def _weighted(self, groups: list[list[Draw]]) -> list[tuple[list[Draw], float]]:
        """The batch is divided among processes, not multiplied, so a recipe means the same on any number of GPUs."""
        # A large image says more than a small one, but not in proportion to its pixels.
        total = sum(math.sqrt(len(draws)) for draws in groups)
        rank, size = self._context.rank, self._context.size
        own, dealt = [], 0
        for draws in groups:
            if part := draws[(rank - dealt) % size :: size]:
                own.append((part, 1 / (math.sqrt(len(draws)) * total)))
            dealt += len(draws)
        return own or [(groups[0][:1], 0.0)]  # with nothing to do, it must still join the reduction

    def _forward(self, network: nn.Module, inputs: Tensor) -> Tensor:
        # Autocast's cache of converted weights is one for the process, and the threads would share its graph.
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self._recipe.bfloat16, cache_enabled=False):
            outputs: Tensor = network(inputs)
        return outputs

    def _loss(self, network: nn.Module, draws: list[Draw], weight: float) -> Tensor:
        if not draws[0].steadiness:
            inputs, targets = self.supply(draws, self._context.device)
            return image_losses(self._forward(network, inputs), targets, inputs, self._recipe).sum() * weight
        inputs, targets, alike = self.supply(draws, self._context.device)
        with jittered_clusters([2 * draw.seed + copy for copy in (0, 1) for draw in draws]):
            outputs = self._forward(network, inputs)
        losses = image_losses(outputs, targets, inputs, self._recipe).sum() / 2
        first, second = outputs.chunk(2)
        return (losses + draws[0].steadiness * unsteadiness(first * alike, second * alike).sum()) * weight

    def _across_threads(self, weighted: list[tuple[list[Draw], float]]) -> float:
        def differentiate(group: tuple[list[Draw], float]) -> tuple[float, tuple[Tensor, ...]]:
            loss = self._loss(self._network, *group)
            grads = torch.autograd.grad(loss, self._parameters)
            return loss.item(), grads

        losses, grads = zip(*self._context.map(differentiate, weighted), strict=True)
        for parameter, first, *others in zip(self._parameters, *grads, strict=True):
            parameter.grad = sum(others, first).contiguous()  # in a fixed order, whichever thread finished first
        return math.fsum(losses)

    def _across_processes(self, ddp: DistributedDataParallel, own: list[tuple[list[Draw], float]]) -> float:
        ddp.zero_grad()
        total = 0.0
        for number, group in enumerate(own, 1):
            with contextlib.nullcontext() if number == len(own) else ddp.no_sync():
                loss = self._loss(ddp, *group)
                torch.autograd.backward(loss * self._context.size)  # DDP takes the mean
            total += loss.item()
        return total
