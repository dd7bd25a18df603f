"""Holds each plugin alone, and then a whole engine, against the cpu back end."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from cluie_ros.base.arrays import Array, Floats, Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.orders import Orders, Trace, require_permutations
from cluie_ros.kernels.native import operators
from cluie_ros.weights import Settings

MIN_PSNR = 60.0  # dB on every image, under the same token orders
# Under each side's own orders, in dB: at the median, and at worst. One flipped cluster takes a correct engine far
# lower than rounding does, so these only guard against a wrong order, which shared orders can't show.
LOOSE_PSNR = {"fp32": (42.0, 24.0), "fp16": (36.0, 22.0)}
CHECKED_IMAGES = 11
TOLERANCES = {"fp32": 1e-3, "fp16": 1e-2}  # of the largest value
FLOATS = {"fp32": np.float32, "fp16": np.float16}

# Builds and runs one node: its name, its inputs, an array like its output, and its attributes.
RunNode = Callable[[str, Sequence[Array], Array, dict[str, int]], Array]


class Judge(Protocol):
    def run(self, rgb: Pixels) -> Floats: ...

    def follow(self, rgb: Pixels, orders: Orders) -> Floats: ...


def psnr(found: Floats, expected: Floats) -> float:
    """Of images in 0..1."""
    return -10 * math.log10(float(np.mean(np.square(found - expected, dtype=np.float64))) + 1e-20)


def remedy(precision: str) -> str:
    offer = "try --precision fp32, and " if precision == "fp16" else ""
    return f"nothing was stored; {offer}please report it, with build_report.txt"


def parity(images: Sequence[Pixels], traces: Iterable[Trace], judge: Judge) -> float:
    """The worst PSNR, with the judge taking the same token orders."""
    scores = []
    for image, (enhanced, orders) in zip(images, traces, strict=True):
        require_permutations(orders)
        scores.append(psnr(enhanced, judge.follow(image, orders)))
    return float(np.min(scores))  # which, unlike Python's, keeps a NaN


def require_match(
    name: str, images: Sequence[Pixels], trace: Callable[[Pixels], Trace], judge: Judge, precision: str
) -> str:
    try:
        traces = list(map(trace, images))
        shared = parity(images, traces, judge)
    except CluieError as error:
        raise CluieError(f"{name} fails: {error}; {remedy(precision)}") from error
    found = f"{shared:.1f} dB at worst under the same orders"
    if not shared >= MIN_PSNR:
        raise CluieError(f"{name} matches to {found}, where {MIN_PSNR:.0f} are needed; {remedy(precision)}")
    scores = [psnr(each.enhanced, judge.run(image)) for image, each in zip(images, traces, strict=True)]
    median, worst = float(np.median(scores)), float(np.min(scores))
    loose = f"{median:.1f} dB at the median and {worst:.1f} dB at worst under its own"
    needed, floor = LOOSE_PSNR[precision]
    if not (median >= needed and worst >= floor):
        raise CluieError(
            f"{name} matches to {loose} orders, where {needed:.0f} and {floor:.0f} are needed; {remedy(precision)}"
        )
    return f"{found}, and {loose}"


def _require_close(name: str, found: Array, expected: Array, precision: str) -> str:
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    if not error <= TOLERANCES[precision]:
        raise CluieError(f"{name} is off by {error:.2g}, where {TOLERANCES[precision]} is allowed; {remedy(precision)}")
    return f"{name}: off by {error:.1e}"


def check_plugins(run_node: RunNode, settings: Settings, size: int, precision: str) -> Iterator[str]:
    """At the network's narrowest level and at its widest, for which the kernels take another path.

    A wrong order barely shows in an image's PSNR, so this comes first.
    """
    side = -(-size // 8) * 8
    for level in ((side, settings.width), (max(side // 8, 4), 8 * settings.width)):
        yield from (f"{line}, on {level[1]} channels" for line in _check_level(run_node, settings, *level, precision))


def _check_level(run_node: RunNode, settings: Settings, side: int, channels: int, precision: str) -> Iterator[str]:
    rng, kind = np.random.default_rng(0), FLOATS[precision]
    k, v = rng.normal(0, [[[[3]]], [[[1]]]], (2, 1, side * side, channels)).astype(kind)
    w = (np.exp(np.linspace(-2, 5, channels)) / side**2).astype(np.float32)
    order = rng.permutation(side * side).astype(np.int32)[None]
    k[0, order[0, -1]] = 15  # its exponential is past FP16's largest number
    yield _require_close(
        "CluieWkv", run_node("CluieWkv", [k, v, w, order], v, {}), operators.wkv(k, v, w, order)[0], precision
    )

    x, scale = v.reshape(1, side, side, channels), np.array([0.7], np.float32)
    for window in sorted(set(settings.windows)):
        weight = rng.normal(0, 1 / window, (channels, window, window)).astype(np.float32)
        found = run_node("CluieDmlp", [x, weight, scale], x, {})
        yield _require_close(f"CluieDmlp {window}x{window}", found, operators.dmlp(x, weight, 0.7), precision)

    # Clusters far apart, so that rounding moves no token and the order must be the same throughout.
    bands = np.arange(side)[:, None].repeat(side, axis=1) * settings.clusters // side
    labels = np.where(rng.random(bands.shape) < 0.4, rng.integers(settings.clusters, size=bands.shape), bands)
    x = (rng.normal(size=(settings.clusters, channels))[labels] + 0.05 * x).astype(kind)
    found = run_node("CluieReorder", [x], order, {"clusters": settings.clusters})
    if wrong := int((found != operators.reorder(x, settings.clusters).order).sum()):
        raise CluieError(f"CluieReorder puts {wrong} of {found.size} tokens in another place; {remedy(precision)}")
    yield "CluieReorder: the same order"
