"""`make gpu-check`: all that needs a real GPU, with no network and nothing to install."""

import copy
import functools
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from cluie_ros.backends.cuda import CudaBackend
from cluie_ros.backends.reference import ReferenceBackend
from cluie_ros.base.arrays import to_floats
from cluie_ros.base.console.outcome import conclude
from cluie_ros.base.errors import CluieError, UnavailableError, require_module
from cluie_ros.base.timing import interleave
from cluie_ros.deploy.verification import CHECKED_IMAGES, require_match
from cluie_ros.kernels.gpu import build
from cluie_ros.kernels.gpu.driver import Gpu, find_gpu
from cluie_ros.water.dive import drawn_images
from cluie_ros.weights import BUNDLED, load_weights

SIDE = 256
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
TOOL_TIMEOUT = 120  # seconds
NO_DEBUGGING = r"debugging features are disabled|debug.? group|insufficient privileges"

Check = Callable[[], str | None]  # raises UnavailableError to be skipped


def _run(*command: str | Path) -> str:
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=TOOL_TIMEOUT, check=False
    )
    output = (result.stdout + result.stderr).strip()
    if "Device not supported" in output:
        raise UnavailableError("compute-sanitizer doesn't support this device")
    if result.returncode and re.search(NO_DEBUGGING, output, re.IGNORECASE):
        raise UnavailableError(
            "compute-sanitizer may not debug this GPU; on a Jetson, `sudo usermod -aG debug $USER` and log in again"
        )
    if result.returncode:
        raise CluieError(output[-1500:] or f"exit status {result.returncode}")
    return output.rpartition("\n")[2]


def _network(name: str) -> str:
    weights = load_weights(name)
    ours, theirs = CudaBackend(weights, None, 4), ReferenceBackend(weights, None, 4)
    images = [*drawn_images(SIDE, SIDE, CHECKED_IMAGES), *drawn_images(337, 543), *drawn_images(1, 1)]
    return require_match("cuda", images, ours.trace, theirs, "fp32")


def _gradients() -> str:
    import torch

    from cluie_ros.model import Cluie, ops

    network = Cluie.from_weights(load_weights("research")).cuda().train()
    twin = copy.deepcopy(network)
    batch = (
        torch.stack([torch.from_numpy(to_floats(each)) for each in drawn_images(64, 64, 2)]).permute(0, 3, 1, 2).cuda()
    )
    with ops.recording() as orders:
        network(batch).square().mean().backward()
    with ops.plain(), ops.following(orders):
        twin(batch).square().mean().backward()
    ours, theirs = (
        torch.cat([p.grad.flatten() for p in n.parameters() if p.grad is not None]) for n in (network, twin)
    )
    if not (cosine := float(torch.cosine_similarity(ours, theirs, dim=0))) > 0.99:
        raise CluieError(f"the gradient's cosine with the reference's is {cosine:.4f}; expected above 0.99")
    return f"cosine {cosine:.5f}"


def _speed(name: str) -> str:
    weights, image = load_weights(name), drawn_images(SIDE, SIDE)[0]
    backends = {"cuda": CudaBackend(weights, SIDE, 4), "reference": ReferenceBackend(weights, SIDE, 4, "cuda")}
    times = interleave(
        {name: functools.partial(backend.run, image) for name, backend in backends.items()}, 10, repeats=3
    )
    ours, theirs = times["cuda"].median, times["reference"].median
    return f"cuda {ours * 1e3:.2f} ms, reference on the GPU {theirs * 1e3:.1f} ms, a ratio of {theirs / ours:.1f}"


def _engine(name: str) -> str:
    from cluie_ros.deploy.workflow import build_engine
    from cluie_ros.engine.libraries import load_pycuda, load_tensorrt

    load_tensorrt()
    load_pycuda()
    try:
        return build_engine(load_weights(name), SIDE, "fp16", store=False)
    except UnavailableError as error:  # with TensorRT there, this is a failure
        raise CluieError(str(error)) from error


def build_harness(main: str, capability: int, scratch: Path) -> Path:
    """`main` is a program of plugins/harness. Only `harness`, which drives the plugins, needs TensorRT's headers."""
    plugins, options, target = build.source_folder(), ["-lineinfo"], scratch / main
    sources = [*plugins.glob("cuda/*.cu"), plugins / "harness" / f"{main}.cpp"]
    if main == "harness":
        sources, options = (
            [*sources, *plugins.glob("tensorrt/*.cpp")],
            [*options, "-I", str(build.tensorrt_headers()[0])],
        )
    try:
        if not target.exists():
            build.compile_sources(target, sources, [capability], options)
    except UnavailableError as error:
        raise CluieError(str(error)) from error
    return target


def _checks(gpu: Gpu, scratch: Path) -> Iterator[tuple[str, Check]]:
    import torch

    from cluie_ros.deploy.parity import kernel_checks
    from cluie_ros.model.cuda_ops import kernels_for

    def run(main: str, tool: str = "") -> str:
        sanitizer = [build.cuda_tool("compute-sanitizer"), "--tool", tool, "--error-exitcode", "1"] if tool else []
        return _run(*sanitizer, build_harness(main, gpu.capability, scratch))

    yield from kernel_checks(kernels_for(torch.device("cuda", 0)), "cuda")
    yield "the kernels in a CUDA graph", functools.partial(run, "kernels_alone")
    yield from ((f"compute-sanitizer {tool}", functools.partial(run, "kernels_alone", tool)) for tool in SANITIZERS)
    yield "the plugins in a CUDA graph", functools.partial(run, "harness")
    yield "the plugins under memcheck", functools.partial(run, "harness", "memcheck")
    yield "a training step against reference", _gradients
    for name in BUNDLED:
        yield f"{name} against reference", functools.partial(_network, name)
        yield f"{name}'s speed at {SIDE}x{SIDE}", functools.partial(_speed, name)
        yield f"{name} as a TensorRT engine", functools.partial(_engine, name)


def run_checks(checks: Iterator[tuple[str, Check]]) -> int:
    outcomes: Counter[str] = Counter()
    for name, check in checks:
        try:
            outcome, detail = "ok", check()
        except UnavailableError as error:
            outcome, detail = "skipped", str(error)
        except Exception as error:
            outcome, detail = "FAILED", str(error) if isinstance(error, CluieError) else repr(error)
        outcomes[outcome] += 1
        print(f"{outcome:8}{name}{f': {detail}' if detail else ''}", flush=True)
    print(f"{outcomes['ok']} passed, {outcomes['FAILED']} failed, {outcomes['skipped']} skipped")
    return int(outcomes["FAILED"] > 0)


def main() -> int:
    started, gpu = time.monotonic(), find_gpu()
    torch = require_module("torch", "install a CUDA build of it")
    if not torch.cuda.is_available():
        raise CluieError(f"torch {torch.__version__} can't use the GPU; install a CUDA build of it")
    print(f"{gpu}; {platform.platform()}; Python {platform.python_version()}; torch {torch.__version__}")
    print(f"nvcc: {_run(build.cuda_tool('nvcc'), '--version')}; kernel sources {build.source_digest()}")
    with tempfile.TemporaryDirectory() as scratch:
        status = run_checks(_checks(gpu, Path(scratch)))
    print(f"took {time.monotonic() - started:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(conclude(main))
