"""The parts of NVIDIA's TensorRT that run with no GPU. Each gets a process of its own, since a fault there aborts."""

import importlib.util
import sys
from pathlib import Path

import pytest

from cluie_ros.base.errors import UnavailableError
from cluie_ros.deploy import gpu_check
from cluie_ros.kernels.gpu import build

from support import tools

HERE = Path(__file__).parent


def run_with(bindings, script, *arguments):
    for module in (bindings, "onnx"):
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}; run `make setup`")
    return tools.run(sys.executable, HERE / script, *arguments)


@pytest.mark.builds
def test_make_plugins_gives_a_library_that_the_registry_takes(tmp_path):
    tools.program("nvcc")
    tools.tensorrt_headers()
    library = tmp_path / "libcluie_plugins.so"
    printed = tools.run(sys.executable, "-m", "cluie_ros.kernels.gpu.build", "-o", library, "--sm", "87", "90")
    assert "sm_87, sm_90" in printed
    printed = run_with("tensorrt_lean_bindings", "in_lean_registry.py", library)
    assert "created 63 plugins" in printed
    assert "refused 3 bad attributes" in printed


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_our_builder_builds_the_graph_around_the_plugins(precision, small_weights):
    printed = run_with("tensorrt_rtx_bindings", "in_rtx_builder.py", small_weights, precision)
    assert "built a plan" in printed
    assert "TensorRT can't parse the ONNX file" in printed
    assert "TensorRT: a real warning" in printed
    assert "setComputePrecision" not in printed
    assert "a remark" not in printed


@pytest.mark.parametrize("kind", ["fp16", "traced"])
def test_it_builds_the_fenced_levels_and_a_layout_with_empty_stages(kind):
    assert "built a plan" in run_with("tensorrt_rtx_bindings", "in_rtx_builder.py", "open", kind)


@pytest.mark.builds
def test_jetpack_6s_nvcc_builds_the_plugins_under_a_name_of_their_own(monkeypatch):
    if not (home := tools.SOURCES / "cuda-12.6").is_dir():
        pytest.skip("needs nvcc 12.6, which .ci/run installs where it finds micromamba")
    tools.tensorrt_headers()
    monkeypatch.setenv("CUDA_HOME", str(home))  # and another nvcc is on PATH
    assert "-nvcc12.6." in build.build_library([87], plugins=True).name


def test_headers_in_usr_include_leave_the_c_plus_plus_headers_whole(tmp_path, monkeypatch):
    tools.program("nvcc")
    (source := tmp_path / "a.cpp").write_text("#include <cstdlib>\n#include <cmath>\n")
    compile_sources = build.compile_sources
    monkeypatch.setattr(build, "tensorrt_headers", lambda: (Path("/usr/include"), (10, 3)))
    monkeypatch.setattr(build, "compile_sources", lambda target, _, *rest: compile_sources(target, [source], *rest))
    assert build.build_library([87], plugins=True).is_file()


@pytest.mark.builds
def test_the_program_that_the_sanitizers_run_builds_with_no_tensorrt(tmp_path, monkeypatch):
    tools.program("nvcc")
    monkeypatch.setenv("TENSORRT_INCLUDE", str(tmp_path))
    assert gpu_check.build_harness("kernels_alone", 87, tmp_path).is_file()


def test_a_sanitizer_that_may_not_debug_names_the_group():
    with pytest.raises(UnavailableError, match="usermod -aG debug"):
        gpu_check._run("sh", "-c", "echo 'Error: GPU debugging features are disabled.'; exit 1")
