"""Each operator alone on NumPy arrays; docs/operators.md has the contracts."""

from typing import Literal, NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array, Floats
from cluie_ros.kernels.native.library import call
from cluie_ros.weights.settings import MAX_CLUSTERS

CHANNEL_MULTIPLE = 8

Shape = tuple[int, ...]


class Trajectory(NamedTuple):
    order: Array  # (B, N): the token visited i-th
    labels: Array  # (B, H, W): each token's cluster
    ranks: Array  # (B, K): each cluster's place


def check_wkv_shapes(k: Shape, v: Shape, w: Shape, order: Shape) -> None:
    if len(k) != 3 or v != k or w != k[2:] or order != k[:2]:
        shapes = ", ".join(str(tuple(shape)) for shape in (k, v, w, order))
        raise ValueError(f"wkv got shapes {shapes}; expected (B, N, C), (B, N, C), (C,) and (B, N)")


def check_reorder_shape(x: Shape, clusters: int) -> None:
    if len(x) != 4 or not 1 <= clusters <= MAX_CLUSTERS:
        raise ValueError(f"reorder got shape {tuple(x)} and {clusters} clusters; expected (B, H, W, C) and 1 to 32")


def check_dmlp_shapes(x: Shape, weight: Shape) -> None:
    if len(x) != 4 or weight != (x[-1], weight[-1], weight[-1]):
        raise ValueError(f"dmlp got shapes {tuple(x)} and {tuple(weight)}; expected (B, H, W, C) and (C, s, s)")


def _widened(x: Array, fill: Literal["constant", "edge"] = "constant") -> Floats:
    """Dense FP32, with the last axis padded to what the kernels take."""
    if missing := -x.shape[-1] % CHANNEL_MULTIPLE:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)], mode=fill)
    return np.ascontiguousarray(x, np.float32)


def wkv(k: Array, v: Array, w: Array, order: Array, threads: int = 1) -> tuple[Floats, Floats]:
    """The result, and each token's share in its own result, which the backward pass needs."""
    check_wkv_shapes(k.shape, v.shape, w.shape, order.shape)
    channels = k.shape[-1]
    k = _widened(k)
    y, shares = np.empty_like(k), np.empty_like(k)
    call("cluie_wkv", k, _widened(v), _widened(w), np.ascontiguousarray(order, np.int32), *k.shape, threads, y, shares)
    return y[..., :channels], shares[..., :channels]


def wkv_backward(v: Array, y: Array, shares: Array, grad_y: Array, order: Array) -> tuple[Floats, Floats, Floats]:
    """The gradients of k, v and w."""
    channels = v.shape[-1]
    inputs = [_widened(array) for array in (v, y, shares, grad_y)]
    shape = inputs[0].shape
    grad_k, grad_v, grad_w = np.empty(shape, np.float32), np.empty(shape, np.float32), np.empty(shape[2], np.float32)
    call("cluie_wkv_backward", *inputs, np.ascontiguousarray(order, np.int32), *shape, grad_k, grad_v, grad_w)
    return grad_k[..., :channels], grad_v[..., :channels], grad_w[:channels]


def reorder(x: Array, clusters: int = 8, threads: int = 1) -> Trajectory:
    check_reorder_shape(x.shape, clusters)
    x = _widened(x)
    batch, height, width, _ = x.shape
    found = Trajectory(
        np.empty((batch, height * width), np.int32),
        np.empty((batch, height, width), np.uint8),
        np.empty((batch, clusters), np.int32),
    )
    call("cluie_reorder", x, *x.shape, clusters, threads, *found)
    return found


def _dmlp_inputs(x: Array, weight: Array) -> tuple[Floats, Floats]:
    check_dmlp_shapes(x.shape, weight.shape)
    return _widened(x, "edge"), _widened(weight.transpose(1, 2, 0))  # repeating a channel keeps Eq. 12's minimum


def dmlp(x: Array, weight: Array, scale: float, threads: int = 1) -> Floats:
    wide, taps = _dmlp_inputs(x, weight)
    out = np.empty_like(wide)
    call("cluie_dmlp", wide, taps, float(scale), *wide.shape, len(taps), threads, out)
    return out[..., : x.shape[-1]]


def dmlp_backward(x: Array, weight: Array, scale: float, grad_out: Array) -> tuple[Floats, Floats, Floats]:
    """The gradients of x, weight and scale."""
    channels = x.shape[-1]
    wide, taps = _dmlp_inputs(x, weight)
    grads = np.empty_like(wide), np.empty_like(taps), np.empty((), np.float32)
    call("cluie_dmlp_backward", wide, taps, float(scale), _widened(grad_out), *wide.shape, len(taps), *grads)
    return grads[0][..., :channels], grads[1][..., :channels].transpose(2, 0, 1), grads[2]
