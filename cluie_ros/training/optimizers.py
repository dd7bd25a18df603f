"""AdamW, with Muon for the inner matrices where the recipe asks for it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from cluie_ros.training.recipe import Recipe

MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS, NEWTON_SCHULZ = 4, (3.4445, -4.775, 2.0315)
MAX_RANK = 192  # taller matrices are treated in slices: the cost grows with the shorter side

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def orthogonalise(x: Tensor) -> Tensor:
    """Moves every singular value of (B, rows, columns) matrices towards 1."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-20)
    for step in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        if step == 0:  # a tighter bound on the largest singular value, which saves a step
            bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-20
            x, gram = x / bound.sqrt(), gram / bound
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Optimizer:
    """torch.optim.Muon is no use here: it works in bfloat16, which most processors emulate, and takes no 3x3s."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self._recipe = recipe
        named = dict(network.named_parameters())
        maps = {
            f"{name}.weight" for name, module in network.named_modules() if isinstance(module, nn.Linear | nn.Conv2d)
        } - {"stem.weight", "head.weight"}
        self._matrices = {name: p for name, p in named.items() if name in maps and recipe.optimizer == "muon"}
        self._others = {name: p for name, p in named.items() if name not in self._matrices}
        self._momenta = {name: torch.zeros_like(matrix) for name, matrix in self._matrices.items()}
        groups = [
            {"params": [p for name, p in self._others.items() if (name in maps) == decays], "weight_decay": decay}
            for decays, decay in ((True, recipe.weight_decay), (False, 0.0))
        ]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), eps=1e-12, fused=True)

        alike = defaultdict(list)
        for name, matrix in self._matrices.items():
            alike[matrix.shape].append(name)
        pieces = [names[start : start + 12] for names in alike.values() for start in range(0, len(names), 12)]
        self._pieces = sorted(pieces, key=lambda names: -len(names) * named[names[0]].numel())

    def step(self, rate: float, mapper: Mapper = map) -> None:
        for group in self._adam.param_groups:
            group["lr"] = rate
        self._adam.step()
        list(mapper(lambda names: self._muon(names, rate * self._recipe.muon_gain), self._pieces))

    @torch.no_grad()
    def _muon(self, names: list[str], rate: float) -> None:
        directions = []
        for name in names:
            grad = self._matrices[name].grad
            assert grad is not None
            directions.append(grad.lerp(self._momenta[name].lerp_(grad, 1 - MOMENTUM), MOMENTUM).flatten(1))
        rows, columns = directions[0].shape
        if min(rows, columns) > MAX_RANK and rows % MAX_RANK == 0:
            rows = MAX_RANK
        updates = orthogonalise(torch.stack(directions).view(-1, rows, columns)).reshape(len(names), -1)
        for name, update in zip(names, updates, strict=True):
            matrix = self._matrices[name].mul_(1 - rate * self._recipe.weight_decay)
            matrix.add_(update.view(matrix.shape), alpha=-rate * max(1, rows / columns) ** 0.5)

    def state(self) -> dict[str, Tensor]:
        state = {f"{name}/momentum": momentum for name, momentum in self._momenta.items()}
        for name, parameter in self._others.items():
            state |= {f"{name}/{key}": value for key, value in self._adam.state[parameter].items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        for path, value in state.items():
            name, key = path.split("/")
            if key == "momentum":
                self._momenta[name].copy_(value)
            else:
                self._adam.state[self._others[name]][key] = value.to(self._others[name].device, copy=True)
