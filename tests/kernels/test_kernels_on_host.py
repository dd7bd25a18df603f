"""The real CUDA source and the plugins, compiled for the host under ASan and UBSan. No GPU takes part."""

import re
import sys

import pytest

from support import tools

pytestmark = pytest.mark.builds

PLUGINS, HERE = tools.ROOT / "plugins", tools.ROOT / "tests" / "kernels"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
PARITY = """
import sys
from pathlib import Path
from cluie_ros.kernels.gpu.build import open_library
from cluie_ros.deploy.gpu_check import run_checks
from cluie_ros.deploy.parity import kernel_checks
from cluie_ros.model.cuda_ops import CudaKernels
checks = kernel_checks(CudaKernels(open_library(Path(sys.argv[1]))), "cpu")
sys.exit(run_checks(check for check in checks if eval(sys.argv[2], {"name": check[0]})))
"""


LAUNCHES = """
import sys, torch
from pathlib import Path
from cluie_ros.kernels.gpu.build import open_library
from cluie_ros.model import Cluie, cuda_ops, ops
library = open_library(Path(sys.argv[1]))
with torch.no_grad(), ops.using(cuda_ops.CudaKernels(library)):
    Cluie()(torch.rand(1, 3, 8, 8))
print(library.cuda_on_host_launches())
"""


def compiler():
    include = re.search(r'-I([^"]+)"', tools.run(tools.program("nvcc"), "--dryrun", "-c", PLUGINS / "cuda/wkv.cu"))[1]
    options = ["-std=c++17", "-O1", "-fPIC", "-U_FORTIFY_SOURCE", *SANITIZE, "-isystem", include]
    return ["g++", *options, "-include", HERE / "cuda_on_host.h", "-x", "c++"]


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    kernels = [source for source in (PLUGINS / "cuda").glob("*.cu") if source.name != "graph.cu"]
    return tools.compile_each(compiler(), [*kernels, HERE / "cuda_on_host.cpp"], tmp_path_factory.mktemp("host"))


@pytest.mark.parametrize(
    ("chosen", "least", "backwards"),
    [
        ("'256x256' not in name or 'float32' in name", 45, False),
        ("'37x45' in name or 'x' not in name", 12, True),
    ],
)
def test_the_kernels_match_the_references(in_python, chosen, least, backwards):
    env = {"CUDA_ON_HOST_REVERSE": "1", "CUDA_ON_HOST_REFUSE": "1"} if backwards else {}
    assert f"{least} passed, 0 failed, 0 skipped" in in_python(PARITY, chosen, **env)


def test_a_frame_takes_few_launches(in_python):
    assert 21 * 3 <= int(in_python(LAUNCHES)) <= 200


@pytest.fixture(scope="module")
def in_python(objects, tmp_path_factory):
    """Runs a script whose first argument is the library."""
    tmp_path = tmp_path_factory.mktemp("library")
    pytest.importorskip("torch")
    # A CUDA build of torch loads the real runtime for all to see, and it would answer for the host's stand-in.
    tools.run("g++", "-shared", "-Wl,-Bsymbolic-functions", *SANITIZE, *objects, "-o", tmp_path / "kernels.so")
    runtimes = [tools.run("g++", f"-print-file-name={name}").strip() for name in ("libasan.so", "libstdc++.so")]
    env = {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    return lambda script, *more, **added: tools.run(
        sys.executable, "-c", script, tmp_path / "kernels.so", *more, env=env | added
    )


def test_the_kernels_alone_run_on_unwritten_memory_and_in_a_graph(objects, tmp_path):
    own = tools.compile_each([*compiler(), "-O0"], [PLUGINS / "harness" / "kernels_alone.cpp"], tmp_path)
    tools.run("g++", *SANITIZE, *objects, *own, "-o", tmp_path / "alone")
    assert tools.run(tmp_path / "alone").count(": ok") == 6


def test_the_harness_takes_each_plugin_through_its_life(objects, tmp_path):
    sources = [*(PLUGINS / "tensorrt").glob("*.cpp"), PLUGINS / "harness" / "harness.cpp"]
    adapters = tools.compile_each([*compiler(), "-O0", "-isystem", tools.tensorrt_headers()], sources, tmp_path)
    tools.run("g++", *SANITIZE, *objects, *adapters, "-o", tmp_path / "harness")
    expected = [f"Cluie{name} in FP{bits}: ok" for bits in (32, 16) for name in ("Wkv", "Reorder", "Dmlp")]
    assert tools.run(tmp_path / "harness").splitlines() == [*expected, "bad attributes: ok"]
