"""Loads the plugin library into the real registry, and creates each node's plugin as the ONNX parser would."""

import sys
from pathlib import Path

import numpy as np
import tensorrt_lean_bindings as trt
from onnx.helper import get_attribute_value

from cluie_ros.engine.libraries import load_plugins
from cluie_ros.export.network import export_network
from cluie_ros.weights import load_weights


def create(kind, attributes):
    creator = trt.get_plugin_registry().get_creator(
        kind, attributes["plugin_version"].decode(), attributes["plugin_namespace"].decode()
    )
    values = {field.name: np.array([attributes[field.name]], np.int64) for field in creator.field_names}
    fields = [trt.PluginField(name, value, trt.PluginFieldType.INT64) for name, value in values.items()]
    return creator.create_plugin(kind, trt.PluginFieldCollection(fields), trt.TensorRTPhase.BUILD)


sys.modules["tensorrt"] = trt
load_plugins(Path(sys.argv[1]))
graph = export_network(load_weights("research"), 32, 32, "fp16").graph
nodes = [(n.op_type, {a.name: get_attribute_value(a) for a in n.attribute}) for n in graph.node if n.domain]
print(f"created {sum(create(*node) is not None for node in nodes)} plugins")
reorder = dict(nodes)["CluieReorder"]
print(f"refused {sum(create('CluieReorder', reorder | {'clusters': n}) is None for n in (0, -1, 33))} bad attributes")
