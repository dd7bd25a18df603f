"""What building and loading the TensorRT plugins takes."""

from collections.abc import Iterator

from cluie_ros.base.errors import UnavailableError
from cluie_ros.engine.libraries import load_pycuda, load_tensorrt
from cluie_ros.kernels.gpu.build import cuda_tool, tensorrt_headers
from cluie_ros.kernels.gpu.driver import find_gpu
from cluie_ros.tools.doctor.finding import Finding, Setup


def check(setup: Setup) -> Iterator[Finding]:
    try:
        yield Finding("ok", str(find_gpu()))
    except UnavailableError as error:
        yield Finding("FAILED" if setup.backend in ("tensorrt", "cuda") else "note", str(error))
        return
    try:
        version = load_tensorrt().__version__
        load_pycuda()
        yield Finding("ok", f"TensorRT {version}, with pycuda")
        yield Finding("ok", f"they can be built, by {cuda_tool('nvcc')} with the headers in {tensorrt_headers()[0]}")
    except UnavailableError as error:
        yield Finding("warning", str(error))
