"""The three operators in standard ONNX, for runtimes with no plugins. They compute in FP32."""

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.export import portable_reorder
from cluie_ros.export.graph import FLOAT, Graph, Value
from cluie_ros.export.plugin_nodes import Shape

LONGEST_CHUNK = 64  # tokens
CHUNK_FALL = 16.0  # the most decay across a chunk
# A chunk's weights are shifted to lie between these powers of e, which FP32 holds with room for their sums.
HIGHEST, LOWEST = 60.0, -85.0
NOTHING = -1e30  # the peak of no token


class PortableNodes:
    def __init__(self, graph: Graph, kind: int) -> None:
        self._graph, self._kind = graph, kind

    def _wide(self, x: Value) -> Value:
        return x if self._kind == FLOAT else self._graph.Cast(x, to=FLOAT)

    def _narrow(self, x: Value) -> Value:
        return x if self._kind == FLOAT else self._graph.Cast(x, to=self._kind)

    def dmlp(self, x: Value, shape: Shape, weight: Array, scale: Array) -> Value:
        g, x = self._graph, self._wide(x)
        taps, reach = weight[:, None] * scale, weight.shape[-1] // 2
        local = g.Conv(g.Transpose(x, perm=[0, 3, 1, 2]), taps, group=shape[2], pads=[reach] * 4)
        darkest = g.Reshape(g.ReduceMin(x, [3]), [1, 1, *shape[:2]])
        dark = g.Reshape(g.AveragePool(darkest, kernel_shape=[3, 3], pads=[1] * 4), [1, *shape[:2], 1])
        low = g.ReduceMin(dark)
        modulation = g.Sub(1.0, g.Div(g.Sub(dark, low), g.Add(g.Sub(g.ReduceMax(dark), low), 1e-6)))
        return self._narrow(g.Add(x, g.Mul(modulation, g.Transpose(local, perm=[0, 2, 3, 1]))))

    def reorder(self, x: Value, shape: Shape, clusters: int) -> Value:
        g = self._graph
        order = portable_reorder.reorder(g, g.Reshape(self._wide(x), [-1, shape[2]]), shape, clusters)
        return g.node("Identity", [order], [g.name("order")])[0]  # by which name a check can find it

    def wkv(self, k: Value, v: Value, shape: Shape, w: Array, order: Value) -> Value:
        """Running sums inside each chunk, on top of the state before it. Exact while a chunk's keys span under 125."""
        g, tokens, channels = self._graph, shape[0] * shape[1], shape[2]
        length = int(np.clip(CHUNK_FALL / max(float(w.max()), 1e-9), 1, min(LONGEST_CHUNK, tokens)))
        chunks = -(-tokens // length)
        visits = g.Reshape(g.Pad(order, [0, chunks * length - tokens]), [chunks, length])
        k, v = (g.Gather(g.Reshape(self._wide(each), [tokens, channels]), visits) for each in (k, v))
        k = g.Add(k, (np.arange(1 - length, 1)[:, None] * w).astype(np.float32))  # as seen from the chunk's end
        peak = g.ReduceMax(k, [1])
        weights = g.Exp(g.Sub(k, peak))
        own = g.ReduceSum(g.Mul(weights, v), [1]), g.ReduceSum(weights, [1]), peak
        numerator, denominator, before = self._chain(own, chunks, length * w)

        before = g.Sub(before, length * w)
        shift = g.Sub(g.Max(before, peak), HIGHEST)
        older, weights = g.Exp(g.Sub(before, shift)), g.Exp(g.Max(g.Sub(k, shift), LOWEST))
        y = g.Div(
            g.Add(g.CumSum(g.Mul(weights, v), 1), g.Mul(numerator, older)),
            g.Add(g.CumSum(weights, 1), g.Mul(denominator, older)),
        )
        places = g.ScatterElements(np.zeros(tokens, np.int64), order, np.arange(tokens))
        return self._narrow(g.Unsqueeze(g.Gather(g.Reshape(y, [-1, channels]), places), [0]))

    def _chain(self, sums: tuple[Value, ...], chunks: int, fall: Array) -> tuple[Value, ...]:
        """Each chunk's (numerator, denominator, peak) to those of all the chunks before it, by doubling."""
        g = self._graph

        def delayed(steps: int) -> tuple[Value, ...]:
            pads = [steps, 0, 0, 0, 0, 0]
            padded = (g.Pad(each, pads, fill) for each, fill in zip(sums, (0.0, 0.0, NOTHING), strict=True))
            return tuple(g.Slice(each, [0], [chunks], [0]) for each in padded)

        for steps in (1 << power for power in range((chunks - 1).bit_length())):
            earlier = delayed(steps)
            faded = g.Sub(earlier[2], steps * fall)
            peak = g.Max(faded, sums[2])
            older, newer = g.Exp(g.Sub(faded, peak)), g.Exp(g.Sub(sums[2], peak))
            sums = (*(g.Add(g.Mul(earlier[i], older), g.Mul(sums[i], newer)) for i in range(2)), peak)
        return delayed(1)
