"""Both kinds of levels as standard ONNX nodes, on a (1, 3, H, W) FP32 image."""

import math

import numpy as np

from cluie_ros.base import levels as fence
from cluie_ros.base.errors import CluieError
from cluie_ros.export.graph import Graph, Value
from cluie_ros.weights import Levels

MAX_TOP_K = 3840  # TensorRT's


def tail_count(levels: Levels, pixels: int) -> int:
    return math.ceil(levels.tail * pixels)


def stretch(g: Graph, image: Value, pixels: int, levels: Levels) -> Value:
    flat, k = g.Reshape(image, [1, 3, 1, pixels]), [tail_count(levels, pixels)]
    low = g.ReduceMax(g.node("TopK", [flat, k], 2, axis=3, largest=0)[0], [3])
    spread = g.Sub(g.ReduceMin(g.node("TopK", [flat, k], 2, axis=3, largest=1)[0], [3]), low)
    fade = g.Clip(g.Div(g.Sub(g.ReduceMax(spread, [1]), levels.fade_start), levels.fade_width), 0.0, 1.0)
    floor = np.full((1, 1, 1, 1), levels.min_range, np.float32)
    stretched = g.Clip(g.Div(g.Sub(image, low), g.Max(spread, floor)), 0.0, 1.0)
    return g.Add(image, g.Mul(fade, g.Sub(stretched, image)))


def fenced_stretch(g: Graph, image: Value, height: int, width: int) -> Value:
    low, span, fade = _meter(g, g.MatMul(g.MatMul(fence.pooling(height)[None, None], image), fence.pooling(width).T))
    floor = g.Mul(image, fence.OUTER_SLOPE)
    curve = g.Min(g.Max(g.Div(g.Sub(image, low), span), floor), g.Add(floor, 1 - fence.OUTER_SLOPE))
    return g.Add(image, g.Mul(fade, g.Sub(curve, image)))


def _meter(g: Graph, cells: Value) -> tuple[Value, Value, Value]:
    def mean(values: Value, say: Value) -> Value:
        return g.Div(g.ReduceSum(g.Mul(values, say), [2, 3]), g.ReduceSum(say, [2, 3]))

    def ramp(values: Value, start: float, width: float, least: float) -> Value:
        return g.Clip(g.Div(g.Sub(values, start), width), least, 1.0)

    def grown(field: Value) -> Value:
        return g.MaxPool(field, kernel_shape=[3, 3], pads=[1] * 4)

    def smoothed(field: Value) -> Value:
        return g.AveragePool(field, kernel_shape=[3, 3], pads=[1] * 4)

    darkest = g.Neg(grown(g.Neg(g.ReduceMax(cells, [1]))))
    allowed = g.Mul(ramp(darkest, fence.BLACK, fence.BLACK_RAMP, fence.LEAST_SAY), fence.window()[None, None])
    say = g.Mul(allowed, ramp(g.ReduceMin(cells, [1]), fence.PALE, -fence.PALE_RAMP, 10 * fence.LEAST_SAY))
    colours = g.Conv(cells, fence.AXES[..., None, None])
    for _ in range(fence.ROUNDS):
        apart = g.Abs(g.Sub(colours, mean(colours, say)))
        strangeness = grown(g.ReduceMax(g.Div(apart, g.Add(mean(apart, say), fence.LEAST_DEVIATION)), [1]))
        say = g.Mul(allowed, ramp(strangeness, fence.FENCE, -fence.FENCE_RAMP, fence.LEAST_SAY**2))

    centre = mean(cells, say)
    apart = g.Sub(cells, centre)
    cubes = g.Mul(g.Mul(apart, apart), apart)
    below, above = (
        g.Add(g.Mul(g.Pow(g.Add(g.Mul(mean(g.Relu(side), say), 2.0), 1e-9), 1 / 3), reach), fence.MARGIN)
        for side, reach in ((g.Neg(cubes), fence.REACH_DOWN), (cubes, fence.REACH_UP))
    )
    low, high = g.Relu(g.Sub(centre, below)), g.Clip(g.Add(centre, above), 0.0, 1.0)
    smooth = smoothed(g.ReduceMean(cells, [1]))
    detail = mean(g.Clip(g.Abs(g.Sub(smooth, smoothed(smooth))), 0.0, fence.DETAIL_CAP), say)
    return low, g.Clip(g.Sub(high, low), fence.LEAST_RANGE, 1.0), ramp(detail, fence.FADE_START, fence.FADE_WIDTH, 0.0)


def check_top_k(levels: object, height: int, width: int) -> None:
    """Levels that the tails set need a TopK, which TensorRT limits. The fenced ones need none."""
    if isinstance(levels, Levels) and tail_count(levels, height * width) > MAX_TOP_K:
        raise CluieError(
            f"at {width}x{height} these weights' levels pass TensorRT's TopK limit of {MAX_TOP_K:,}; "
            f"use a size of {math.isqrt(int(MAX_TOP_K / levels.tail))} or less, or the open or research weights"
        )
