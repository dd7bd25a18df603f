"""Runs an engine: pinned buffers, and one CUDA graph from the upload to the download."""

import atexit
import contextlib
import ctypes
import logging
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array, Floats, Pixels, to_floats
from cluie_ros.base.errors import CluieError, FrameError, UnavailableError
from cluie_ros.base.orders import ORDER_PREFIX, Trace
from cluie_ros.engine.libraries import REBUILD, load_plugins, load_pycuda, load_tensorrt, logger, on_device
from cluie_ros.kernels.gpu.build import call, open_library

log = logging.getLogger(__name__)

TYPES = {"FLOAT": np.float32, "HALF": np.float16, "INT32": np.int32}


class _Buffer(NamedTuple):
    host: Array
    device: Any


class Runner:
    """For an engine with fixed shapes and one output beside its orders. Any thread may call it."""

    def __init__(self, plan: bytes, library: Path) -> None:
        self._cuda = load_pycuda()
        self._lock = threading.RLock()
        self._graph = ctypes.c_void_p()
        self._inputs: dict[str, _Buffer] = {}
        self._outputs: dict[str, _Buffer] = {}
        self._orders: dict[int, _Buffer] = {}  # by block; they stay on the device unless they are asked for
        self._runtime: Any = None
        self._engine: Any = None
        self._execution: Any = None
        self._stream: Any = None
        self._finished: Any = None
        load_plugins(library)
        self._library = open_library(library)
        try:
            with on_device():
                try:
                    self._load(plan)
                    self._enqueue()  # TensorRT sets itself up on the first run, which can't be captured
                    self._wait()
                    self.launch_mode = self._capture()
                except BaseException:
                    self._free()
                    raise
        except self._cuda.Error as error:
            raise UnavailableError(
                f"CUDA can't start the engine ({error}); free GPU memory, or run `make gpu-check`"
            ) from error
        atexit.register(self.close)  # before the interpreter tears pycuda and TensorRT down in no order

    def _load(self, plan: bytes) -> None:
        trt, cuda = load_tensorrt(), self._cuda
        self._runtime = trt.Runtime(logger())
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        self._execution = None if engine is None else engine.create_execution_context()
        if self._execution is None:
            raise UnavailableError(f"TensorRT refuses the engine, and its log says why; rebuild it: {REBUILD}")
        self._stream, self._finished = cuda.Stream(), cuda.Event(cuda.event_flags.BLOCKING_SYNC)
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            host = cuda.pagelocked_zeros(
                tuple(engine.get_tensor_shape(name)), TYPES[engine.get_tensor_dtype(name).name]
            )
            buffer = _Buffer(host, cuda.mem_alloc(host.nbytes))
            self._execution.set_tensor_address(name, int(buffer.device))
            if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT:
                self._inputs[name] = buffer
            elif name.startswith(ORDER_PREFIX):
                self._orders[int(name.removeprefix(ORDER_PREFIX))] = buffer
            else:
                self._outputs[name] = buffer

    def _enqueue(self) -> None:
        for buffer in self._inputs.values():
            self._cuda.memcpy_htod_async(buffer.device, buffer.host, self._stream)
        if not self._execution.execute_async_v3(self._stream.handle):
            raise UnavailableError(f"TensorRT can't run the engine, and its log says why; rebuild it: {REBUILD}")
        self._download(self._outputs.values())

    def _download(self, buffers: Iterable[_Buffer]) -> None:
        for buffer in buffers:
            self._cuda.memcpy_dtoh_async(buffer.host, buffer.device, self._stream)

    def _capture(self) -> str:
        stream = ctypes.c_void_p(self._stream.handle)
        try:
            call(self._library, "begin_capture", stream)
            try:
                self._enqueue()
            finally:
                call(self._library, "end_capture", stream, ctypes.byref(self._graph))
        except (CluieError, self._cuda.Error) as error:
            log.warning("the engine runs without a CUDA graph, which is slower: %s", error)
            self._drop_graph()
            return "no CUDA graph"
        return "one CUDA graph"

    def run(self, inputs: Mapping[str, Array]) -> Array:
        with self._lock:
            if not self._outputs:
                raise ValueError("the engine is closed")
            for name, buffer in self._inputs.items():
                array = inputs[name]
                if array.shape != buffer.host.shape:
                    raise FrameError(f"got shape {array.shape}, and the engine is built for {buffer.host.shape}")
                np.copyto(buffer.host, array)
            with on_device():
                if self._graph:
                    call(self._library, "launch_graph", self._graph, ctypes.c_void_p(self._stream.handle))
                else:
                    self._enqueue()
                self._wait()
            (output,) = self._outputs.values()
            return np.array(output.host)

    def enhance(self, rgb: Pixels) -> Floats:
        """For an engine of the whole network."""
        enhanced: Floats = self.run({"image": to_floats(rgb).transpose(2, 0, 1)[None]})[0].transpose(1, 2, 0)
        return enhanced

    def trace(self, rgb: Pixels) -> Trace:
        with self._lock:
            enhanced = self.enhance(rgb)
            with on_device():
                self._download(self._orders.values())
                self._wait()
            return Trace(enhanced, [self._orders[block].host.flatten() for block in sorted(self._orders)])

    def _wait(self) -> None:
        """Asleep. Waiting on the stream itself would spin a core."""
        self._finished.record(self._stream)
        self._finished.synchronize()

    def _drop_graph(self) -> None:
        if self._graph:
            self._library.cluie_cuda_destroy_graph(self._graph)
            self._graph = ctypes.c_void_p()

    def _free(self) -> None:
        """In the order of who needs whom."""
        self._drop_graph()
        self._execution = None
        self._engine = None
        self._runtime = self._stream = self._finished = None
        self._inputs, self._outputs, self._orders = {}, {}, {}

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._lock, contextlib.suppress(self._cuda.Error), on_device():
            self._free()
