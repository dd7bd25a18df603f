"""A small way to write ONNX graphs: `graph.Add(a, 1.0)` adds a node and names its result."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cluie_ros.base.arrays import Array

OPSET, IR_VERSION = 18, 8
FLOAT, HALF, INT32, INT64, BOOL = (
    getattr(onnx.TensorProto, name) for name in ("FLOAT", "FLOAT16", "INT32", "INT64", "BOOL")
)

Value = str  # a tensor's name


class Graph:
    """A node's input may be a constant: a float is FP32, an int or a list of them int64, and an array itself."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[str, tuple[int, ...], bytes], onnx.TensorProto] = {}
        self._numbers = numbers or itertools.count()

    def inner(self) -> "Graph":
        """For a loop's body, whose names must not clash with ours."""
        return Graph(self._numbers)

    def name(self, stem: str) -> Value:
        return f"{stem}_{next(self._numbers)}"

    def constant(self, value: Any) -> Value:
        array = np.asarray(value, np.float32 if type(value) is float else None)
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, self.name("constant"))
        return self._constants[key].name

    def node(self, kind: str, inputs: Sequence[Any], outputs: int | list[Value] = 1, **attributes: Any) -> list[Value]:
        names = [self.name(kind) for _ in range(outputs)] if isinstance(outputs, int) else outputs
        sources = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self._nodes.append(helper.make_node(kind, sources, names, self.name(f"node_{kind}"), **attributes))
        return names

    def __getattr__(self, kind: str) -> Callable[..., Value]:
        if not kind[0].isupper():
            raise AttributeError(kind)
        return lambda *inputs, **attributes: self.node(kind, inputs, **attributes)[0]

    def finish(self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, self.name("cluie"), inputs, outputs, list(self._constants.values()))


def declare(name: Value, kind: int, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, list(shape))


def type_of(array: Array) -> int:
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def as_model(graph: onnx.GraphProto, metadata: dict[str, str]) -> onnx.ModelProto:
    domains = sorted({node.domain for node in graph.node} - {""})
    opsets = [helper.make_opsetid("", OPSET), *(helper.make_opsetid(domain, 1) for domain in domains)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="cluie_ros")
    helper.set_model_props(model, metadata)
    return model
