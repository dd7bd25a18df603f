"""Train weights, or fine-tune them on your own water."""

import argparse
import dataclasses
import logging
import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from cluie_ros.base import atomic
from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.base.console.arguments import ranged
from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import available_cores
from cluie_ros.cli.options import add_threads
from cluie_ros.weights import Settings, load_weights

if TYPE_CHECKING:
    from cluie_ros.training.checkpoint import Checkpoint
    from cluie_ros.training.recipe import Recipe

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="*", type=Path, help="folders of pairs, laid out as UIEB, LSUI or EUVP, or input/ and reference/")
    add("--scenes", action="append", type=Path, default=[], help="a folder of images taken in air, to simulate from")
    add("-o", "--output", type=Path, required=True, help="the run's folder; a checkpoint there is resumed")
    add("--recipe", help="a YAML file or a name (default: finetune with --init, open with --scenes alone, or shipped)")
    add("--set", action="append", metavar="NAME=VALUE", help="change the recipe, as in network.order=raster")
    add("--init", metavar="WEIGHTS", help="start from open, research, photo or a weights file")
    add("--terms", default="", help="what your own images allow; the weights record it, beside any that they inherit")
    add("--val", action="append", type=Path, default=[], help="validation pairs (default: DATA/val, or 5%% held out)")
    add("--minutes", type=ranged(float, 0.001), help="shorten the schedule to fit this time")
    add("--checkpoint-seconds", type=ranged(float, 0), default=60, help="time between checkpoints (default: 60)")
    add("--skip-bad", action="store_true", help="name unusable pairs, and train without them")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto")
    add("--workers", type=ranged(int, 0), help="processes that make the images (default: one a spare core on a GPU)")
    add_threads(parser)


def _recipe(arguments: argparse.Namespace, saved: "Checkpoint | None") -> "Recipe":
    from cluie_ros.training.recipe import changed_recipe, load_recipe

    if arguments.recipe:
        return load_recipe(arguments.recipe, arguments.set)
    if saved:
        return changed_recipe(saved.recipe, arguments.set)
    if arguments.init:
        return load_recipe("finetune", arguments.set)
    return load_recipe("shipped" if arguments.data else "open", arguments.set)


def run(arguments: argparse.Namespace) -> int:
    from cluie_ros.training.data import load_data
    from cluie_ros.training.gradients import DistributedContext
    from cluie_ros.training.trainer import WEIGHTS, Trainer, checkpoint_in
    from cluie_ros.training.validation import compare_with_start

    saved = checkpoint_in(arguments.output)
    recipe = _recipe(arguments, saved)
    if arguments.data and recipe.simulated == 1:
        raise CluieError("this recipe trains on simulated pairs alone; give images taken in air with --scenes")
    if arguments.data and arguments.scenes and not recipe.simulated:
        raise CluieError("this recipe draws nothing from --scenes; give it a share, as in --set simulated=0.3")
    if not (arguments.data or arguments.scenes or recipe.simulated == 1):
        raise CluieError("there is nothing to train on; give folders of pairs, or images taken in air with --scenes")
    start = load_weights(arguments.init) if arguments.init else None
    if start and dataclasses.replace(recipe.network, levels=None) not in (
        dataclasses.replace(start.settings, levels=None),
        Settings(),
    ):
        raise CluieError("the recipe's network differs from that of --init; leave `network` out of the recipe")
    arguments.output.mkdir(parents=True, exist_ok=True)
    atomic.clear_drafts(arguments.output)
    keep_freed_memory(2000)
    threads = arguments.threads or max(1, available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    context = DistributedContext(arguments.device, threads)
    try:
        if context.rank:
            logging.getLogger("cluie_ros").setLevel(logging.ERROR)
        data = load_data(
            arguments.data,
            arguments.val,
            recipe.largest_side(),
            arguments.skip_bad,
            threads,
            arguments.scenes,
            recipe.smallest_crop(),
            recipe.held_out,
        )
        for purpose, sets in (("training", data.train), ("validation", data.validation)):
            counts = ", ".join(f"{name} {len(pairs)}" for name, pairs in sets.items())
            log.info("%s pairs: %s", purpose, counts or f"simulated, from {len(data.scenes)} images")
        trainer = Trainer(recipe, data, arguments.output, context, start, arguments.terms, saved)
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        spare = threads - 1 if context.device.type == "cuda" and hasattr(os, "fork") else 0
        with trainer.workers(spare if arguments.workers is None else arguments.workers):
            finished = trainer.run(stop, arguments.minutes, arguments.checkpoint_seconds)
        if finished and start:
            for line in compare_with_start(start, trainer.best(), data, recipe, context):
                log.info("%s", line)
    finally:
        context.close()
    if not finished:
        log.info("stopped at step %d; run the same command to go on", trainer.progress.step)
        return 130
    log.info("wrote %s, from step %d", arguments.output / WEIGHTS, trainer.best()["step"])
    return 0
