"""Our builder code on TensorRT-RTX's real parser and builder. No plugin is loaded: the nodes get stand-in bodies."""

import sys

import onnx.parser
import tensorrt_rtx_bindings as trt

from cluie_ros import CluieError
from cluie_ros.engine import libraries
from cluie_ros.engine.builder import build_plan
from cluie_ros.export.network import export_network
from cluie_ros.export.plugin_nodes import with_orders
from cluie_ros.weights import load_weights

HEAD = '<domain: "cluie", opset_import: ["" : 18]>'
STAND_INS = (  # with the real operators' shapes and types
    "CluieDmlp <plugin_version, plugin_namespace> (x, weight, scale) => (y) { y = Tanh(x) }",
    """CluieReorder <plugin_version, plugin_namespace, clusters> (x) => (order) {
        last = Constant<value_ints = [3]>()
        low = ReduceMin<keepdims = 0>(x, last)
        flat = Flatten(low)
        order = Cast<to = 6>(flat) }""",
    """CluieWkv <plugin_version, plugin_namespace> (k, v, w, order) => (y) {
        last = Constant<value_ints = [2]>()
        column = Unsqueeze(order, last)
        places = CastLike(column, v)
        product = Mul(k, v)
        y = Add(product, places) }""",
)

sys.modules["tensorrt"] = trt
libraries.check_tensorrt_version = lambda version: None  # TensorRT-RTX numbers its versions from 1
if sys.argv[2] == "traced":
    from cluie_ros.export.tracing import trace_network

    model = trace_network(load_weights(sys.argv[1]), 30, 30)
else:
    model = export_network(load_weights(sys.argv[1]), 30, 30, sys.argv[2])
try:
    build_plan(model.SerializeToString())
except CluieError as error:
    print(error)
model.functions.extend(onnx.parser.parse_function(f"{HEAD} {text}") for text in STAND_INS)
if len(build_plan(with_orders(model.SerializeToString()))) > 1000:
    print("built a plan")
for severity, text in (
    (trt.ILogger.WARNING, "node_5: setComputePrecision ignored for strongly typed network."),
    (trt.ILogger.INFO, "a remark"),
    (trt.ILogger.WARNING, "a real warning"),
):
    libraries.logger().log(severity, text)
