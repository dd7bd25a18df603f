"""The network's layout, as a weights file records it."""

from dataclasses import dataclass
from typing import Literal

from cluie_ros.base.errors import UnavailableError
from cluie_ros.base.schema import expect

DEPTHS = (0, 1, 2, 3, 2, 1, 0)  # how often each stage of the U-Net has been halved
MAX_CLUSTERS = 32


@dataclass(frozen=True)
class Levels:
    """A stretch ahead of the network that each channel's tails set, faded out where an image has no range."""

    tail: float = 0.005  # share of the pixels cut at each end
    fade_start: float = 0.05  # no stretch up to this range
    fade_width: float = 0.15
    min_range: float = 0.15  # bounds the gain

    def __post_init__(self) -> None:
        expect(0 < self.tail < 0.5, "tail", self.tail, "a share between 0 and 0.5")
        expect(self.fade_width > 0, "fade_width", self.fade_width, "more than 0")
        expect(self.min_range > 0, "min_range", self.min_range, "more than 0")


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's network; `order`, `local`, `clusters` and `windows` give its ablations."""

    width: int = 24
    blocks: tuple[int, ...] = (2, 3, 3, 5, 3, 3, 2)
    windows: tuple[int, ...] = (3, 5, 7, 7)  # by depth, Eq. 11
    clusters: int = 8
    order: Literal["csdr", "raster", "no_intra_cluster", "random_clusters"] = "csdr"
    local: Literal["dmlp", "q_shift", "local_only", "dark_only"] = "dmlp"
    levels: Levels | Literal["fenced"] | None = None

    def __post_init__(self) -> None:
        expect(self.width in range(8, 257, 8), "width", self.width, "a multiple of 8 up to 256")
        stages_fit = len(self.blocks) == len(DEPTHS) and all(0 <= count <= 64 for count in self.blocks)
        expect(stages_fit, "blocks", self.blocks, "7 counts from 0 to 64")
        windows_fit = len(self.windows) == 4 and set(self.windows) <= {3, 5, 7}
        expect(windows_fit, "windows", self.windows, "4 sizes, each 3, 5 or 7")
        expect(1 <= self.clusters <= MAX_CLUSTERS, "clusters", self.clusters, f"1 to {MAX_CLUSTERS}")

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor's name and shape."""
        width = self.width
        shapes: dict[str, tuple[int, ...]] = {
            "stem.weight": (width, 6 if self.levels else 3, 3, 3),
            "stem.bias": (width,),
            "head.weight": (3, width, 3, 3),
            "head.bias": (3,),
        }
        for depth in range(3):
            c = width << depth
            shapes[f"down.{depth}.weight"] = (c // 2, c, 3, 3)
            shapes[f"up.{depth}.weight"] = (4 * c, 2 * c, 3, 3)
            shapes[f"merge.{depth}.weight"] = (c, 2 * c)
        for stage, (depth, count) in enumerate(zip(DEPTHS, self.blocks, strict=True)):
            for block in range(count):
                for name, shape in self._block_shapes(width << depth, self.windows[depth]).items():
                    shapes[f"stages.{stage}.{block}.{name}"] = shape
        return shapes

    def _block_shapes(self, c: int, window: int) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {
            "spatial.mix": (3, c),
            "spatial.log_decay": (c,),
            "channel.expand.weight": (4 * c, c),
            "channel.contract.weight": (c, 4 * c),
            "channel.receptance.weight": (c, c),
        }
        shapes |= {f"spatial.{name}.weight": (c, c) for name in ("key", "value", "receptance", "output")}
        shapes |= {f"{half}.norm.{part}": (c,) for half in ("spatial", "channel") for part in ("weight", "bias")}
        if self.local in ("dmlp", "local_only"):
            shapes["spatial.local.weight"] = (c, window, window)
        if self.local != "q_shift":
            shapes["spatial.local.scale"] = ()
        return shapes


def refuse_variants(settings: Settings, who: str) -> None:
    """For the back ends that have only CSDR and DMLP."""
    for name, paper in (("order", "csdr"), ("local", "dmlp")):
        if (found := getattr(settings, name)) != paper:
            raise UnavailableError(f"{who} lacks the variant {name}={found}; use the reference back end")
