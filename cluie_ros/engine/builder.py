"""An ONNX file to a serialised engine."""

from typing import Any

from tqdm import tqdm

from cluie_ros.base.errors import CluieError
from cluie_ros.engine.libraries import load_tensorrt, logger


def _progress_monitor(trt: Any) -> Any:
    class Bars(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.bars: dict[str, Any] = {}

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self.bars[phase_name] = tqdm(desc=phase_name, total=num_steps, leave=False, disable=None)

        def phase_finish(self, phase_name: str) -> None:
            if phase_name in self.bars:
                self.bars.pop(phase_name).close()

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in self.bars:
                self.bars[phase_name].update()
            return True

    return Bars()


def build_plan(model: bytes) -> bytes:
    """The precision is the file's own: TensorRT 11 has no flag for it, so the network is strongly typed."""
    trt = load_tensorrt()
    builder = trt.Builder(logger())
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger())
    if not parser.parse(model):
        errors = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise CluieError(f"TensorRT can't parse the ONNX file: {errors}; export it again")
    config = builder.create_builder_config()
    if hasattr(trt.BuilderFlag, "TF32"):
        config.clear_flag(trt.BuilderFlag.TF32)  # FP32 should mean FP32
    config.progress_monitor = monitor = _progress_monitor(trt)  # the name keeps it alive
    plan = builder.build_serialized_network(network, config)
    del monitor
    if plan is None:
        raise CluieError(
            "TensorRT can't build the engine, and its log above says why; free some memory, or try --precision fp32"
        )
    return bytes(memoryview(plan))
