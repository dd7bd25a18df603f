"""Our logic around an engine: the checks, the cache and the back end. TensorRT and pycuda are fakes here."""

import getpass
import inspect
import re
import signal
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

from cluie_ros import CluieError, Enhancer
from cluie_ros.backends import open_backend
from cluie_ros.cli.main import main_of
from cluie_ros.deploy import readiness, workflow
from cluie_ros.engine import cache, libraries, runner
from cluie_ros.export.network import export_network
from cluie_ros.kernels.gpu import build
from cluie_ros.kernels.gpu.build import cache_folder
from cluie_ros.kernels.gpu.driver import Gpu
from cluie_ros.weights.terms import NON_COMMERCIAL

from support import fake_gpu, networks, tools
from support.commands import cluie
from support.images import noisy, psnr, scene
from support.onnx_reference import tracer

SIZE, WEIGHTS = 16, networks.small()
GPU_USERS = ("deploy.workflow", "backends.tensorrt", "tools.doctor.engine", "tools.doctor.plugins")


def use_gpu(monkeypatch, gpu):
    for module in GPU_USERS:
        monkeypatch.setattr(f"cluie_ros.{module}.find_gpu", lambda: gpu)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    machine = fake_gpu.Machine()
    monkeypatch.setitem(sys.modules, "tensorrt", fake_gpu.tensorrt(machine))
    monkeypatch.setitem(sys.modules, "pycuda.driver", fake_gpu.pycuda(machine))
    monkeypatch.setattr(runner, "open_library", lambda path: machine)
    use_gpu(monkeypatch, Gpu("Orin", 87))
    libraries._primary_context.cache_clear()
    machine.library = tmp_path / "plugins.so"
    machine.library.write_bytes(b"plugins")
    yield machine
    assert machine.current.contexts == 0


def store(machine):
    key = cache.Key.here(WEIGHTS, "10.3.0", Gpu("Orin", 87), SIZE, "fp32")
    return cache.store_engine(
        cache.Engine(key, export_network(WEIGHTS, SIZE, SIZE, "fp32").SerializeToString(), machine.library)
    )


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_built_engine_is_checked_stored_and_then_chosen(precision, machine, small_weights, tmp_path, capsys):
    common = ["--weights", str(small_weights), "--size", str(SIZE), "--precision", precision]
    assert main_of("export_onnx", [*common, "-o", str(tmp_path / "a.onnx")]) == 0
    given = ["--onnx", str(tmp_path / "a.onnx")] * (precision == "fp32")
    assert main_of("build_engine", [*common, *given, "--plugins", str(machine.library)]) == 0
    assert re.search(
        r"CluieWkv.*CluieDmlp 7x7.*same order.*ms an image.*stored as", "".join(capsys.readouterr()[::-1]), re.S
    )
    report = (cache_folder() / "build_report.txt").read_text()
    assert re.search(
        r"cluie_ros \d.*TensorRT 10.3.0.*CluieWkv: off by.*the CPU takes [\d.]+;.* dB.*PASSED\n$", report, re.S
    )
    enhancer, image = Enhancer("auto", small_weights, SIZE), noisy(scene(), 3)
    assert f"tensorrt ({precision.upper()}, TensorRT 10.3.0 on Orin (sm_87), one CUDA graph)" in enhancer.summary
    machine.downloads.clear()
    assert psnr(enhancer.enhance(image), Enhancer("cpu", small_weights, SIZE).enhance(image)) > 40
    assert machine.downloads == [np.float32]
    assert [output.name for output in onnx.load(tmp_path / "a.onnx").graph.output] == ["enhanced"]
    enhancer.close()
    assert "its plugins load" in cluie("doctor", "--only", "engine", "--weights", small_weights, "--size", SIZE)


@pytest.mark.parametrize(
    ("spoilt", "complaint"),
    [
        ("CluieWkv", "CluieWkv is off"),
        ("CluieDmlp", "3x3 is off"),
        ("CluieReorder", "another place"),
        ("enhanced", "dB"),
        ("order_2", "block 3 does not visit each"),
    ],
)
def test_a_wrong_plugin_or_engine_is_not_stored(spoilt, complaint, machine):
    def spoil(name, output):
        if not name.startswith(spoilt):
            return output
        return np.maximum(output, 1) if name == "order_2" else np.roll(output, 3)

    machine.spoil = spoil
    with pytest.raises(CluieError, match=f"{complaint}.*nothing was stored; try --precision fp32"):
        workflow.build_engine(WEIGHTS, SIZE, "fp16", library=machine.library)
    assert not list(cache_folder().iterdir())


@pytest.mark.parametrize("can_capture", [True, False])
def test_the_back_end_serves_any_thread(can_capture, machine):
    store(machine)
    machine.can_capture = can_capture
    backend, model = open_backend("tensorrt", WEIGHTS, SIZE).backend, export_network(WEIGHTS, SIZE, SIZE, "fp32")
    images = [noisy(scene(SIZE, SIZE), 9, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for found, image in zip(pool.map(backend.run, images), images, strict=True):
            assert psnr(found, tracer(model)(image).enhanced) > 100
    assert machine.graph_launches == 4 * can_capture
    backend.close()
    with pytest.raises(ValueError, match="closed"):
        backend.run(images[0])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("weights", "built from weights"),
        ("size", "at size 16, this is 24.*--size 24"),
        ("version", r"with TensorRT 10\.3\.0, this is 10\.16\.1"),
        ("gpu", r"on Orin \(sm_87\), this is Thor"),
        ("sources", "with plugins"),
        ("cut", "cut short or damaged"),
        ("foreign", "not an engine of ours"),
        ("library", "plugin library .* is missing or changed"),
        ("none", "there is no engine"),
        ("old", r"TensorRT is 8\.6\.2.*JetPack 6\.1"),
        ("absent", "tensorrt is not installed"),
    ],
)
def test_an_unfit_engine_is_never_run_and_auto_moves_on(change, reason, machine, monkeypatch):
    path, trt = store(machine), sys.modules["tensorrt"]
    {
        "version": lambda: setattr(trt, "__version__", "10.16.1"),
        "old": lambda: setattr(trt, "__version__", "8.6.2"),
        "absent": lambda: monkeypatch.setitem(sys.modules, "tensorrt", None),
        "gpu": lambda: use_gpu(monkeypatch, Gpu("Thor", 110)),
        "sources": lambda: monkeypatch.setattr(cache, "source_digest", lambda: "newer"),
        "cut": lambda: path.write_bytes(path.read_bytes()[:-9]),
        "foreign": lambda: path.write_bytes(b"ftrt\0\0\0"),
        "library": lambda: next(cache_folder().glob("*.so")).unlink(),
        "none": path.unlink,
    }.get(change, lambda: None)()
    opened = open_backend("auto", networks.small(int(change == "weights")), 24 if change == "size" else SIZE)
    assert opened.backend.name != "tensorrt"
    assert re.search(reason, opened.passed_over["tensorrt"])
    assert not machine.memory


def test_a_missing_plugin_library_is_named(machine, tmp_path):
    with pytest.raises(CluieError, match="does not exist; build it"):
        workflow.build_engine(WEIGHTS, SIZE, "fp32", library=tmp_path / "none.so")


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ([tools.ROOT / "export/build_engine.py"], ""),
        (
            [tools.ROOT / "export/build_engine.py", "--weights", "research"],
            f"warning: weights research (terms: {NON_COMMERCIAL})\n",
        ),
        (["-m", "cluie_ros.deploy.gpu_check"], ""),
    ],
    ids=["default", "research", "gpu-check"],
)
def test_with_no_gpu_there_is_one_clear_line(command, first):
    printed = tools.run(sys.executable, *command, status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert re.fullmatch(re.escape(first) + r"(wrote .*build_report.txt.*\n)?error: .*NVIDIA driver.*; .*\n", printed)


def public(namespace):
    return {name: value for name, value in vars(namespace).items() if not name.startswith("_")}


def test_the_fake_tensorrt_has_only_what_the_real_bindings_have():
    """Names and argument lists; the runtime's against the lean build, and the builder's against TensorRT-RTX."""
    pytest.importorskip("tensorrt_lean_bindings")
    wanted = []
    for name, value in public(fake_gpu.tensorrt(None)).items():
        members = public(value) if isinstance(value, type) else {}
        wanted.append((name, "__doc__", []))
        for member, body in members.items():
            wanted.append(
                (name, member, list(inspect.signature(body).parameters)[1:] if inspect.isfunction(body) else [])
            )
    script = f"""
import re, sys
trt = __import__(sys.argv[1])
for name, member, arguments in {wanted}:
    found = getattr(getattr(trt, name, None), member, None) if hasattr(trt, name) else None
    if hasattr(trt, name) and hasattr(getattr(trt, name), member):
        if not arguments or re.search(".*".join(rf"\\b{{each}}:" for each in arguments), found.__doc__):
            print(f"{{name}}.{{member}}")
"""
    real = {
        line
        for build in ("lean", "rtx")
        for line in tools.run(sys.executable, "-c", script, f"tensorrt_{build}_bindings").split()
    }
    assert {f"{name}.{member}" for name, member, _ in wanted} - real == set()


def test_the_fake_pycuda_has_only_what_its_source_has():
    archive = next(tools.SOURCES.glob("pycuda-*.tar.gz"), None) or pytest.skip(
        "needs pycuda's source; run `make setup`"
    )
    with tarfile.open(archive) as files:
        chosen = [file for file in files if re.search(r"src/wrapper/wrap_cudadrv\.cpp$|pycuda/driver\.py$", file.name)]
        source = "".join(files.extractfile(file).read().decode() for file in chosen)
    names = public(fake_gpu.pycuda(None))
    members = [member for value in names.values() if isinstance(value, type) for member in public(value)]
    for name in [*names, *members]:
        assert re.search(rf'"{name}"|def {name}\(|DEF_SIMPLE_\w+\({name}\b|DECLARE_EXC\({name},', source), name
    for copy in ("memcpy_htod_async", "memcpy_dtoh_async"):
        assert re.search(rf'"{copy}".*\s*\(py::args?\("dest"\), py::args?\("src"\), py::arg\("stream"\)', source)


def test_a_size_past_the_top_k_limit_is_refused_before_the_build(machine):
    machine.spoil = lambda name, output: pytest.fail("something was built")
    with pytest.raises(CluieError, match=r"TopK limit.*876 or less"):
        workflow.build_engine(WEIGHTS, 877, "fp16", library=machine.library)


def test_an_engine_runs_with_the_launches_that_it_was_checked_with_and_its_build_can_be_killed(machine, monkeypatch):
    handlers = []
    machine.spoil = lambda name, output: handlers.append(signal.getsignal(signal.SIGINT)) or output
    monkeypatch.setenv(build.SEPARATE_LAUNCHES, "1")
    workflow.build_engine(WEIGHTS, SIZE, "fp32", library=machine.library)
    assert set(handlers) == {signal.SIG_DFL}
    assert signal.getsignal(signal.SIGINT) != signal.SIG_DFL
    monkeypatch.delenv(build.SEPARATE_LAUNCHES)
    assert not build.separate_launches()
    open_backend("tensorrt", WEIGHTS, SIZE).backend.close()
    assert build.separate_launches()


def test_a_card_that_is_newer_than_nvcc_gets_ptx():
    assert build._architectures([87, 120], [80, 87, 90]) == [
        "-gencode=arch=compute_87,code=sm_87",
        "-gencode=arch=compute_90,code=compute_90",
    ]


@pytest.mark.parametrize(
    ("driver", "toolkit", "tensorrts", "headers", "complaint"),
    [
        (
            (12, 4),
            "13.0.88",
            12,
            (10, 3),
            "needed by the toolkit: install driver 580.*cuda-toolkit-12-4.*tensorrt-cu12",
        ),
        ((12, 4), "12.6.68", 13, (10, 3), "CUDA 13 is needed by TensorRT"),
        ((13, 0), "13.0.88", 13, (11, 4), "TensorRT 11.4's, and Python has 10.3.0"),
        ((13, 0), "12.6.68", None, (10, 3), "can't start on this GPU.*error 35"),
    ],
)
def test_the_doctor_and_the_build_stop_at_the_same_misfit(
    driver, toolkit, tensorrts, headers, complaint, machine, monkeypatch, tmp_path, capsys
):
    def no_builder(logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    use_gpu(monkeypatch, Gpu("RTX", 89, driver))
    monkeypatch.setattr(readiness, "nvcc_version", lambda: toolkit)
    monkeypatch.setattr(readiness, "_tensorrts_cuda", lambda: tensorrts)
    monkeypatch.setattr(readiness, "tensorrt_headers", lambda: (tmp_path / "my headers", headers))
    monkeypatch.setattr(sys.modules["tensorrt"], "Builder", no_builder)
    monkeypatch.setattr(workflow, "build_library", lambda *_, **__: pytest.fail("the user waited for nvcc"))
    doctor = cluie("doctor", "--only", "plugins")
    assert main_of("build_engine", []) == 1
    report = (cache_folder() / "build_report.txt").read_text()
    assert [bool(re.search(complaint, each)) for each in (doctor, capsys.readouterr().err, report)] == [True] * 3
    assert "can be built" not in doctor
    assert "FAILED" in report
    assert str(tmp_path) not in report
    assert getpass.getuser() not in report.split()


def test_a_laptop_is_not_sent_to_the_jetsons_requirements(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    for mark, name in ((tmp_path / "none", "desktop"), (tmp_path, "jetson")):
        monkeypatch.setattr(libraries, "JETSON_MARK", mark)
        with pytest.raises(CluieError, match=f"requirements/{name}.txt"):
            libraries.load_pycuda()
