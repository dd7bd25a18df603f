"""Loads TensorRT, pycuda and our plugins, or says what to do about them."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import UnavailableError, require_module
from cluie_ros.kernels.gpu.build import check_tensorrt_version

log = logging.getLogger(__name__)

PLUGINS = ("CluieWkv", "CluieReorder", "CluieDmlp")
VERSION, NAMESPACE = "1", "cluie"
JETSON_MARK = Path("/etc/nv_tegra_release")
REBUILD = "python3 export/build_engine.py"

# TensorRT 10.3's parser says this of each LayerNorm. Ours are FP32 in the file itself.
HARMLESS = "setComputePrecision ignored"

_loaded: list[Path] = []


def load_tensorrt() -> Any:
    trt: Any = require_module("tensorrt", "JetPack has it, for the system's Python; elsewhere, pip install tensorrt")
    check_tensorrt_version(trt.__version__)
    return trt


def load_pycuda() -> Any:
    requirements = "jetson" if JETSON_MARK.exists() else "desktop"
    return require_module("pycuda.driver", f"install requirements/{requirements}.txt as docs/jetson.md says")


@functools.cache
def logger() -> Any:
    """One for the process: TensorRT keeps the first that it is given, so it must never be freed."""
    trt = load_tensorrt()

    class Forwarder(trt.ILogger):  # type: ignore[misc,name-defined]
        def log(self, severity: Any, msg: str) -> None:
            if int(severity) <= int(trt.ILogger.WARNING) and HARMLESS not in msg:
                log.warning("TensorRT: %s", msg)

    return Forwarder()


@functools.cache
def _primary_context() -> Any:
    """The one that TensorRT and our kernels use too. pycuda.autoinit would make another."""
    cuda = load_pycuda()
    cuda.init()
    return cuda.Device(0).retain_primary_context()


@contextlib.contextmanager
def on_device() -> Iterator[None]:
    """Makes the GPU current on this thread."""
    _primary_context().push()
    try:
        yield
    finally:
        load_pycuda().Context.pop()


def load_plugins(library: Path) -> None:
    """Into TensorRT's own registry, which takes a name only once."""
    if not library.is_file():
        raise UnavailableError(f"the plugin library {library} does not exist; build it: {REBUILD}")
    if library in _loaded:
        return
    registry = load_tensorrt().get_plugin_registry()
    if registry.load_library(str(library.resolve())) is None:
        raise UnavailableError(
            f"TensorRT can't load {library}, or has loaded another build of it; rebuild it: {REBUILD}"
        )
    if missing := [name for name in PLUGINS if registry.get_creator(name, VERSION, NAMESPACE) is None]:
        raise UnavailableError(f"{library} lacks {', '.join(missing)}; rebuild it: {REBUILD}")
    _loaded.append(library)
