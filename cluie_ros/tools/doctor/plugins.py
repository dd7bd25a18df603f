"""What building and loading the TensorRT plugins takes."""

from collections.abc import Iterator

from cluie_ros.base.errors import UnavailableError
from cluie_ros.deploy.readiness import check_setup
from cluie_ros.kernels.gpu.driver import find_gpu
from cluie_ros.tools.doctor.finding import Finding, Setup


def check(setup: Setup) -> Iterator[Finding]:
    try:
        gpu = find_gpu()
    except UnavailableError as error:
        yield Finding("FAILED" if setup.backend in ("tensorrt", "cuda") else "note", str(error))
        return
    try:
        yield from (Finding("ok", line) for line in check_setup(gpu))
    except UnavailableError as error:
        yield Finding("warning", str(error))
