"""The check that an engine must pass, both ways. ONNX Runtime and the references play the engine."""

import contextlib
import functools

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnxruntime")

from export.test_export import session, through

from cluie_ros import CluieError
from cluie_ros.backends import open_backend
from cluie_ros.deploy.verification import CHECKED_PICTURES, GATE, check_plugins, require_match
from cluie_ros.export.network import export_network
from cluie_ros.kernels.native import operators
from cluie_ros.water.dive import drawn_pictures
from cluie_ros.weights import BUNDLED, load_weights

from support.pictures import noisy

each_set = pytest.mark.parametrize("name", BUNDLED)
views = functools.cache(lambda side: drawn_pictures(side, side, CHECKED_PICTURES))


@each_set
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(("side", "seeds"), [(16, 4), (48, 2), (128, 1)])
def test_a_correct_engine_passes(name, precision, side, seeds):
    weights = load_weights(name)
    engine = functools.partial(through, session(export_network(weights, side, side, precision, portable=True)))
    cpu = open_backend("cpu", weights, threads=1).backend
    for seed in range(seeds):
        pictures = [noisy(each, seed, seed) for each in views(side)]
        assert "dB" in require_match("it", pictures, engine, cpu.run, precision, GATE[precision])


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


@each_set
@pytest.mark.parametrize("fault", ["swapped at the input", "swapped at the output", "NaN in one picture", "no network"])
def test_a_faulty_graph_is_caught_by_the_laxer_gate(name, fault):
    cpu, pictures = open_backend("cpu", load_weights(name), threads=1).backend, views(64)
    engine = {
        "swapped at the input": lambda rgb: cpu.run(np.ascontiguousarray(rgb[..., ::-1]))[..., ::-1],
        "swapped at the output": lambda rgb: cpu.run(rgb)[..., ::-1],
        "NaN in one picture": lambda rgb: cpu.run(rgb) * (np.nan if rgb is pictures[3] else 1),
        "no network": lambda rgb: rgb / np.float32(255),
    }[fault]
    with pytest.raises(CluieError, match="nothing was stored"):
        require_match("it", pictures, engine, cpu.run, "fp16", GATE["fp16"])
