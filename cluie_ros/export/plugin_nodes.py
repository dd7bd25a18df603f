"""The three operators as custom nodes, which TensorRT finds its plugins for."""

from collections.abc import Sequence
from typing import Any

import onnx

from cluie_ros.base.arrays import Array
from cluie_ros.engine.libraries import NAMESPACE, VERSION
from cluie_ros.export.graph import Graph, Value, as_model, declare, type_of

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


def single_node(name: str, inputs: Sequence[Array], like: Array, attributes: dict[str, int]) -> onnx.ModelProto:
    """A model of one plugin, for inputs like these and an output like `like`."""
    graph = Graph()
    declared = [declare(f"input_{index}", type_of(array), array.shape) for index, array in enumerate(inputs)]
    output = _plugin(graph, name, [each.name for each in declared], **attributes)
    return as_model(graph.finish(declared, [declare(output, type_of(like), like.shape)]), {})
