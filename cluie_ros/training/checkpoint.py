"""A checkpoint: one safetensors file with all that a run needs to go on exactly as it would have."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cluie_ros.base import atomic, schema
from cluie_ros.base.errors import CluieError
from cluie_ros.training.recipe import Recipe
from cluie_ros.weights import Weights, load_weights
from cluie_ros.weights.terms import FIRST_DIGEST

FORMAT = "cluie-checkpoint"
VERSION = 1
REPLACED_WEIGHTS = {  # the digest of each released version that is no longer in the package, and its name
    FIRST_DIGEST: "research",
    "4c7616fc87dab9b3eeb733c6b50940073e59ef11da0127e5aecd58df6a5133f4": "open",
    "2642eecd7a1923ab1abd67ab6d2eb88a10146d4470c130c68c07d0f91c5f5968": "open",
    "c3ab0ad2233d52fc13807718a95242e20424075691465b872627198ba4e9aff2": "open",
    "83585ce30cec699fd069401dcb3721aa593e1a4f7309fd9dab8cb5f6170296cb": "photo",
}


@dataclass
class Progress:
    step: int = 0  # steps taken
    position: int = 0  # in the recipe's schedule; ahead of `step` when a time budget shortens the run
    seconds: float = 0.0
    pictures: int = 0
    cursors: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # since the last validation
    history: list[dict[str, Any]] = field(default_factory=list)  # one entry a validation
    started_from: str | None = None  # digest of the weights that were fine-tuned


@dataclass
class Checkpoint:
    recipe: Recipe
    data: str  # Data.fingerprint()
    progress: Progress
    parts: dict[str, dict[str, Tensor]]  # network, average, optimizer


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{part}:{name}": tensor.detach().cpu().contiguous()
        for part, named in checkpoint.parts.items()
        for name, tensor in named.items()
    }
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "recipe": json.dumps(asdict(checkpoint.recipe)),
        "data": checkpoint.data,
        "progress": json.dumps(asdict(checkpoint.progress)),
    }
    atomic.write_bytes(path, save(tensors, metadata))


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise CluieError(f"{path} is not a checkpoint; train into another folder")
            if int(metadata["version"]) > VERSION:
                raise CluieError(f"{path} has format {metadata['version']}, newer than {VERSION}; upgrade cluie_ros")
            parts: dict[str, dict[str, Tensor]] = {"optimizer": {}}
            keys = stored.keys()
            for key in keys:
                part, name = key.split(":")
                parts.setdefault(part, {})[name] = stored.get_tensor(key)
        recipe = schema.build(Recipe, json.loads(metadata["recipe"]), f"the recipe in {path}")
        return Checkpoint(recipe, metadata["data"], Progress(**json.loads(metadata["progress"])), parts)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise CluieError(f"checkpoint {path} is damaged ({error}); move it away to start afresh") from error


def began_from_earlier_version(checkpoint: Checkpoint, start: Weights) -> bool:
    """Whether its starting weights have since been replaced, under the same name, by `start`."""
    name = REPLACED_WEIGHTS.get(checkpoint.progress.started_from or "")
    return name is not None and load_weights(name).digest() == start.digest()
