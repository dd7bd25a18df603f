"""torch with our CUDA kernels, as one CUDA graph."""

import threading
from typing import Any

import numpy as np

from cluie_ros.backends.base import Backend
from cluie_ros.base.arrays import Floats, Pixels
from cluie_ros.base.errors import UnavailableError, require_module
from cluie_ros.base.orders import Trace
from cluie_ros.kernels.gpu.driver import find_gpu
from cluie_ros.weights import Weights
from cluie_ros.weights.settings import refuse_variants

WARM_UP_RUNS = 2  # cuDNN and cuBLAS allocate on their first calls, which a capture forbids


class CudaBackend(Backend):
    name = "cuda"
    default_size = 256
    on_gpu = True

    def __init__(self, weights: Weights, size: int | None, threads: int) -> None:
        refuse_variants(weights.settings, "the cuda back end")
        gpu = find_gpu()
        self._torch: Any = require_module("torch", "install a CUDA build of it")
        if not self._torch.cuda.is_available():
            raise UnavailableError(f"torch {self._torch.__version__} can't use the GPU; install a CUDA build of it")
        from cluie_ros.model import Cluie, cuda_ops

        self._device = self._torch.device("cuda", 0)
        cuda_ops.kernels_for(self._device)
        self._lock = threading.RLock()
        self._graph: Any = None
        self._finished = self._torch.cuda.Event(blocking=True)  # waiting on the stream itself would spin a core
        try:
            self._network = Cluie.from_weights(weights).requires_grad_(False).to(self._device)
            if size:
                self._run(np.zeros((size, size, 3), np.uint8))
        except RuntimeError as error:
            raise UnavailableError(
                f"torch fails on the GPU ({str(error).splitlines()[0]}); run `make gpu-check`"
            ) from error
        self.detail = f"FP32 on {gpu}"

    def _step(self) -> Any:
        return self._network(self._input.permute(2, 0, 1)[None].float() * (1 / 255))[0].permute(1, 2, 0).contiguous()

    def _capture(self, shape: tuple[int, ...]) -> None:
        from cluie_ros.model import ops

        torch = self._torch
        self._graph = None
        self._staged_input = torch.zeros(shape, dtype=torch.uint8, pin_memory=True)
        self._staged_output = torch.zeros(shape, dtype=torch.float32, pin_memory=True)
        self._input = self._staged_input.to(self._device)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            with torch.cuda.stream(stream):
                for _ in range(WARM_UP_RUNS):
                    self._step()
            stream.synchronize()
            with (
                torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
                ops.recording() as self._orders,
            ):
                self._output = self._step()
        self._graph = graph

    def _run(self, rgb: Pixels) -> Floats:
        with self._lock, self._torch.no_grad(), self._torch.cuda.device(self._device):
            if self._graph is None or self._staged_input.shape != rgb.shape:
                self._capture(rgb.shape)
            np.copyto(self._staged_input.numpy(), rgb)
            self._input.copy_(self._staged_input, non_blocking=True)
            self._graph.replay()
            self._staged_output.copy_(self._output, non_blocking=True)
            self._finished.record()
            self._finished.synchronize()
            enhanced: Floats = self._staged_output.numpy().copy()
        return enhanced

    def trace(self, rgb: Pixels) -> Trace:
        with self._lock:
            return Trace(self._run(rgb), [order[0].cpu().numpy() for order in self._orders])

    def close(self) -> None:
        with self._lock:
            self._graph = None
