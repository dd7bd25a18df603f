"""Stored engines. One runs only if all that it was built from is still the same."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluie_ros.base import atomic
from cluie_ros.base.errors import UnavailableError
from cluie_ros.engine.libraries import REBUILD
from cluie_ros.kernels.gpu.build import cache_folder, source_digest
from cluie_ros.kernels.gpu.driver import Gpu
from cluie_ros.weights import Weights

MAX_HEADER = 4096  # bytes: one line of JSON, before the plan


@dataclass(frozen=True)
class Key:
    size: int
    weights: str
    plugins: str  # the digest of their source
    tensorrt: str
    gpu: str
    precision: str

    @classmethod
    def here(cls, weights: Weights, tensorrt: str, gpu: Gpu, size: int, precision: str = "") -> "Key":
        return cls(size, weights.digest()[:16], source_digest(), tensorrt, str(gpu), precision)

    def differences(self, wanted: "Key") -> list[str]:
        """Precision is the builder's choice, and no reason to refuse."""
        words = {
            "size": "at size",
            "weights": "from weights",
            "plugins": "with plugins",
            "tensorrt": "with TensorRT",
            "gpu": "on",
        }
        values = ((word, getattr(self, name), getattr(wanted, name)) for name, word in words.items())
        return [f"{word} {ours}, this is {theirs}" for word, ours, theirs in values if ours != theirs]


@dataclass(frozen=True)
class Engine:
    key: Key
    plan: bytes
    library: Path
    separate_launches: bool = False  # whether it was checked without cooperative launches


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def store_engine(engine: Engine) -> Path:
    """With a copy of the very plugin library that it was checked with."""
    library = engine.library.read_bytes()
    header = {"key": dataclasses.asdict(engine.key), "plan": _digest(engine.plan), "library": _digest(library)}
    header["separate launches"] = "yes" if engine.separate_launches else ""
    atomic.write_bytes(_library_path(_digest(library)), library)
    path = cache_folder() / f"{_digest(repr(engine.key).encode())[:16]}.engine"
    atomic.write_bytes(path, json.dumps(header).encode() + b"\n" + engine.plan)
    return path


def _library_path(digest: str) -> Path:
    return cache_folder() / f"engine-plugins-{digest[:16]}.so"


def _header(path: Path) -> tuple[Key, dict[str, Any]] | None:
    try:
        with path.open("rb") as file:
            header = json.loads(file.readline(MAX_HEADER))
        header.setdefault("separate launches", "")
        return Key(**header["key"]), {name: str(header[name]) for name in ("plan", "library", "separate launches")}
    except (OSError, ValueError, KeyError, TypeError):
        return None


def find_engine(weights: Weights, tensorrt: str, gpu: Gpu, size: int) -> Engine:
    """The newest that fits. Raises UnavailableError, with what is wrong with the nearest."""
    wanted = Key.here(weights, tensorrt, gpu, size)
    remedy = REBUILD if size == 256 else f"{REBUILD} --size {size}"
    paths = sorted(cache_folder().glob("*.engine"), key=lambda path: -path.stat().st_mtime_ns)
    headers = {path: header for path in paths if (header := _header(path))}
    if not headers:
        found = (
            f"{paths[0]} is not an engine of ours, or is cut short"
            if paths
            else f"there is no engine in {cache_folder()}"
        )
        raise UnavailableError(f"{found}; build one: {remedy}")
    path = min(headers, key=lambda path: len(headers[path][0].differences(wanted)))
    key, digests = headers[path]
    if differences := key.differences(wanted):
        if key.weights != wanted.weights:
            remedy += ", with the same --weights as here"
        raise UnavailableError(f"the engine was built {', and '.join(differences)}; rebuild it: {remedy}")
    plan, library = path.read_bytes().partition(b"\n")[2], _library_path(digests["library"])
    if _digest(plan) != digests["plan"]:
        raise UnavailableError(f"the engine {path} is cut short or damaged; rebuild it: {remedy}")
    if not library.is_file() or _digest(library.read_bytes()) != digests["library"]:
        raise UnavailableError(f"the engine's plugin library {library} is missing or changed; rebuild it: {remedy}")
    return Engine(key, plan, library, bool(digests["separate launches"]))
