"""Whether an engine can be built here. The build starts with these checks, and `cluie doctor` runs the same."""

import importlib.metadata
import re
from collections.abc import Iterator

from cluie_ros.base.errors import UnavailableError, require_module
from cluie_ros.engine.libraries import load_pycuda, load_tensorrt, logger, on_device
from cluie_ros.kernels.gpu.build import nvcc_version, tensorrt_headers
from cluie_ros.kernels.gpu.driver import Gpu

OLDEST_DRIVERS = {12: 525, 13: 580}  # for each CUDA


def _tensorrts_cuda() -> int | None:
    """pip's packages say it in their names. JetPack's suits the device."""
    names = (each.metadata["Name"] or "" for each in importlib.metadata.distributions())
    found = (re.fullmatch(r"tensorrt[-_]cu(\d+)[-_]libs", name.lower()) for name in names)
    return max((int(each[1]) for each in found if each), default=None)


def _expect_driver_for(gpu: Gpu, needs: dict[str, int | None]) -> None:
    """CUDA runs on any driver of its own major version, or a later one."""
    if not gpu.cuda or not (too_new := {what: cuda for what, cuda in needs.items() if cuda and cuda > gpu.cuda[0]}):
        return
    newest, (major, minor) = max(too_new.values()), gpu.cuda
    remedy = f"install driver {OLDEST_DRIVERS[newest]} or later" if newest in OLDEST_DRIVERS else "upgrade the driver"
    if major in OLDEST_DRIVERS:
        remedy += (
            f"; or keep this one, with `apt install cuda-toolkit-{major}-{minor}`, "
            f"CUDA_HOME=/usr/local/cuda-{major}.{minor}, and pip's tensorrt-cu{major} as its only tensorrt package"
        )
    raise UnavailableError(
        f"the driver runs CUDA {major}.{minor} at most, and CUDA {newest} is needed by "
        f"{' and '.join(too_new)}: {remedy}"
    )


def _expect_a_builder() -> None:
    """Where CUDA can't start, TensorRT only logs why, and its binding raises a TypeError."""
    try:
        with on_device():
            load_tensorrt().Builder(logger())
    except (TypeError, RuntimeError, load_pycuda().Error) as error:
        raise UnavailableError(
            f"TensorRT can't start on this GPU ({error}); CUDA error 35 in its log means too old a driver"
        ) from error


def check_setup(gpu: Gpu, compiles: bool = True) -> Iterator[str]:
    """A line for each check that passes; the first that fails raises. It takes seconds, and nothing is compiled."""
    yield f"{gpu}, whose driver runs CUDA {gpu.cuda[0]}.{gpu.cuda[1]}" if gpu.cuda else str(gpu)
    toolkit = nvcc_version() if compiles else None
    needs = {"the toolkit": int(toolkit.partition(".")[0]) if toolkit else None, "TensorRT": _tensorrts_cuda()}
    _expect_driver_for(gpu, needs)
    version = load_tensorrt().__version__
    yield f"TensorRT {version}"
    if toolkit:
        folder, (major, minor) = tensorrt_headers()
        if major != int(version.partition(".")[0]):
            raise UnavailableError(
                f"the headers in {folder} are TensorRT {major}.{minor}'s, and Python has {version}; "
                f"run `pip install 'tensorrt=={major}.{minor}.*'`, or set TENSORRT_INCLUDE to that version's headers"
            )
        yield f"nvcc {toolkit}, with the headers of TensorRT {major}.{minor}"
    require_module("onnx", "install the requirements as docs/jetson.md says")
    load_pycuda()
    _expect_a_builder()
    yield "pycuda and TensorRT's builder start, so the plugins and an engine can be built"
