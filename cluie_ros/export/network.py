"""The whole network as an ONNX model of one size."""

import shlex
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError
from cluie_ros.base.limits import MAX_NETWORK_PIXELS
from cluie_ros.base.schema import expect
from cluie_ros.export.graph import FLOAT, HALF, Graph, Value, as_model, declare
from cluie_ros.export.levels import fenced_stretch, stretch
from cluie_ros.export.plugin_nodes import PluginNodes, Shape
from cluie_ros.export.portable_nodes import PortableNodes
from cluie_ros.weights import Weights
from cluie_ros.weights.settings import refuse_variants

HALF_ROOT = 255.0  # squares to just under FP16's largest number
MAX_BYTES = 1 << 30


class _Writer:
    """Features are (1, H, W, C). In FP16, levels, LayerNorm, the plugins' sums and the last sum stay FP32."""

    def __init__(self, weights: Weights, half: bool, portable: bool) -> None:
        self.graph = Graph()
        self._weights, self._half = weights, half
        self._operators = PortableNodes(self.graph, HALF if half else FLOAT) if portable else PluginNodes(self.graph)

    def _exact(self, name: str) -> Array:
        return self._weights.tensors[name].astype(np.float32)

    def _tensor(self, name: str) -> Array:
        return self._weights.tensors[name].astype(np.float16 if self._half else np.float32)

    def _cast(self, x: Value, to: int) -> Value:
        return self.graph.Cast(x, to=to) if self._half else x

    def _map(self, x: Value, name: str) -> Value:
        return self.graph.MatMul(x, self._tensor(f"{name}.weight").T)

    def _norm(self, x: Value, name: str) -> Value:
        parameters = self._exact(f"{name}.weight"), self._exact(f"{name}.bias")
        return self._cast(self.graph.LayerNormalization(self._cast(x, FLOAT), *parameters, epsilon=1e-5), HALF)

    def _conv(self, planes: Value, name: str) -> Value:
        parameters = [self._tensor(key) for key in (f"{name}.weight", f"{name}.bias") if key in self._weights.tensors]
        return self.graph.Conv(planes, *parameters, pads=[1] * 4)

    def _planes(self, x: Value) -> Value:
        return self.graph.Transpose(x, perm=[0, 3, 1, 2])

    def _spatial_mix(self, x: Value, shape: Shape, name: str) -> Value:
        g, operators, tokens = self.graph, self._operators, shape[0] * shape[1]
        normed = self._norm(x, f"{name}.norm")
        local = operators.dmlp(normed, shape, self._exact(f"{name}.local.weight"), self._exact(f"{name}.local.scale"))
        order = operators.reorder(local, shape, self._weights.settings.clusters)
        difference = g.Sub(normed, local)
        k, v, r = (
            self._map(g.Add(local, g.Mul(difference, mix)), f"{name}.{branch}")
            for mix, branch in zip(self._tensor(f"{name}.mix"), ("key", "value", "receptance"), strict=True)
        )
        k, v = (g.Reshape(each, [1, tokens, shape[2]]) for each in (k, v))
        y = operators.wkv(k, v, shape, np.exp(self._exact(f"{name}.log_decay")) / np.float32(tokens), order)
        return g.Add(x, self._map(g.Mul(g.Sigmoid(r), g.Reshape(y, [1, *shape])), f"{name}.output"))

    def _channel_mix(self, x: Value, name: str) -> Value:
        g, normed = self.graph, self._norm(x, f"{name}.norm")
        # One product for both: on Thor, TensorRT's fusion of two FP16 products that share an input corrupts them.
        expand, receptance = self._tensor(f"{name}.expand.weight"), self._tensor(f"{name}.receptance.weight")
        both = g.MatMul(normed, np.vstack([expand, receptance]).T)
        hidden, logits = g.node("Split", [both, [len(expand), len(receptance)]], 2, axis=3)
        hidden = g.Clip(hidden, np.float16(0), np.float16(HALF_ROOT)) if self._half else g.Relu(hidden)
        return g.Add(x, g.Mul(g.Sigmoid(logits), self._map(g.Mul(hidden, hidden), f"{name}.contract")))

    def _stage(self, x: Value, shape: Shape, stage: int) -> Value:
        for block in range(self._weights.settings.blocks[stage]):
            x = self._spatial_mix(x, shape, f"stages.{stage}.{block}.spatial")
            x = self._channel_mix(x, f"stages.{stage}.{block}.channel")
        return x

    def _levelled(self, height: int, width: int) -> Value:
        levels = self._weights.settings.levels
        if levels == "fenced":
            return fenced_stretch(self.graph, "image", height, width)
        return stretch(self.graph, "image", height * width, levels) if levels else "image"

    def write(self, height: int, width: int) -> None:
        g, settings = self.graph, self._weights.settings
        base = self._levelled(height, width)
        x = g.Concat("image", base, axis=1) if settings.levels else "image"
        if padded := bool(height % 8 or width % 8):
            x = g.Pad(x, [0] * 6 + [-height % 8, -width % 8], mode="edge")
        rows, columns = height + -height % 8, width + -width % 8
        shapes = [(rows >> depth, columns >> depth, settings.width << depth) for depth in range(4)]

        x, skips = g.Transpose(self._conv(self._cast(x, HALF), "stem"), perm=[0, 2, 3, 1]), []
        for depth in range(3):
            skips.append(self._stage(x, shapes[depth], depth))
            h, w, c = shapes[depth + 1]
            quads = g.Reshape(self._conv(self._planes(skips[-1]), f"down.{depth}"), [c // 4, h, 2, w, 2])
            x = g.Reshape(g.Transpose(quads, perm=[1, 3, 0, 2, 4]), [1, h, w, c])
        x = self._stage(x, shapes[3], 3)
        for depth in (2, 1, 0):
            h, w, c = shapes[depth]
            quads = g.Reshape(self._conv(self._planes(x), f"up.{depth}"), [c, 2, 2, h // 2, w // 2])
            x = g.Reshape(g.Transpose(quads, perm=[3, 1, 4, 2, 0]), [1, h, w, c])
            x = self._stage(self._map(g.Concat(x, skips[depth], axis=3), f"merge.{depth}"), shapes[depth], 6 - depth)
        residual = self._cast(self._conv(self._planes(x), "head"), FLOAT)
        if padded:
            residual = g.Slice(residual, [0, 0], [height, width], [2, 3])
        g.node("Clip", [g.Add(base, residual), 0.0, 1.0], ["enhanced"])


def check_size(height: int, width: int) -> None:
    fits = min(height, width) > 0 and height * width <= MAX_NETWORK_PIXELS
    expect(fits, "the size", f"{width}x{height}", f"1 to {MAX_NETWORK_PIXELS:,} pixels")


def is_traced(model: bytes) -> bool:
    return any(entry.key == "traced" for entry in onnx.load_from_string(model).metadata_props)


def export_network(
    weights: Weights, height: int, width: int, precision: str, portable: bool = False
) -> onnx.ModelProto:
    """From `image` to `enhanced`, both (1, 3, height, width) FP32 RGB in 0..1."""
    refuse_variants(weights.settings, "the ONNX export")
    expect(precision in ("fp32", "fp16"), "precision", precision, "fp32 or fp16")
    check_size(height, width)
    writer = _Writer(weights, precision == "fp16", portable)
    writer.write(height, width)
    ends = ([declare(name, FLOAT, [1, 3, height, width])] for name in ("image", "enhanced"))
    metadata = {"weights": weights.digest(), "precision": precision, "operators": "portable" if portable else "plugins"}
    return as_model(writer.graph.finish(*ends), metadata)


def read_export(path: Path, weights: Weights) -> tuple[bytes, int, str]:
    """An exported file's content, size and precision, once it is known to suit an engine for these weights."""
    again = f"export it again: python export/export_onnx.py -o {shlex.quote(str(path))}"
    expect(path.stat().st_size <= MAX_BYTES, f"the size of {path}", path.stat().st_size, "at most 1 GiB")
    content = path.read_bytes()
    try:
        model = onnx.load_from_string(content)
    except DecodeError as error:
        raise CluieError(f"{path} is damaged, or is not ONNX; {again}") from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if metadata.get("operators") != "plugins":
        raise CluieError(f"{path} is not an export with plugin nodes (a --portable one has none); {again}")
    if metadata.get("weights") != weights.digest():
        raise CluieError(f"{path} was exported from other weights; name those with --weights, or {again}")
    height, width = (axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim[2:])
    if height != width:
        raise CluieError(f"{path} is {width}x{height}, and the node's engine is square; {again}")
    return content, width, metadata["precision"]
