"""Keeps the module paths and names of earlier releases working. The package itself uses only the new ones."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Sequence
from types import CodeType, ModuleType

MODULES = {  # where it was: where it is. A folder takes along whatever in it has no line of its own.
    **{name: f"tools.{name}" for name in ("bench", "demo", "deploy", "doctor", "evaluation", "loopback")},
    **{name: f"base.{name}" for name in ("allocator", "arrays", "atomic", "console", "errors", "frame", "levels")},
    **{name: f"base.{name}" for name in ("limits", "mask", "pixels", "schema", "timing", "topic_names")},
    **{f"media.{name}": f"io.picture_files.{name}" for name in ("pairs", "photographs", "pictures", "views")},
    **{f"media.video_{name}": f"io.video_files.{name}" for name in ("reader", "tracks", "writer")},
    **{f"media.{name}": f"io.video_files.{name}" for name in ("pyav", "videos")},
    **{f"node.{name}": f"stream.{name}" for name in ("parameters", "pump", "traffic")},
    "bags": "io.bags",
    "bench.timing": "base.timing",
    "cli.outcome": "base.console.outcome",
    "cli.table": "base.console.table",
    "demo.dive": "water.dive",
    "encodings": "io.messages",
    "engine.verification": "tools.deploy.verification",
    "engine.workflow": "tools.deploy.workflow",
    "gpu": "kernels.gpu",
    "gpu.check": "tools.deploy.gpu_check",
    "gpu.parity": "tools.deploy.parity",
    "machine": "kernels.native.machine",
    "media": "io",
    "media.opencv_video": "io.video_files.opencv",
    "model.explanation": "training.explanation",
    "native": "kernels.native",
    "recordings": "io.recordings",
    "stream.correction": "correction.grid",
}
# `from cluie_ros.gpu import check` looks for it under the folder's new name.
MODULES |= {
    f"{MODULES[folder]}.{name}": new
    for (folder, _, name), new in ((old.partition("."), new) for old, new in MODULES.items())
    if name and folder in MODULES
}
NAMES = {  # by a module's present path: each name that has left it, and its MODULE, :NAME or MODULE:NAME now
    "backends.base": {"require_module": "base.errors", "refuse_variants": "weights.settings"},
    "cli.options": dict.fromkeys(("Number", "ranged", "protect_input"), "base.console.arguments"),
    "cli.stream": {"UNITS": "cli.options"},
    "correction.grid": dict.fromkeys(
        ("MAX_CELLS", "MIN_CELL_SIDE", "GLOBAL_RIDGE", "LOCAL_RIDGE"), "correction.fitting"
    ),
    "io.bags.storage": {"Sink": ":StorageWriter"},
    "io.picture_files.pictures": dict.fromkeys(("resize", "resize_area", "swap_red_blue"), "base.pixels"),
    "io.recordings.kinds": dict.fromkeys(("ROS2_SUFFIXES", "bag_files", "storage_suffix"), "io.bags.files"),
    "io.video_files.videos": {"COUNT_SLACK": "io.video_files.opencv", "TICKS": "io.video_files.writer"},
    "io.video_files.writer": {"Source": ":Original"},
    "kernels.native.library": {"available_cores": "base.system"},
    "node.launching": {"PROFILE_VARIABLES": "node.middleware"},
    "pilot.recorder": {"TICK": "pilot.muxing"},
    "pilot.rtp": {"Packet": ":_released_packet", "Sequencer": ":JitterBuffer", "Assembler": ":Depacketizer"},
    "pilot.sender": {"PACKET_BYTES": "pilot.destinations", "log": "pilot.destinations"},
    "pilot.sources": {
        **dict.fromkeys(("SILENCE", "UNKNOWN_CODEC", "RECEIVE_BUFFER"), "pilot.udp_source"),
        "CLOCK_SLIP": "pilot.clock",
        "log": "pilot.source",
    },
    "stream.supervisor": {
        **dict.fromkeys(("LOAD_TIMEOUT", "FIRST_RUN_TIMEOUT", "SLOW_RUNS"), "stream.process"),
        **dict.fromkeys(("FAILURES_TO_MOVE_ON", "LONGEST_PAUSE"), "stream.choices"),
    },
    "stream.worker": {"PR_SET_PDEATHSIG": "base.system:_PR_SET_PDEATHSIG"},
    "tools.bench.camera": {"Camera": ":DrawnCamera"},
    "tools.demo.camera": {"RATE": "tools.demo.footage"},
    "tools.evaluation.evaluate": {"Request": ":Assignment"},
    "training.recipe": {"Source": ":Share"},
    "water.camera": {"Camera": ":SimulatedCamera"},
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
            home, _, new_name = homes[name].partition(":")
            return getattr(importlib.import_module(PREFIX + home) if home else module, new_name or name)

        vars(module)["__getattr__"] = forward
        super().exec_module(module)


class Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        ours = name.removeprefix(PREFIX) if name.startswith(PREFIX) else ""
        folder, dot, rest = ours.partition(".")
        if ours in MODULES or folder in MODULES:  # even where an earlier installation has left its file behind
            now = MODULES.get(ours) or MODULES[folder] + dot + rest
            return importlib.machinery.ModuleSpec(name, _Alias(PREFIX + now), origin=__file__)
        if ours in NAMES and (spec := importlib.machinery.PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Forwarding(name, spec.origin)
            return spec
        return None
