"""The stored engine, and the plugin library that was stored with it."""

from collections.abc import Iterator

from cluie_ros.backends.tensorrt import TensorRtBackend
from cluie_ros.base.errors import UnavailableError
from cluie_ros.engine.cache import find_engine
from cluie_ros.engine.libraries import load_plugins, load_tensorrt
from cluie_ros.kernels.gpu.driver import find_gpu
from cluie_ros.tools.doctor.finding import Finding, Setup
from cluie_ros.weights import load_weights


def check(setup: Setup) -> Iterator[Finding]:
    try:
        gpu, version = find_gpu(), load_tensorrt().__version__
    except UnavailableError:
        yield Finding("note", "not looked for, with no GPU or no TensorRT")
        return
    try:
        engine = find_engine(load_weights(setup.weights), version, gpu, setup.size or TensorRtBackend.default_size)
        load_plugins(engine.library)
        yield Finding("ok", f"{engine.key.precision.upper()} at size {engine.key.size}, and its plugins load")
    except UnavailableError as error:
        yield Finding("FAILED" if setup.backend == "tensorrt" else "warning", str(error))
