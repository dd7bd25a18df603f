"""The network alone: each back end beside its peers and the FP32 floor, and where the cpu back end's time goes."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import psutil
from tqdm import tqdm

from cluie_ros.backends import BACKENDS
from cluie_ros.backends.base import Backend
from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.base.allocator import release_freed_memory
from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import UnavailableError
from cluie_ros.base.system import available_cores
from cluie_ros.base.timing import Timing, interleave
from cluie_ros.kernels.native.library import has_integer_products
from cluie_ros.kernels.native.network import PARTS, Network
from cluie_ros.tools.bench.floor import PEAK_FLOP, flop_a_pixel, peaks
from cluie_ros.tools.bench.peers import MATRIX_FLOP, PEERS, Job, matrix_products
from cluie_ros.water.dive import drawn_images
from cluie_ros.weights import Weights, load_weights

ONE_THREAD, FLOOR = "cpu, one thread", "FP32 floor"
INTEGERS, OPEN, OPEN_INTEGERS, OPEN_FLOOR = "cpu, int16", "open", "open, int16", "open's floor"
VARIANTS = {  # of the cpu back end: other weights, other threads, and whether its products take integers
    "cpu": (None, 0, False),
    ONE_THREAD: (None, 1, False),
    INTEGERS: (None, 0, True),
    OPEN: ("open", 0, False),
    "open, one thread": ("open", 1, False),
    OPEN_INTEGERS: ("open", 0, True),
}
PAUSE = 0.15  # seconds; OpenBLAS and OpenMP spin for a tenth of one
PROFILED_RUNS = 5


@dataclass(frozen=True)
class NetworkFigures:
    """Each by the side of the image."""

    times: dict[int, dict[str, Timing]]
    shares: dict[int, dict[str, float]]  # of the cpu back end's core time, by part
    megabytes: dict[int, float]  # the cpu back end's working memory
    gflops: dict[str, float]  # the peak, by instruction set; and a large matrix product, by library
    absent: dict[str, str]  # contender: why


def _anatomy(weights: Weights, image: Pixels, threads: int) -> tuple[dict[str, float], float]:
    with contextlib.closing(Network(weights, threads)) as network:
        release_freed_memory()
        before = psutil.Process().memory_info().rss
        network.run(image)
        grown = psutil.Process().memory_info().rss - before
        seconds = np.zeros((PROFILED_RUNS, len(PARTS)))
        for run in seconds:
            network.run(image, run)
    typical = np.median(seconds, axis=0)
    return dict(zip(PARTS, (typical / typical.sum()).tolist(), strict=True)), grown / 1e6


def _contender(name: str, weights: Weights, image: Pixels, threads: int, stack: contextlib.ExitStack) -> Job:
    if name in PEERS:
        return PEERS[name](weights, image, threads)
    if name in VARIANTS:
        other, fewer, integers = VARIANTS[name]
        backend: Backend = CpuBackend(load_weights(other) if other else weights, len(image), fewer or threads, integers)
    else:
        backend = BACKENDS[name](weights, len(image), threads)
    return functools.partial(stack.enter_context(contextlib.closing(backend)).run, image)


def measure_network(weights: Weights, sizes: Sequence[int], names: Sequence[str], rounds: int) -> NetworkFigures:
    """`names` are back ends and peers. All sizes are interleaved too, since they are compared with each other."""
    threads, absent = available_cores(), {}
    images = {size: drawn_images(size, size)[0] for size in sizes}
    anatomy = {size: _anatomy(weights, image, threads) for size, image in images.items()}
    chains, products = peaks(threads), matrix_products(threads)
    jobs = {(0, name): job for name, job in (chains | products).items()}
    with contextlib.ExitStack() as stack:
        ours = [name for name, (_, _, integers) in VARIANTS.items() if has_integer_products() or not integers]
        if weights.digest() == load_weights("open").digest():
            ours = [name for name in ours if not VARIANTS[name][0]]
        contenders = dict.fromkeys([*ours, *names])
        for name, size in tqdm([(n, s) for n in contenders for s in sizes], "loading", leave=False, disable=None):
            try:
                job = _contender(name, weights, images[size], threads, stack)
                job()
                jobs[size, name] = job
            except UnavailableError as error:
                absent[name] = str(error)
            except Exception as error:  # a peer's fault is no reason to lose the other figures
                if name not in PEERS:
                    raise
                absent[name] = f"it failed at {size}: {str(error).strip().partition(chr(10))[0]}"
        with tqdm(total=(rounds + 1) * len(jobs), desc="network", leave=False, disable=None) as bar:
            timings = interleave(jobs, rounds, pause=PAUSE, progress=bar.update)
    quickest = min((timings[0, name] for name in chains), key=lambda timing: timing.median)
    floors = {FLOOR: flop_a_pixel(weights.settings), OPEN_FLOOR: flop_a_pixel(load_weights("open").settings)}
    times = {
        size: {name: quickest.scaled(flop * size**2 / PEAK_FLOP) for name, flop in floors.items()}
        | {name: timing for (side, name), timing in timings.items() if side == size}
        for size in sizes
    }
    work = dict.fromkeys(chains, PEAK_FLOP) | dict.fromkeys(products, MATRIX_FLOP)
    gflops = {name: flop / timings[0, name].median / 1e9 for name, flop in work.items()}
    shares, megabytes = {s: anatomy[s][0] for s in sizes}, {s: anatomy[s][1] for s in sizes}
    return NetworkFigures(times, shares, megabytes, gflops, absent)
