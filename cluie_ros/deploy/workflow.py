"""All that `python export/build_engine.py` does, in order. Nothing is stored until every check has passed."""

import contextlib
import functools
import logging
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.backends.reference import ReferenceBackend
from cluie_ros.base import atomic
from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import DIGEST_LENGTH
from cluie_ros.base.system import available_cores
from cluie_ros.base.timing import interleave
from cluie_ros.deploy.readiness import check_setup
from cluie_ros.deploy.verification import CHECKED_IMAGES, check_plugins, remedy, require_match
from cluie_ros.engine.builder import build_plan
from cluie_ros.engine.cache import Engine, Key, store_engine
from cluie_ros.engine.libraries import load_plugins, load_tensorrt, on_device
from cluie_ros.engine.runner import Runner
from cluie_ros.kernels.gpu.build import build_library, cache_folder, separate_launches
from cluie_ros.kernels.gpu.driver import find_gpu
from cluie_ros.water.dive import drawn_images
from cluie_ros.weights import Weights

log = logging.getLogger(__name__)


def _start(model: bytes, library: Path) -> tuple[bytes, contextlib.closing[Runner]]:
    with on_device():
        plan = build_plan(model)
    return plan, contextlib.closing(Runner(plan, library))


def _run_node(library: Path, name: str, inputs: Sequence[Array], like: Array, attributes: dict[str, int]) -> Array:
    from cluie_ros.export.plugin_nodes import single_node

    named = {f"input_{index}": array for index, array in enumerate(inputs)}
    with _start(single_node(name, named, like, attributes).SerializeToString(), library)[1] as runner:
        return runner.run(named)


def _check_engine(
    runner: Runner, judge: CpuBackend | ReferenceBackend, on_cpu: CpuBackend, size: int, precision: str
) -> str:
    images = drawn_images(size, size, CHECKED_IMAGES)
    match = require_match("the engine", images, runner.trace, judge, precision)
    for colour in ((0, 0, 0), (255, 255, 255), (2, 90, 140)):
        if not np.isfinite(runner.enhance(np.full((size, size, 3), colour, np.uint8))).all():
            raise CluieError(f"the engine gives NaN on a flat image of {colour}; {remedy(precision)}")
    runs = {"engine": runner.enhance, "cpu": on_cpu.run}
    times = interleave({name: functools.partial(run, images[0]) for name, run in runs.items()}, 30)
    ours, cpus = (1e3 * times[name].median for name in runs)
    speed = f"{ours:.2f} ms an image, {runner.launch_mode}, where the CPU takes {cpus:.2f}"
    return f"{precision.upper()} at {size}x{size}: {speed}; against {judge.name}, {match}"


@contextlib.contextmanager
def _killable() -> Iterator[None]:
    """Python runs no handler while TensorRT or the GPU hangs, so Ctrl-C must end the process outright."""
    before = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def build_engine(
    weights: Weights,
    size: int,
    precision: str,
    model: bytes | None = None,
    library: Path | None = None,
    store: bool = True,
) -> str:
    """Gives where it was stored, or else its figures. `model` and `library` are made here unless given."""
    gpu = find_gpu()
    for line in check_setup(gpu, compiles=library is None):
        log.info("%s", line)
    version = load_tensorrt().__version__
    from cluie_ros.export.levels import check_top_k
    from cluie_ros.export.network import export_network, is_traced
    from cluie_ros.export.plugin_nodes import with_orders

    check_top_k(weights.settings.levels, size, size)
    atomic.check_writable(cache_folder())
    # Only torch knows a network that has been changed.
    order = weights, size, available_cores()
    judge = ReferenceBackend(*order) if model and is_traced(model) else CpuBackend(*order, integers=False)
    log.info("weights %s, %s at %dx%d", weights.digest()[:DIGEST_LENGTH], precision.upper(), size, size)
    library = library or build_library([gpu.capability], plugins=True)
    load_plugins(library)
    with _killable():
        for line in check_plugins(functools.partial(_run_node, library), weights.settings, size, precision):
            log.info("%s", line)
        log.info("building the engine, which takes minutes on a Jetson")
        model = model or export_network(weights, size, size, precision).SerializeToString()
        plan, running = _start(with_orders(model), library)
        with running as runner:
            summary = _check_engine(runner, judge, CpuBackend(*order), size, precision)
    log.info("%s", summary)
    if store:
        engine = Engine(Key.here(weights, version, gpu, size, precision), plan, library, separate_launches())
        return f"stored as {store_engine(engine)}"
    return summary
