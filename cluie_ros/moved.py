"""Keeps the module paths and names of earlier releases working. The package itself uses only the new ones."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Sequence
from types import CodeType, ModuleType

MODULES = {  # where it was: where it is
    "bench.timing": "timing",
    "cli.outcome": "console.outcome",
    "cli.table": "console.table",
    "demo.dive": "water.dive",
    "engine.verification": "deploy.verification",
    "engine.workflow": "deploy.workflow",
    "gpu.check": "deploy.gpu_check",
    "gpu.parity": "deploy.parity",
    "machine": "native.machine",
    "model.explanation": "training.explanation",
    "node.parameters": "stream.parameters",
    "node.pump": "stream.pump",
    "node.traffic": "stream.traffic",
    "stream.correction": "correction.grid",
}
NAMES = {  # a module that is still there: the names that have left it, and their modules now
    "backends.base": {"require_module": "errors", "refuse_variants": "weights.settings"},
    "cli.options": {"Number": "console.arguments", "ranged": "console.arguments", "protect_input": "console.arguments"},
    "correction.grid": dict.fromkeys(
        ("MAX_CELLS", "MIN_CELL_SIDE", "GLOBAL_RIDGE", "LOCAL_RIDGE"), "correction.fitting"
    ),
    "media.pictures": {"resize": "pixels", "resize_area": "pixels", "swap_red_blue": "pixels"},
    "media.videos": {"COUNT_SLACK": "media.opencv_video", "TICKS": "media.video_writer"},
    "node.launching": {"PROFILE_VARIABLES": "node.middleware"},
    "recordings.kinds": {"ROS2_SUFFIXES": "bags.files", "bag_files": "bags.files", "storage_suffix": "bags.files"},
    "stream.supervisor": {
        **dict.fromkeys(("LOAD_TIMEOUT", "FIRST_RUN_TIMEOUT", "SLOW_RUNS"), "stream.process"),
        **dict.fromkeys(("FAILURES_TO_MOVE_ON", "LONGEST_PAUSE"), "stream.choices"),
    },
}
PREFIX = "cluie_ros."


class _Alias(importlib.abc.Loader):
    """The old path gives the very same module, so that patching either patches both."""

    def __init__(self, target: str) -> None:
        self._target = target

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._target)

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        return compile(f"import runpy; runpy.run_module({self._target!r}, None, '__main__', True)", name, "exec")


class _Forwarding(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        homes = NAMES[module.__name__.removeprefix(PREFIX)]

        def forward(name: str) -> object:
            if name not in homes:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return getattr(importlib.import_module(PREFIX + homes[name]), name)

        vars(module)["__getattr__"] = forward
        super().exec_module(module)


class Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        ours = name.removeprefix(PREFIX) if name.startswith(PREFIX) else ""
        if ours in MODULES:  # even where an earlier installation has left its file behind
            return importlib.machinery.ModuleSpec(name, _Alias(PREFIX + MODULES[ours]), origin=__file__)
        if ours in NAMES and (spec := importlib.machinery.PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Forwarding(name, spec.origin)
            return spec
        return None
