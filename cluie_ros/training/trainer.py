"""The training loop."""

import contextlib
import copy
import dataclasses
import json
import logging
import math
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.model import Cluie
from cluie_ros.training.checkpoint import (
    Checkpoint,
    Progress,
    began_from_earlier_version,
    load_checkpoint,
    save_checkpoint,
)
from cluie_ros.training.curves import plot_curves
from cluie_ros.training.data import Data
from cluie_ros.training.gradients import DistributedContext, Gradients
from cluie_ros.training.lookahead import Lookahead
from cluie_ros.training.optimizers import Optimizer
from cluie_ros.training.recipe import Recipe, Stage
from cluie_ros.training.sampling import Sampler
from cluie_ros.training.validation import validate
from cluie_ros.weights import Settings, Weights, save_weights
from cluie_ros.weights.terms import terms_after_training

log = logging.getLogger(__name__)

CHECKPOINT, WEIGHTS = "checkpoint.safetensors", "weights.safetensors"
HISTORY, CURVES = "history.json", "curves.png"
SIMULATED_EPOCH = 1000  # pairs, where there are no others to count


def _layout(asked: Settings, start: Settings) -> Settings:
    """That of the starting weights. A recipe may move them to the fenced levels, which take the same tensors."""
    fenced = dataclasses.replace(start, levels="fenced")
    if start.levels and asked in (fenced, Settings(levels="fenced")):
        return fenced
    return start


def checkpoint_in(folder: Path) -> Checkpoint | None:
    return load_checkpoint(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else None


class Trainer:
    """Trains into `folder`, going on from the checkpoint there if there is one."""

    def __init__(
        self,
        recipe: Recipe,
        data: Data,
        folder: Path,
        context: DistributedContext,
        start: Weights | None = None,
        terms: str = "",
        saved: Checkpoint | None = None,
    ) -> None:
        saved = saved or checkpoint_in(folder)
        started_from = start.digest() if start else None
        if start:
            recipe = dataclasses.replace(recipe, network=_layout(recipe.network, start.settings))
            if saved and began_from_earlier_version(saved, start):
                recipe = dataclasses.replace(recipe, network=saved.recipe.network)
                started_from = saved.progress.started_from
            start = dataclasses.replace(start, settings=recipe.network)
        self._recipe = recipe
        self._terms = terms_after_training(start.terms if start else None, data.train, terms)
        self._data, self._folder, self._context = data, folder, context
        self._lengths = [stage.length(sum(map(len, data.train.values())) or SIMULATED_EPOCH) for stage in recipe.stages]
        context.share_cores(max(len(stage.groups(0)) for stage in recipe.stages))
        torch.manual_seed(recipe.seed)
        self._network = (Cluie.from_weights(start) if start else Cluie(recipe.network)).to(context.device).train()
        self._average = copy.deepcopy(self._network).eval().requires_grad_(False)
        self._optimizer = Optimizer(self._network, recipe)
        self._sampler = Sampler(data, recipe)
        self.progress = Progress(cursors=self._sampler.cursors, started_from=started_from)
        if saved:
            self._resume(saved)
        elif taken := [folder / name for name in (WEIGHTS, HISTORY, CURVES) if (folder / name).exists()]:
            raise CluieError(f"{taken[0]} exists, with no checkpoint to go on from; train into another folder")
        self._gradients = Gradients(self._network, recipe, self._sampler, context)
        self._lookahead: Lookahead | None = None

    @contextlib.contextmanager
    def workers(self, count: int) -> Iterator[None]:
        """Within this block, so many processes make the images."""
        if not count:
            yield
            return
        with contextlib.closing(Lookahead(self._sampler, count, self._gradients.own)) as lookahead:
            self._lookahead, self._gradients.supply = lookahead, lookahead.batch
            yield
        self._lookahead, self._gradients.supply = None, self._sampler.batch

    def _resume(self, saved: Checkpoint) -> None:
        begun = sum(sum(self._lengths[:number]) < saved.progress.position for number in range(len(self._lengths)))
        before, now = (dataclasses.asdict(recipe) for recipe in (saved.recipe, self._recipe))
        for recipe in (before, now):
            recipe["stages"] = recipe["stages"][:begun]  # stages still ahead may be changed or added
        changed = [name for name in now if now[name] != before[name]]
        if saved.data != self._data.fingerprint():
            changed.append("data")
        if saved.progress.started_from != self.progress.started_from:
            changed.append("starting weights")
        if changed:
            raise CluieError(
                f"{self._folder} holds a run with other {', '.join(changed)}; "
                "repeat its command with no --recipe to resume it, or train into another folder"
            )
        self._network.load_state_dict(saved.parts["network"])
        self._average.load_state_dict(saved.parts["average"])
        self._optimizer.restore(saved.parts["optimizer"])
        self.progress = saved.progress
        self._sampler.cursors = saved.progress.cursors
        log.info("resuming at step %d", saved.progress.step)

    def run(self, stop: threading.Event, minutes: float | None = None, checkpoint_seconds: float = 60) -> bool:
        """Whether the schedule was finished. A budget of `minutes` compresses the schedule to fit."""
        progress, total = self.progress, sum(self._lengths)
        if progress.history:
            self._publish()  # a kill may have come between the checkpoint and the weights
        clock = saved_at = time.monotonic()
        hidden = True if self._context.rank else None
        with tqdm(total=total, initial=progress.position, unit="step", disable=hidden, smoothing=0.02) as bar:
            while progress.position < total:
                stage, own_loss = self._step()
                now = time.monotonic()
                # Sums, so that all processes agree on when to validate and when to stop.
                loss, seconds, stopping = self._context.total(
                    [own_loss, (now - clock) / self._context.size, stop.is_set()]
                )
                clock = now
                progress.losses.append(loss)
                progress.seconds += seconds
                due = int(total * progress.seconds / (60 * minutes)) if minutes else 0
                progress.position = min(total, max(progress.position + 1, due))
                bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
                bar.update(progress.position - bar.n)
                validated = progress.position == total or progress.step % self._recipe.validate_every == 0
                if validated:
                    self._validate(stage.validation_size)
                if validated or stopping or now - saved_at >= checkpoint_seconds:
                    self._save(validated)
                    saved_at = now
                if stopping:
                    break
        return progress.position >= total

    def _step(self) -> tuple[Stage, float]:
        progress, recipe = self.progress, self._recipe
        number, into = 0, progress.position
        while into >= self._lengths[number]:
            into -= self._lengths[number]
            number += 1
        stage = recipe.stages[number]
        groups = stage.groups(progress.step)
        if self._lookahead:
            self._lookahead.prepare(progress.step, stage)
        loss = self._gradients.compute(self._sampler.draw(progress.step, groups))
        norm = torch.nn.utils.clip_grad_norm_(self._network.parameters(), recipe.clip, foreach=True)
        if not math.isfinite(norm):
            raise CluieError(f"the gradient at step {progress.step} is not finite; train again with a lower rate")
        progress.step += 1
        progress.pictures += sum(group.count for group in groups)
        warmth = min(1, progress.step / max(recipe.warmup_steps, 1))
        self._optimizer.step(warmth * stage.rate_at(into / self._lengths[number]), self._context.map)
        decay = min(recipe.average, progress.step / (progress.step + 10))
        with torch.no_grad():
            for mean, parameter in zip(self._average.parameters(), self._network.parameters(), strict=True):
                mean.lerp_(parameter, 1 - decay)
        return stage, loss

    def _validate(self, size: int) -> None:
        progress = self.progress
        scores = validate(self._average, self._data, self._recipe, size, self._context)
        entry = {"step": progress.step, "loss": statistics.fmean(progress.losses), "size": size, "psnr": scores}
        progress.history.append(entry | {"seconds": round(progress.seconds), "pictures": progress.pictures})
        progress.losses = []
        listed = ", ".join(f"{name} {score:.2f} dB" for name, score in scores.items())
        log.info("step %d: loss %.4f; validation at %dx%d: %s", progress.step, entry["loss"], size, size, listed)

    def _save(self, validated: bool) -> None:
        if self._context.rank:
            return
        parts = {
            "network": self._network.state_dict(),
            "average": self._average.state_dict(),
            "optimizer": self._optimizer.state(),
        }
        save_checkpoint(
            self._folder / CHECKPOINT, Checkpoint(self._recipe, self._data.fingerprint(), self.progress, parts)
        )
        if validated:
            self._publish()

    def best(self) -> dict[str, Any]:
        """The validation that scored best, each set counting alike, among those at the latest size."""
        history = self.progress.history
        comparable = [entry for entry in history if entry["size"] == history[-1]["size"]]
        return max(comparable, key=lambda entry: statistics.fmean(entry["psnr"].values()))

    def _publish(self) -> None:
        """Writes what follows from the checkpoint; doing so twice does no harm."""
        if self._context.rank:
            return
        if self.best()["step"] == self.progress.step:
            training = self.best() | {
                "recipe": dataclasses.asdict(self._recipe),
                "pairs": {name: len(pairs) for name, pairs in self._data.train.items()},
                "scenes": len(self._data.scenes),
                "terms": self._terms,
                "device": self._context.device.type,
                "started_from": self.progress.started_from,
            }
            save_weights(self._folder / WEIGHTS, self._average.to_weights(training), half=True)
        atomic.write_bytes(self._folder / HISTORY, json.dumps(self.progress.history, indent=1).encode())
        plot_curves(self.progress.history, self._folder / CURVES)
