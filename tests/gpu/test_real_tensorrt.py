"""The parts of NVIDIA's TensorRT that run with no GPU. Each gets a process of its own, since a fault there aborts."""

import importlib.util
import sys
from pathlib import Path

import pytest

from support import tools

HERE = Path(__file__).parent


def run_with(bindings, script, *arguments):
    for module in (bindings, "onnx"):
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}; run `make setup`")
    return tools.run(sys.executable, HERE / script, *arguments)


def test_make_plugins_gives_a_library_that_the_registry_takes(tmp_path):
    tools.program("nvcc")
    tools.tensorrt_headers()
    library = tmp_path / "libcluie_plugins.so"
    printed = tools.run(sys.executable, "-m", "cluie_ros.gpu.build", "-o", library, "--sm", "87", "90")
    assert "sm_87, sm_90" in printed
    printed = run_with("tensorrt_lean_bindings", "in_lean_registry.py", library)
    assert "created 63 plugins" in printed
    assert "refused 3 bad attributes" in printed


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_our_builder_builds_the_graph_around_the_plugins(precision, small_weights):
    printed = run_with("tensorrt_rtx_bindings", "in_rtx_builder.py", small_weights, precision)
    assert "built a plan" in printed
    assert "TensorRT can't parse the ONNX file" in printed


def test_it_builds_the_fenced_levels_and_a_layout_with_empty_stages():
    assert "built a plan" in run_with("tensorrt_rtx_bindings", "in_rtx_builder.py", "open", "fp16")
