"""The check that an engine must pass, both ways. The references play the engine, with FP16 rounding at each node."""

import contextlib
import dataclasses
import functools

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

from cluie_ros import CluieError
from cluie_ros.backends import open_backend
from cluie_ros.base.orders import Trace
from cluie_ros.deploy.verification import MIN_PSNR, check_plugins, parity, require_match
from cluie_ros.export.network import export_network
from cluie_ros.kernels.native import operators
from cluie_ros.water.dive import drawn_images
from cluie_ros.weights import BUNDLED, load_weights

from support.onnx_reference import tracer

SIDE = 64
IMAGES = drawn_images(SIDE, SIDE, 3)
each_set = pytest.mark.parametrize("name", BUNDLED)
judge = functools.cache(lambda name: open_backend("cpu", load_weights(name), threads=1).backend)


def engine(weights, precision="fp16"):
    return tracer(export_network(weights, SIDE, SIDE, precision))


@each_set
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_correct_engine_passes_by_ten_decibels(name, precision):
    assert parity(IMAGES, map(engine(load_weights(name), precision), IMAGES), judge(name)) >= MIN_PSNR + 10


def plugins(fault):
    def run_node(node, inputs, like, attributes):
        if node == "CluieReorder":
            order = operators.reorder(inputs[0], attributes["clusters"]).order
            return np.sort(order) if fault == "raster order" else order
        if node == "CluieDmlp":
            x, weight, scale = inputs
            middle = weight.shape[-1] // 2
            weight = (
                weight[:, middle - 1 : middle + 2, middle - 1 : middle + 2] if fault == "a wrong window" else weight
            )
            return operators.dmlp(x, weight, scale[0]).astype(like.dtype)
        k, v, w, order = inputs
        y = operators.wkv(k, v, w * (fault != "no decay"), order)[0].astype(like.dtype)
        with np.errstate(all="ignore"):
            weights = np.exp(k.astype(np.float16))  # with no running maximum taken out
            return y * (weights / weights) if fault == "an FP16 overflow" else y

    return run_node


@each_set
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("side", [16, 128])
@pytest.mark.parametrize("fault", [None, "raster order", "no decay", "a wrong window", "an FP16 overflow"])
def test_a_faulty_plugin_is_caught_alone(name, precision, side, fault):
    with pytest.raises(CluieError, match="nothing was stored") if fault else contextlib.nullcontext():
        assert len(list(check_plugins(plugins(fault), load_weights(name).settings, side, precision))) == 10


def test_a_fault_that_only_wide_levels_have_is_caught():
    def run_node(name, inputs, *more):
        return plugins("raster order" if inputs[0].shape[-1] > 32 else None)(name, inputs, *more)

    with pytest.raises(CluieError, match="nothing was stored"):
        list(check_plugins(run_node, load_weights("open").settings, 128, "fp16"))


def centre_only(window):
    edge = window.shape[-1] // 2 - 1
    return np.pad(window[:, edge:-edge, edge:-edge], [(0, 0), (edge, edge), (edge, edge)]) if edge else window


GRAPH_FAULTS = {  # which tensors change, by their names' start and end, and how
    "a skipped bottleneck": ("stages.3.", ("output.weight", "contract.weight"), np.zeros_like),
    "a skipped stage": ("stages.4.", ("output.weight", "contract.weight"), np.zeros_like),
    "no decay": ("stages.", "log_decay", lambda decay: decay - 30),
    "a wrong window": ("stages.", "local.weight", centre_only),
    "swapped channels": ("head.", ("weight", "bias"), lambda head: head[::-1]),
    "an overflow": ("stages.3.0.", "contract.weight", lambda weight: weight / np.abs(weight).max() * 6e4),
}


@each_set
@pytest.mark.parametrize("fault", GRAPH_FAULTS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_faulty_graph_is_caught(name, fault):
    (start, end, change), weights = GRAPH_FAULTS[fault], load_weights(name)
    changed = {
        key: change(each) for key, each in weights.tensors.items() if key.startswith(start) and key.endswith(end)
    }
    faulty = engine(dataclasses.replace(weights, tensors=weights.tensors | changed))
    with pytest.raises(CluieError, match=r"under the same orders.*nothing was stored; try --precision fp32"):
        require_match("it", IMAGES[:1], faulty, judge(name), "fp16")


def test_nan_in_one_image_is_caught():
    def trace(rgb):
        enhanced, orders = judge("open").trace(rgb)
        return Trace(enhanced * (np.nan if rgb is IMAGES[1] else 1), orders)

    with pytest.raises(CluieError, match="nothing was stored; please report"):
        require_match("it", IMAGES, trace, judge("open"), "fp32")


def test_a_wrong_order_that_the_judge_follows_is_left_to_the_loose_comparison():
    cpu = judge("photo")

    def trace(rgb):
        orders = [np.sort(order) for order in cpu.trace(rgb).orders]
        return Trace(cpu.follow(rgb, orders), orders)

    with pytest.raises(CluieError, match="under its own orders"):
        require_match("it", IMAGES, trace, cpu, "fp32")
