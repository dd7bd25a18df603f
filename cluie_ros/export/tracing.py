"""Exports a torch module by tracing it, for those who have changed the network. It needs torch."""

import io
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from cluie_ros.base.errors import CluieError
from cluie_ros.engine.libraries import NAMESPACE, VERSION
from cluie_ros.export.graph import FLOAT, OPSET, declare
from cluie_ros.export.network import check_size
from cluie_ros.model import Cluie, ops
from cluie_ros.weights import Weights


def _node(graph: Any, name: str, *inputs: Any, **attributes: int) -> Any:
    return graph.op(
        f"{NAMESPACE}::{name}", *inputs, plugin_version_s=VERSION, plugin_namespace_s=NAMESPACE, **attributes
    )


# A trace needs only each result's shape and type.
class _Wkv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, k: Tensor, v: Tensor, w: Tensor, order: Tensor) -> Tensor:
        return v.clone()

    @staticmethod
    def symbolic(graph: Any, k: Any, v: Any, w: Any, order: Any) -> Any:
        return _node(graph, "CluieWkv", k, v, w, order).setType(v.type())


class _Dmlp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, scale: Any) -> Any:
        return _node(graph, "CluieDmlp", x, weight, scale).setType(x.type())


class _Reorder(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, clusters: int, tokens: int) -> Tensor:
        return torch.zeros(1, tokens, dtype=torch.int32)

    @staticmethod
    def symbolic(graph: Any, x: Any, clusters: int, tokens: int) -> Any:
        kind = x.type().with_dtype(torch.int32).with_sizes([1, tokens])
        return _node(graph, "CluieReorder", x, clusters_i=clusters).setType(kind)


class _Nodes:
    """Takes the kernels' place."""

    wkv = staticmethod(_Wkv.apply)

    @staticmethod
    def dmlp(x: Tensor, weight: Tensor, scale: Tensor) -> Any:
        return _Dmlp.apply(x, weight, scale.reshape(1))  # type: ignore[no-untyped-call]

    @staticmethod
    def stages(x: Tensor, clusters: int) -> tuple[Any, None]:
        return _Reorder.apply(x, clusters, int(x.shape[1] * x.shape[2])), None  # type: ignore[no-untyped-call]


def trace_module(network: nn.Module, height: int, width: int) -> onnx.ModelProto:
    """Any module that calls `ops`, from `image` to `enhanced`, both (1, 3, height, width) FP32."""
    check_size(height, width)
    file, names = io.BytesIO(), {"input_names": ["image"], "output_names": ["enhanced"]}
    export: Any = torch.onnx.export
    # The TorchScript exporter, as the newer one needs packages that a Jetson's torch lacks.
    older = {"dynamo": False} if "dynamo" in export.__code__.co_varnames else {}
    with ops.using(_Nodes), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that sizes become constants, which is meant
        image = torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))
        export(network.eval(), (image,), file, opset_version=OPSET, custom_opsets={NAMESPACE: 1}, **names, **older)
    model = onnx.load_from_string(file.getvalue())
    model.graph.output[0].CopyFrom(declare("enhanced", FLOAT, [1, 3, height, width]))
    return model


def trace_network(weights: Weights, height: int, width: int) -> onnx.ModelProto:
    """`Cluie` as its source now stands."""
    if weights.settings.order not in ("csdr", "raster"):
        raise CluieError(f"order={weights.settings.order} needs more of the reorder than its plugin gives")
    model = trace_module(Cluie.from_weights(weights), height, width)
    metadata = {"weights": weights.digest(), "precision": "fp32", "operators": "plugins", "traced": "yes"}
    onnx.helper.set_model_props(model, metadata)
    return model
