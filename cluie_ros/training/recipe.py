"""A recipe: everything about a training run but its data."""

import json
import math
import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import yaml

from cluie_ros.base import schema
from cluie_ros.base.errors import CluieError
from cluie_ros.base.schema import expect
from cluie_ros.weights import Settings

FOLDER = Path(__file__).with_name("recipes")
MAX_BYTES = 1 << 16
GROUP = re.compile(r"\s*([1-9]\d{0,3})\s*@\s*([1-9]\d{0,3})\s*(twice)?\s*")


@dataclass(frozen=True)
class Group:
    """Images of one size that pass through the network together."""

    count: int
    side: int
    steadiness: float = 0.0  # above 0, each image runs under two slightly different clusterings
    lamps: float = 0.0


@dataclass(frozen=True)
class Stage:
    batches: tuple[str, ...]  # taken in turn; "16@32 + 4@64" is 16 images at 32x32 and 4 at 64x64
    rate: tuple[float, ...]  # at the start and at the end
    steps: int | None = None
    epochs: float | None = None
    fall: Literal["linear", "cosine"] = "linear"
    validation_size: int = 256
    steadiness: float = 1.0  # the weight on the difference between the two results of a group marked `twice`
    lamps: float = 0.0  # the chance that a real pair is put under a lamp's cone

    def __post_init__(self) -> None:
        for batch in self.batches or ("",):
            groups = [GROUP.fullmatch(group) for group in batch.split("+")]
            fits = all(group and 8 <= int(group[2]) <= 1024 for group in groups)
            expect(fits, "a batch", batch, "COUNT@SIDE with a side of 8 to 1024, such as '6@256' or '16@32 + 4@64'")
        expect(len(self.rate) == 2 and min(self.rate) >= 0, "rate", self.rate, "[first, last], neither negative")
        lengths = [length for length in (self.steps, self.epochs) if length is not None]
        expect(len(lengths) == 1 and lengths[0] > 0, "the length", lengths, "either steps or epochs, above 0")
        expect(self.steadiness > 0, "steadiness", self.steadiness, "more than 0")
        expect(0 <= self.lamps <= 1, "lamps", self.lamps, "0 to 1")
        expect(8 <= self.validation_size <= 1024, "validation_size", self.validation_size, "8 to 1024")

    def groups(self, turn: int) -> list[Group]:
        found = GROUP.findall(self.batches[turn % len(self.batches)])
        return [Group(int(count), int(side), self.steadiness * bool(twice), self.lamps) for count, side, twice in found]

    def length(self, pairs: int) -> int:
        """In steps."""
        turns = len(self.batches)
        images = sum(group.count for turn in range(turns) for group in self.groups(turn)) / turns
        return self.steps or math.ceil((self.epochs or 0) * pairs / images)

    def rate_at(self, progress: float) -> float:
        left = (1 + math.cos(math.pi * progress)) / 2 if self.fall == "cosine" else 1 - progress
        return self.rate[1] + (self.rate[0] - self.rate[1]) * left


@dataclass(frozen=True)
class Share:
    """How the sets whose folder names contain a given word are drawn from."""

    share: float | None = None  # of all pairs drawn; by default in proportion to their number
    crop: float = 1.0  # the smallest side kept, as a share of the image's
    degrade: float = 0.0  # the chance of further water over the input
    restrain: bool = False  # takes violet water and added red out of the references

    def __post_init__(self) -> None:
        expect(self.share is None or 0 < self.share < 1, "share", self.share, "between 0 and 1")
        expect(0.1 <= self.crop <= 1, "crop", self.crop, "0.1 to 1")
        expect(0 <= self.degrade <= 1, "degrade", self.degrade, "0 to 1")


@dataclass(frozen=True)
class Recipe:
    stages: tuple[Stage, ...]
    network: Settings = field(default_factory=Settings)
    seed: int = 42
    optimizer: Literal["adamw", "muon"] = "adamw"
    muon_gain: float = 5.0  # the matrices' rate over the stage's
    weight_decay: float = 0.0
    warmup_steps: int = 0
    clip: float = 1.0  # on the norm of all gradients
    average: float = 0.0  # decay of the running mean of the weights; 0 keeps the last
    loss: Literal["l1", "rms"] = "l1"
    ssim_weight: float = 0.0
    chroma_weight: float = 0.0
    contrast_weight: float = 0.0
    empty_water_weight: float = 0.0  # on structure that appears where the input has none
    stain_weight: float = 0.0  # on red or brown that the target lacks
    hue_weight: float = 0.0  # on the colour of small, strongly coloured things
    sources: dict[str, Share] = field(default_factory=dict)
    guard_share: float = 0.0  # of images that must come out nearly unchanged
    validate_every: int = 500  # steps
    held_out: int = 1  # the fewest pairs of a set that are held out for validation, up to a third of it
    bfloat16: bool = False  # for the maps and convolutions while training; the weights and validation stay FP32
    simulated: float = 0.0  # share of the draws that the simulator makes; with no pairs, it makes them all
    fittings: float = 0.0  # the chance of text, a bar or a gripper in an image

    def __post_init__(self) -> None:
        expect(self.stages, "stages", self.stages, "at least one")
        loss_weights = [each.name for each in fields(self) if each.name.endswith("_weight")]
        for name in ("seed", "muon_gain", "weight_decay", "warmup_steps", *loss_weights):
            expect(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")
        for name in ("clip", "validate_every", "held_out"):
            expect(getattr(self, name) > 0, name, getattr(self, name), "more than 0")
        for name in ("average", "guard_share"):
            expect(0 <= getattr(self, name) < 1, name, getattr(self, name), "0 or more, and below 1")
        for name in ("simulated", "fittings"):
            expect(0 <= getattr(self, name) <= 1, name, getattr(self, name), "0 to 1")
        shares = sum(source.share or 0 for source in self.sources.values())
        expect(shares < 1, "the sum of the sources' shares", shares, "less than 1")

    def smallest_crop(self) -> float:
        return min((source.crop for source in self.sources.values()), default=1.0)

    def largest_side(self) -> int:
        """The least size at which images are kept. Never below 256, so that crops of small images stay sharp."""
        sides = [group.side for s in self.stages for turn in range(len(s.batches)) for group in s.groups(turn)]
        return max(256, *sides, *(stage.validation_size for stage in self.stages))


def recipe_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def load_recipe(name: str, changes: list[str] | None = None) -> Recipe:
    """A shipped recipe or a YAML file, with `changes` of the form network.order=raster."""
    path = FOLDER / f"{name}.yaml" if name in recipe_names() else Path(name)
    if not path.is_file():
        raise CluieError(f"there is no recipe '{name}'; give a YAML file or one of {', '.join(recipe_names())}")
    if path.stat().st_size > MAX_BYTES:
        raise CluieError(f"{path} is past the limit of {MAX_BYTES >> 10} KiB for a recipe")
    try:
        data = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise CluieError(f"recipe {name} is not valid YAML: {' '.join(str(error).split())}") from error
    return _build(data, changes, path.name)


def changed_recipe(recipe: Recipe, changes: list[str] | None) -> Recipe:
    return _build(json.loads(json.dumps(asdict(recipe))), changes, "the checkpoint's recipe")


def _build(data: Any, changes: list[str] | None, name: str) -> Recipe:
    for change in changes or []:
        _change(data, change)
    return schema.build(Recipe, data, name)


def _change(data: Any, change: str) -> None:
    dotted, separator, value = change.partition("=")
    expect(separator, "--set", change, "NAME=VALUE, such as network.order=raster")
    *parents, last = dotted.strip().split(".")
    try:
        for key in parents:
            data = data[int(key)] if isinstance(data, list) else data.setdefault(key, {})
        data[int(last) if isinstance(data, list) else last] = yaml.safe_load(value)
    except yaml.YAMLError as error:
        raise CluieError(f"--set {change} is not valid YAML: {' '.join(str(error).split())}") from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise CluieError(f"--set {change}: the recipe has no {dotted}") from error
