"""Evaluates a file with custom nodes, each as its reference operator."""

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_conv

from cluie_ros.base.orders import Trace
from cluie_ros.export.plugin_nodes import with_orders
from cluie_ros.model import reference


def _tensors(*arrays):
    return [torch.tensor(array, dtype=torch.float32 if array.dtype == np.float16 else None) for array in arrays]


class CluieWkv(OpRun):
    op_domain = "cluie"

    def _run(self, k, v, w, order, **attributes):
        assert (w.dtype, order.dtype) == (np.float32, np.int32)
        return (reference.wkv(*_tensors(k, v, w, order)).numpy().astype(v.dtype),)


class CluieReorder(OpRun):
    op_domain = "cluie"

    def _run(self, x, clusters, **attributes):
        return (reference.reorder(*_tensors(x), int(clusters)).numpy(),)


class CluieDmlp(OpRun):
    op_domain = "cluie"

    def _run(self, x, weight, scale, **attributes):
        return (reference.dmlp(*_tensors(x, weight, scale)).numpy().astype(x.dtype),)


class MatMul(OpRun):
    """NumPy sums FP16 products in FP32 too, but far more slowly."""

    def _run(self, a, b):
        return (np.matmul(a, b, dtype=np.float32).astype(a.dtype),)


class Conv(op_conv.Conv):
    def _run(self, *arrays, **attributes):
        (result,) = super()._run(*(each.astype(np.float32) for each in arrays), **attributes)
        return (result.astype(arrays[0].dtype),)


def evaluator(model):
    return ReferenceEvaluator(model, new_ops=[CluieWkv, CluieReorder, CluieDmlp, MatMul, Conv])


def session(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def tracer(model):
    """A function from an image to a Trace. ONNX Runtime runs a portable file, and `evaluator` any other."""
    model = onnx.load_from_string(with_orders(model.SerializeToString()))
    if any(node.domain for node in model.graph.node):
        runtime = evaluator(model)
    else:
        orders = [node.output[0] for node in model.graph.node if node.output[0].startswith("order_")]
        model.graph.output.extend(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, None) for name in orders
        )
        runtime = session(model)

    def trace(image):
        enhanced, *orders = runtime.run(None, {"image": (image / np.float32(255)).transpose(2, 0, 1)[None]})
        return Trace(enhanced[0].transpose(1, 2, 0), [order.ravel() for order in orders])

    return trace
