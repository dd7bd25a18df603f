"""Stand-ins for tensorrt and pycuda, to run our own logic around them. They are no evidence that an engine works.

A plan is the ONNX file itself, run by the reference operators. test_engine.py holds every public name here
against the real bindings and pycuda's source, so our code can use nothing that those lack.
"""

import enum
import threading
from types import SimpleNamespace

import numpy as np
import onnx

from support.onnx_reference import evaluator


class Device(threading.local):
    contexts = 0  # pushed on this thread


class Machine:
    def __init__(self):
        self.current, self.memory, self.queue = Device(), {}, []
        self.graph, self.capturing, self.can_capture, self.graph_launches = [], False, True, 0
        self.downloads = []
        self.spoil = lambda name, output: output

    def enqueue(self, work):
        assert self.current.contexts, "no context is current on this thread"
        (self.graph if self.capturing else self.queue).append(work)

    def cluie_cuda_begin_capture(self, stream):
        self.graph, self.capturing = [], self.can_capture
        return 0 if self.can_capture else 900

    def cluie_cuda_end_capture(self, stream, graph):
        self.capturing, graph._obj.value = False, 1

    def cluie_cuda_launch_graph(self, graph, stream):
        self.graph_launches += 1
        for work in self.graph:
            self.enqueue(work)

    def cluie_cuda_destroy_graph(self, graph):
        self.graph = []

    def cluie_cuda_error_text(self, error):
        return b"operation not permitted when stream is capturing"


def pycuda(machine):
    class Context:
        def push(self):
            machine.current.contexts += 1

        @staticmethod
        def pop():
            machine.current.contexts -= 1

    class Device:
        def __init__(self, number):
            pass

        def retain_primary_context(self):
            return Context()

    class Stream:
        handle = 7

    class Event:
        def __init__(self, flags):
            assert flags == "BLOCKING_SYNC", "a wait would spin a core"

        def record(self, stream):
            pass

        def synchronize(self):
            assert not machine.capturing
            while machine.queue:
                machine.queue.pop(0)()

    def mem_alloc(size):
        machine.memory[address := len(machine.memory) + 1] = None
        return address

    def memcpy_htod_async(dest, src, stream):
        machine.enqueue(lambda: machine.memory.update({dest: src.copy()}))

    def memcpy_dtoh_async(dest, src, stream):
        machine.enqueue(lambda: machine.downloads.append(dest.dtype))
        machine.enqueue(lambda: np.copyto(dest, machine.memory[src], casting="no"))

    members = Context, Device, Stream, Event, mem_alloc, memcpy_htod_async, memcpy_dtoh_async
    others = {"init": lambda: None, "pagelocked_zeros": np.zeros, "Error": type("Error", (Exception,), {})}
    others["event_flags"] = SimpleNamespace(BLOCKING_SYNC="BLOCKING_SYNC")
    return SimpleNamespace(**{member.__name__: member for member in members}, **others)


def tensorrt(machine):
    DataType = enum.IntEnum("DataType", {"FLOAT": 1, "HALF": 10, "INT32": 6})
    TensorIOMode = enum.Enum("TensorIOMode", "INPUT OUTPUT")
    NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", "STRONGLY_TYPED")
    BuilderFlag = enum.Enum("BuilderFlag", "TF32")

    class ILogger:
        WARNING = 2

    class IProgressMonitor:
        pass

    class IPluginRegistry:
        def load_library(self, plugin_path):
            return object()

        def get_creator(self, type, version, plugin_namespace):
            return object()

    class IBuilderConfig:
        __slots__ = ("progress_monitor",)

        def clear_flag(self, flag):
            pass

    class Builder:
        def __init__(self, logger):
            pass

        def create_network(self, flags):
            return bytearray()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            config.progress_monitor.phase_start("building", None, 1)
            assert config.progress_monitor.step_complete("building", 0)
            config.progress_monitor.phase_finish("building")
            return network

    class OnnxParser:
        def __init__(self, network, logger):
            self._network = network

        def parse(self, model):
            self._network += model
            return True

    class IExecutionContext:
        def __init__(self, model):
            self._model, self._evaluator, self._addresses = model, evaluator(model), {}

        def set_tensor_address(self, name, memory):
            self._addresses[name] = memory

        def execute_async_v3(self, stream_handle):
            def work():
                graph = self._model.graph
                inputs = {each.name: machine.memory[self._addresses[each.name]] for each in graph.input}
                for output, result in zip(graph.output, self._evaluator.run(None, inputs), strict=True):
                    machine.memory[self._addresses[output.name]] = machine.spoil(output.name, result)

            machine.enqueue(work)
            return True

    class ICudaEngine:
        num_io_tensors = property(lambda self: len(self._types))

        def __init__(self, model):
            self._model = model
            self._types = {each.name: each.type.tensor_type for each in (*model.graph.output, *model.graph.input)}
            self._types = dict(reversed(self._types.items()))  # TensorRT promises no order
            self._outputs = {}
            if len(model.graph.output) > 1:  # the plugins give the orders' shapes
                image = np.zeros([axis.dim_value for axis in self._types["image"].shape.dim], np.float32)
                results = evaluator(model).run(None, {"image": image})
                self._outputs = {
                    each.name: result.shape for each, result in zip(model.graph.output, results, strict=True)
                }

        def create_execution_context(self):
            return IExecutionContext(self._model)

        def get_tensor_name(self, index):
            return list(self._types)[index]

        def get_tensor_mode(self, name):
            return (
                TensorIOMode.OUTPUT if name in [each.name for each in self._model.graph.output] else TensorIOMode.INPUT
            )

        def get_tensor_shape(self, name):
            return self._outputs.get(name) or [axis.dim_value for axis in self._types[name].shape.dim]

        def get_tensor_dtype(self, name):
            return DataType(self._types[name].elem_type)

    class Runtime:
        def __init__(self, logger):
            pass

        def deserialize_cuda_engine(self, serialized_engine):
            return ICudaEngine(onnx.load_from_string(serialized_engine))

    classes = {name: value for name, value in locals().items() if isinstance(value, type)}
    return SimpleNamespace(__version__="10.3.0", get_plugin_registry=lambda: IPluginRegistry(), **classes)
