"""Reads and writes weights files. Nothing is unpickled."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cluie_ros.base import atomic, schema
from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import DIGEST_LENGTH
from cluie_ros.weights.settings import Settings
from cluie_ros.weights.terms import ANY_USE, UNSTATED, terms_of

log = logging.getLogger(__name__)

FORMAT = "cluie-weights"
VERSION = 2  # adds the fenced levels; a file without them is still written as version 1
FOLDER = Path(__file__).parent
BUNDLED = {
    "open": FOLDER / "open.safetensors",
    "research": FOLDER / "cluie.safetensors",
    "photo": FOLDER / "photo.safetensors",
}
DEFAULT = "open"
MAX_BYTES = 1 << 30
TYPES = {"F16": "<f2", "F32": "<f4"}

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Weights:
    settings: Settings
    tensors: Mapping[str, Array]  # FP32, or FP16 where the file stores that
    training: Mapping[str, Any] = field(default_factory=dict)

    def digest(self) -> str:
        """Identifies the function that these weights compute."""
        digest = hashlib.sha256(json.dumps(asdict(self.settings), sort_keys=True).encode())
        digest.update(_checksum(self.tensors).encode())
        return digest.hexdigest()

    @property
    def terms(self) -> str:
        return terms_of(self.training)

    @property
    def restricted(self) -> bool:
        return self.terms not in (ANY_USE, UNSTATED)


def _checksum(tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def save_weights(path: PathLike, weights: Weights, half: bool = False) -> None:
    """Write atomically; `half` stores the matrices in FP16, which halves the file."""
    from safetensors.numpy import save

    tensors = {
        name: np.array(tensor, np.float16 if half and tensor.size > 1024 else np.float32, order="C")
        for name, tensor in weights.tensors.items()
    }
    metadata = {
        "format": FORMAT,
        "version": "2" if weights.settings.levels == "fenced" else "1",
        "settings": json.dumps(asdict(weights.settings)),
        "training": json.dumps(dict(weights.training)),
        "sha256": _checksum(tensors),
    }
    atomic.write_bytes(Path(path), save(tensors, metadata))


def weights_path(name: PathLike | None = None) -> Path:
    """The file that a name of BUNDLED, or a path, stands for. A file of such a name wins over ours."""
    path = Path(os.path.expanduser(name or ""))
    ours = BUNDLED.get(os.fspath(name or "").strip().lower() or DEFAULT)
    return ours if ours and not path.is_file() else path


def weights_label(name: PathLike | None) -> str:
    """Our name for them, or else their path."""
    path = weights_path(name)
    return next((known for known, file in BUNDLED.items() if file == path), str(path))


def describe_weights(name: PathLike | None, weights: Weights) -> str:
    """Which they are, and their terms."""
    return f"weights {weights_label(name)} (terms: {weights.terms})"


def weights_record(name: PathLike | None, weights: Weights) -> dict[str, str]:
    """For the record of what made an output."""
    return {"weights": f"{Path(weights_label(name)).name} {weights.digest()[:DIGEST_LENGTH]}", "terms": weights.terms}


def load_weights(path: PathLike | None = None) -> Weights:
    """The weights of that name or at that path, or else `open`, checked in full."""
    file = weights_path(path)
    remedy = (
        "install cluie_ros again" if file in BUNDLED.values() else "copy it again, or choose open, research or photo"
    )
    try:
        weights = _read(file)
    except CluieError as error:
        raise CluieError(f"weights file {file} {error}; {remedy}") from error
    except (OSError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise CluieError(f"weights file {file} is damaged or is not safetensors ({error}); {remedy}") from error
    if weights.restricted:
        # A warning, since Python shows nothing less to a program that has not set up logging.
        log.warning("%s", describe_weights(path, weights), extra={"once": True})
    return weights


def _read(file: Path) -> Weights:
    if not file.is_file():
        raise CluieError("is a folder" if file.is_dir() else "does not exist")
    if file.stat().st_size > MAX_BYTES:
        raise CluieError(f"is over the limit of {MAX_BYTES >> 20} MiB")
    # Read with NumPy alone: safetensors has no rosdep key, and the node must run after a plain `rosdep install`.
    content = memoryview(file.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    if start > len(content):
        raise ValueError("its header runs past its end")
    entries = json.loads(bytes(content[8:start]))
    metadata = entries.pop("__metadata__", {})
    if metadata.get("format") != FORMAT:
        raise CluieError(f"holds {metadata.get('format', 'something else')}, not {FORMAT}")
    if int(metadata["version"]) > VERSION:
        raise CluieError(f"has format {metadata['version']}; upgrade cluie_ros, which reads up to {VERSION}")
    if start + max(entry["data_offsets"][1] for entry in entries.values()) > len(content):
        raise ValueError("it is cut short")
    tensors = {
        name: np.frombuffer(content[start:][slice(*entry["data_offsets"])], TYPES[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in entries.items()
    }
    if _checksum(tensors) != metadata["sha256"]:
        raise CluieError("is damaged: its checksum differs")
    settings = schema.build(Settings, json.loads(metadata["settings"]), "is unusable: settings")
    expected = settings.shapes()
    for name in sorted(expected.keys() | tensors.keys()):
        found = tensors[name].shape if name in tensors else None
        if found != expected.get(name):
            raise CluieError(f"has {name} of shape {found}, where its settings call for {expected.get(name)}")
        if not np.isfinite(tensors[name]).all():
            raise CluieError(f"has NaN or infinity in {name}")
    return Weights(settings, tensors, json.loads(metadata["training"]))
