"""A TensorRT engine with our plugins, as `python export/build_engine.py` stores it."""

import os

from cluie_ros.backends.base import Backend
from cluie_ros.base.arrays import Floats, Pixels
from cluie_ros.base.errors import UnavailableError
from cluie_ros.kernels.gpu.build import SEPARATE_LAUNCHES
from cluie_ros.kernels.gpu.driver import find_gpu
from cluie_ros.weights import Weights
from cluie_ros.weights.settings import refuse_variants


class TensorRtBackend(Backend):
    name = "tensorrt"
    default_size = 256
    on_gpu = True

    def __init__(self, weights: Weights, size: int | None, threads: int) -> None:
        refuse_variants(weights.settings, "the tensorrt back end")
        gpu = find_gpu()
        if size is None:
            raise UnavailableError("an engine has one size; give a size such as 256 in place of native")
        from cluie_ros.engine.cache import find_engine
        from cluie_ros.engine.libraries import load_tensorrt
        from cluie_ros.engine.runner import Runner

        version = load_tensorrt().__version__
        engine = find_engine(weights, version, gpu, size)
        if engine.separate_launches:
            os.environ[SEPARATE_LAUNCHES] = "1"
        self._runner = Runner(engine.plan, engine.library)
        self.detail = f"{engine.key.precision.upper()}, TensorRT {version} on {gpu}, {self._runner.launch_mode}"

    def _run(self, rgb: Pixels) -> Floats:
        return self._runner.enhance(rgb)

    def close(self) -> None:
        self._runner.close()
