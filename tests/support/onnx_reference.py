"""Evaluates a file with custom nodes, each as its reference operator."""

import numpy as np
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_conv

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
