import shutil
import sys
import sysconfig
from collections import Counter

import numpy as np
import pytest

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from cluie_ros import CluieError
from cluie_ros.backends import open_backend
from cluie_ros.deploy.parity import features, patterns
from cluie_ros.deploy.verification import MIN_PSNR, parity
from cluie_ros.export.graph import FLOAT, INT32, Graph, as_model, declare
from cluie_ros.export.network import export_network, read_export
from cluie_ros.export.portable_nodes import PortableNodes
from cluie_ros.export.tracing import trace_network
from cluie_ros.model import reference
from cluie_ros.weights import BUNDLED, Levels, load_weights

from support import networks, tools
from support.images import flat, noisy, scene
from support.onnx_reference import session, tracer


def plain(weights):
    return open_backend("reference", weights, threads=1).backend


@pytest.mark.parametrize("portable", [True, False])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", BUNDLED)
def test_the_shipped_weights_match_torch(name, portable, precision):
    weights, (width, height) = load_weights(name), (61, 44)
    model = export_network(weights, height, width, precision, portable)
    onnx.checker.check_model(model, full_check=True)
    trace = tracer(model)
    images = [noisy(scene(width, height, time), 3) for time in (0, 7, 14)]
    assert parity(images, map(trace, images), plain(weights)) >= MIN_PSNR
    for colour in (0, 255, (2, 90, 140)):
        assert np.isfinite(trace(flat(colour, width, height)).enhanced).all()


@pytest.mark.parametrize("portable", [True, False])
@pytest.mark.parametrize(
    ("width", "height", "changes"),
    [
        (1, 1, {}),
        (40, 48, {"levels": None, "clusters": 3}),
        (1, 1, {"levels": "fenced"}),
        (83, 45, {"levels": "fenced"}),
    ],
)
def test_weights_that_lean_on_the_order_match_too(portable, width, height, changes):
    weights, image = networks.small(**changes), noisy(scene(width, height), 3)
    trace = tracer(export_network(weights, height, width, "fp32", portable))
    assert parity([image], [trace(image)], plain(weights)) > 80


def test_no_two_products_share_an_input():
    """TensorRT would fuse them, and on Thor it gets that wrong in FP16."""
    nodes = export_network(load_weights(), 32, 32, "fp16").graph.node
    assert max(Counter(node.input[0] for node in nodes if node.op_type == "MatMul").values()) == 1


@pytest.mark.parametrize("name", ["spiral", "checkerboard", "rings", "patches"])
def test_the_portable_order_is_the_references(name):
    x, graph = patterns().get(name, features((1, 37, 45, 8))), Graph()
    order = graph.Cast(PortableNodes(graph, FLOAT).reorder("x", tuple(x.shape[1:]), 8), to=INT32)
    order = graph.Reshape(order, [-1])
    ends = [declare("x", FLOAT, x.shape)], [declare(order, INT32, [x[..., 0].numel()])]
    found = session(as_model(graph.finish(*ends), {})).run(None, {"x": x.numpy()})[0]
    if name == "patches":
        assert found.tolist() == reference.reorder(x)[0].tolist()
    else:  # two clusters, which tie for the first place
        assert found.tolist() in [reference.trace(x[0].argmax(-1), torch.tensor(r)).tolist() for r in ([0, 1], [1, 0])]


def test_the_script_writes_plugin_nodes_and_no_function_bodies(tmp_path):
    tools.run(sys.executable, tools.ROOT / "export/export_onnx.py", "-o", tmp_path / "a.onnx", "--size", "32")
    model = onnx.load(tmp_path / "a.onnx")
    custom = Counter(node.op_type for node in model.graph.node if node.domain)
    assert (custom, len(model.functions)) == (dict.fromkeys(["CluieWkv", "CluieReorder", "CluieDmlp"], 6), 0)
    assert [model.graph.input[0].name, model.graph.output[0].name] == ["image", "enhanced"]
    assert read_export(tmp_path / "a.onnx", load_weights())[1:] == (32, "fp32")
    with pytest.raises(CluieError, match="other weights"):
        read_export(tmp_path / "a.onnx", networks.small())


def test_a_variant_is_refused_by_name():
    with pytest.raises(CluieError, match="lacks the variant local=q_shift"):
        export_network(networks.small(local="q_shift"), 32, 32, "fp32")


@pytest.mark.parametrize("levels", ["fenced", Levels()], ids=["fenced", "tails"])
def test_a_traced_graph_gives_the_written_ones_images(levels):
    weights = networks.small(levels=levels)
    traced, written = trace_network(weights, 29, 40), export_network(weights, 29, 40, "fp32")
    onnx.checker.check_model(traced)
    assert (
        len({str(Counter(node.op_type for node in each.graph.node if node.domain)) for each in (traced, written)}) == 1
    )
    images = [noisy(scene(40, 29, time), 3) for time in (0, 7)]
    assert parity(images, map(tracer(traced), images), open_backend("cpu", weights).backend) > 80


def test_a_change_in_torch_shows_in_the_trace(monkeypatch):
    monkeypatch.setattr("cluie_ros.model.block.ChannelMix.forward", lambda self, x: x.tanh())
    weights, image = networks.small(), noisy(scene(16, 16), 3)
    trace = tracer(trace_network(weights, 16, 16))
    assert parity([image], [trace(image)], plain(weights)) > 80
    assert parity([image], [trace(image)], open_backend("cpu", weights).backend) < 45


def test_the_script_runs_from_a_checkout_that_is_not_installed(tmp_path):
    for name in ("cluie_ros", "export"):
        shutil.copytree(tools.ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    libraries = {"PYTHONPATH": sysconfig.get_path("purelib")}  # with no site, so with no editable install
    command = sys.executable, "-S", "export/export_onnx.py", "--size", 16, "--weights", "open"
    assert "wrote cluie.onnx" in tools.run(*command, cwd=tmp_path, env=libraries)
