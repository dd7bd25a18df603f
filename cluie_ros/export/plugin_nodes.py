"""The three operators as custom nodes, which TensorRT finds its plugins for."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from cluie_ros.base.arrays import Array
from cluie_ros.base.orders import ORDER_PREFIX
from cluie_ros.engine.libraries import NAMESPACE, VERSION
from cluie_ros.export.graph import INT32, Graph, Value, as_model, declare, type_of

Shape = tuple[int, int, int]  # H, W, C


def _plugin(graph: Graph, name: str, inputs: Sequence[Any], **attributes: int) -> Value:
    # No function body goes with it: before TensorRT 10.7, one would win over the plugin.
    return graph.node(
        name, inputs, 1, domain=NAMESPACE, plugin_version=VERSION, plugin_namespace=NAMESPACE, **attributes
    )[0]


class PluginNodes:
    """`x` is (1, H, W, C), and `k` and `v` are (1, N, C)."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def dmlp(self, x: Value, shape: Shape, weight: Array, scale: Array) -> Value:
        return _plugin(self._graph, "CluieDmlp", [x, weight, scale.reshape(1)])

    def reorder(self, x: Value, shape: Shape, clusters: int) -> Value:
        return _plugin(self._graph, "CluieReorder", [x], clusters=clusters)

    def wkv(self, k: Value, v: Value, shape: Shape, w: Array, order: Value) -> Value:
        return _plugin(self._graph, "CluieWkv", [k, v, w, order])


def single_node(name: str, inputs: Mapping[str, Array], like: Array, attributes: dict[str, int]) -> onnx.ModelProto:
    """A model of one plugin, for inputs like these, in this order, and an output like `like`."""
    graph = Graph()
    declared = [declare(key, type_of(array), array.shape) for key, array in inputs.items()]
    output = _plugin(graph, name, [each.name for each in declared], **attributes)
    return as_model(graph.finish(declared, [declare(output, type_of(like), like.shape)]), {})


def with_orders(content: bytes) -> bytes:
    """A model with one more output for each reorder node, which an engine's check needs."""
    model = onnx.load_from_string(content)
    reorders = [node for node in model.graph.node if node.op_type == "CluieReorder"]
    for block, node in enumerate(reorders):
        name = f"{ORDER_PREFIX}{block}"
        model.graph.node.append(onnx.helper.make_node("Identity", [node.output[0]], [name], f"node_{name}"))
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, INT32, [1, f"tokens_{block}"]))
    widened: bytes = model.SerializeToString()
    return widened
