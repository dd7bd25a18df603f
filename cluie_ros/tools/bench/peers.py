"""What the network is timed against. None of these is a dependency; each takes part where it is installed."""

import functools
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_floats
from cluie_ros.base.errors import require_module
from cluie_ros.weights import Weights

MATRIX_SIDE = 2048
MATRIX_FLOP = 2 * MATRIX_SIDE**3

Job = Callable[[], object]


def matrix_products(threads: int) -> dict[str, Job]:
    """One large FP32 product in each library, to show how near to the peak a library comes."""
    a, b, out = np.random.default_rng(0).random((3, MATRIX_SIDE, MATRIX_SIDE), np.float32)
    jobs: dict[str, Job] = {"NumPy": functools.partial(np.matmul, a, b, out)}
    try:
        import torch
    except ImportError:
        return jobs
    torch.set_num_threads(threads)
    return jobs | {"torch": lambda: torch.mm(torch.from_numpy(a), torch.from_numpy(b), out=torch.from_numpy(out))}


def _planes(image: Pixels) -> Array:
    return np.ascontiguousarray(to_floats(image).transpose(2, 0, 1)[None])


def _torch(weights: Weights, pixels: Pixels, threads: int, compiled: bool) -> Job:
    """With our own kernels for the scan, the reorder and DMLP, which makes it a harder peer than `reference`."""
    torch: Any = require_module("torch", "pip install torch")
    from cluie_ros.model import Cluie, ops

    torch.set_num_threads(threads)
    network, image = Cluie.from_weights(weights).requires_grad_(False), torch.from_numpy(_planes(pixels))
    if not compiled:
        return functools.partial(network, image)
    opaque = {name: torch.compiler.disable(getattr(ops, name)) for name in ("wkv", "reorder", "dmlp")}
    for stage in network.stages:
        for block in stage.children():
            block.compile(dynamic=False)  # block by block, so that blocks of one shape share their code

    def run() -> object:
        with torch.no_grad(), torch._dynamo.config.patch(cache_size_limit=64), mock.patch.multiple(ops, **opaque):
            return network(image)

    return run


def _portable(weights: Weights, image: Pixels) -> bytes:
    require_module("onnx", "pip install onnx")
    from cluie_ros.export.network import export_network

    return bytes(export_network(weights, len(image), len(image), "fp32", portable=True).SerializeToString())


def _onnx_runtime(weights: Weights, image: Pixels, threads: int) -> Job:
    runtime = require_module("onnxruntime", "pip install onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = runtime.InferenceSession(_portable(weights, image), options, providers=["CPUExecutionProvider"])
    return functools.partial(session.run, None, {"image": _planes(image)})


def _openvino(weights: Weights, image: Pixels, threads: int) -> Job:
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # or importing it reports home
    core = require_module("openvino", "pip install openvino").Core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    compiled = core.compile_model(core.read_model(_portable(weights, image)), "CPU", settings)
    return functools.partial(compiled.create_infer_request().infer, [_planes(image)])


PEERS: dict[str, Callable[[Weights, Pixels, int], Job]] = {
    "torch": functools.partial(_torch, compiled=False),
    "torch.compile": functools.partial(_torch, compiled=True),
    "onnxruntime": _onnx_runtime,
    "openvino": _openvino,
}
