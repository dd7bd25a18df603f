"""The reorder contract in standard operators, in FP32."""

import math

import numpy as np

from cluie_ros.export.graph import BOOL, FLOAT, INT64, Graph, Value, declare

SAMPLE_TARGET, LLOYD_STEPS, ALPHA = 1024, 4, 0.5
NEVER = 1e9  # a distance or a penalty that no real one comes near
JUMPS = 3  # halvings of every path in one round of the components


def _members(g: Graph, labels: Value, clusters: int) -> tuple[Value, Value]:
    """(K, count) ones and zeros, and their (K, 1) sums."""
    members = g.Cast(g.Equal(g.Unsqueeze(labels, [0]), np.arange(clusters)[:, None]), to=FLOAT)
    return members, g.ReduceSum(members, [1])


def _cluster(g: Graph, x: Value, shape: tuple[int, int, int], clusters: int) -> Value:
    """(N, C) to (N,) labels."""
    height, width, _ = shape
    z = g.Div(x, g.Add(g.ReduceL2(x, [1]), 1e-6))
    stride = math.ceil(math.sqrt(height * width / SAMPLE_TARGET))
    picks = np.arange(height * width).reshape(height, width)[::stride, ::stride].ravel()
    sample = g.Gather(z, picks)
    first = np.arange(len(picks)) * clusters // len(picks) == np.arange(clusters)[:, None]
    centres = g.MatMul((first / np.maximum(first.sum(axis=1, keepdims=True), 1)).astype(np.float32), sample)
    dropped = (NEVER * ~first.any(axis=1)).astype(np.float32)

    def nearest(points: Value) -> Value:
        # Measured from centre 0, so that centres close together are still told apart in FP32.
        origin = g.Gather(centres, [0])
        apart = g.Sub(centres, origin)
        offsets = g.Add(g.ReduceSum(g.Mul(apart, g.Add(centres, origin)), [1], keepdims=0), dropped)
        return g.ArgMin(g.Gemm(points, apart, offsets, alpha=-2.0, transB=1), axis=1, keepdims=0)

    for _ in range(LLOYD_STEPS):
        members, counts = _members(g, nearest(sample), clusters)
        centres = g.Where(g.Greater(counts, 0.0), g.Div(g.MatMul(members, sample), g.Max(counts, 1.0)), centres)
    return nearest(z)


def _rank_clusters(g: Graph, x: Value, labels: Value, shape: tuple[int, int, int], clusters: int) -> Value:
    """Eq. 4 to 6, unrolled: (K,) places."""
    rows, columns = np.indices(shape[:2]).reshape(2, -1)
    p = np.column_stack([columns / max(shape[1] - 1, 1), rows / max(shape[0] - 1, 1)]).astype(np.float32)
    members, counts = _members(g, labels, clusters)
    semantic, spatial = (g.Div(g.MatMul(members, values), g.Max(counts, 1.0)) for values in (x, p))
    lengths, held = g.ReduceL2(semantic, [1]), g.Min(counts, 1.0)
    cosine = g.Div(g.Gemm(semantic, semantic, transB=1), g.Max(g.Mul(lengths, g.Transpose(lengths)), 1e-12))
    distance = g.ReduceL2(g.Sub(g.Unsqueeze(spatial, [1]), spatial), [2], keepdims=0)
    relation = g.Add(g.Mul(cosine, ALPHA), g.Mul(g.Exp(g.Neg(distance)), 1 - ALPHA))
    upper = g.Mul(
        g.Mul(relation, g.Mul(held, g.Transpose(held))), np.triu(np.ones((clusters, clusters), np.float32), 1)
    )
    relation = g.Add(upper, g.Transpose(upper))

    scores, ranks = g.ReduceSum(relation, [1], keepdims=0), g.constant(np.zeros(clusters, np.int64))
    closed = g.Mul(g.Sub(g.Reshape(held, [-1]), 1.0), NEVER)  # the empty ones come last
    for place in range(clusters):
        current = g.ArgMax(g.Add(scores, closed), axis=0, keepdims=0)
        chosen = g.Equal(current, np.arange(clusters))
        ranks, closed = g.Where(chosen, place, ranks), g.Where(chosen, -2 * NEVER, closed)
        scores = g.Gather(relation, current)
    return ranks


def _components(g: Graph, labels: Value, height: int, width: int) -> Value:
    """Each token's component's first token. The loop runs until nothing changes."""
    count = height * width
    tokens = np.arange(count).reshape(height, width)
    padded = np.pad(tokens, 1, mode="edge")
    around = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]).reshape(4, -1)
    joined = g.Where(g.Equal(g.Gather(labels, around), labels), around, tokens.ravel())

    body = g.inner()
    turn, going, first = (body.name(stem) for stem in ("turn", "going", "first"))
    lowest = body.ReduceMin(body.Gather(first, joined), [0], keepdims=0)
    hooked = body.ScatterElements(first, first, lowest, reduction="min")  # a whole tree at once, at its root
    for _ in range(JUMPS):
        hooked = body.Gather(hooked, hooked)
    changed = body.Greater(body.ReduceMax(body.Sub(first, hooked), keepdims=0), 0)
    inputs = [declare(turn, INT64, []), declare(going, BOOL, []), declare(first, INT64, [count])]
    loop = body.finish(inputs, [declare(changed, BOOL, []), declare(hooked, INT64, [count])])
    return g.Loop(count + 1, np.array(True), tokens.ravel(), body=loop)


def _sorted(g: Graph, keys: Value, count: int) -> Value:
    """Stable, as ONNX has TopK break ties by index."""
    return g.node("TopK", [keys, [count]], 2, largest=0)[1]


def reorder(g: Graph, x: Value, shape: tuple[int, int, int], clusters: int) -> Value:
    """(N, C) features to the (N,) order."""
    height, width, _ = shape
    count = height * width
    labels = _cluster(g, x, shape, clusters)
    first = _components(g, labels, height, width)
    zeros = np.zeros(count, np.int64)
    size, row, column = (
        g.Gather(g.ScatterElements(zeros, first, values, reduction="add"), first)
        for values in (zeros + 1, *np.indices((height, width)).reshape(2, -1))
    )
    centroid = g.Add(g.Mul(g.Div(row, size), width), g.Div(column, size))
    place = g.Add(g.Mul(g.Gather(_rank_clusters(g, x, labels, shape, clusters), labels), count), centroid)
    by_component = _sorted(g, first, count)
    return g.Gather(by_component, _sorted(g, g.Gather(place, by_component), count))
