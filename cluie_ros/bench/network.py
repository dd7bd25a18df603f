"""The network alone: each back end beside its peers and the FP32 floor, and where the cpu back end's time goes."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import psutil
from tqdm import tqdm

from cluie_ros.allocator import release_freed_memory
from cluie_ros.arrays import Picture
from cluie_ros.backends import BACKENDS
from cluie_ros.bench.peers import FLOP_A_PIXEL, MATRIX_FLOP, PEERS, Job, matrix_products
from cluie_ros.errors import UnavailableError
from cluie_ros.native.library import available_cores
from cluie_ros.native.network import PARTS, Network
from cluie_ros.timing import Timing, interleave
from cluie_ros.water.dive import drawn_pictures
from cluie_ros.weights import Weights

ONE_THREAD, FLOOR = "cpu, one thread", "FP32 floor"
PAUSE = 0.15  # seconds; OpenBLAS and OpenMP spin for a tenth of one
PROFILED_RUNS = 5


@dataclass(frozen=True)
class NetworkFigures:
    """Each by the side of the picture."""

    times: dict[int, dict[str, Timing]]
    shares: dict[int, dict[str, float]]  # of the cpu back end's core time, by part
    megabytes: dict[int, float]  # the cpu back end's working memory
    gflops: dict[str, float]  # of a large matrix product, by library
    absent: dict[str, str]  # contender: why


def _anatomy(weights: Weights, picture: Picture, threads: int) -> tuple[dict[str, float], float]:
    with contextlib.closing(Network(weights, threads)) as network:
        release_freed_memory()
        before = psutil.Process().memory_info().rss
        network.run(picture)
        grown = psutil.Process().memory_info().rss - before
        seconds = np.zeros((PROFILED_RUNS, len(PARTS)))
        for run in seconds:
            network.run(picture, run)
    typical = np.median(seconds, axis=0)
    return dict(zip(PARTS, (typical / typical.sum()).tolist(), strict=True)), grown / 1e6


def _contender(name: str, weights: Weights, picture: Picture, threads: int, stack: contextlib.ExitStack) -> Job:
    if name in PEERS:
        return PEERS[name](weights, picture, threads)
    kind, threads = (BACKENDS["cpu"], 1) if name == ONE_THREAD else (BACKENDS[name], threads)
    backend = stack.enter_context(contextlib.closing(kind(weights, len(picture), threads)))
    return functools.partial(backend.run, picture)


def measure_network(weights: Weights, sizes: Sequence[int], names: Sequence[str], rounds: int) -> NetworkFigures:
    """`names` are back ends and peers. All sizes are interleaved too, since they are compared with each other."""
    threads, absent = available_cores(), {}
    pictures = {size: drawn_pictures(size, size)[0] for size in sizes}
    anatomy = {size: _anatomy(weights, picture, threads) for size, picture in pictures.items()}
    products = matrix_products(threads)
    jobs = {(0, library): job for library, job in products.items()}
    with contextlib.ExitStack() as stack:
        contenders = dict.fromkeys(["cpu", *[ONE_THREAD] * (threads > 1), *names])
        for name, size in tqdm([(n, s) for n in contenders for s in sizes], "loading", leave=False, disable=None):
            try:
                job = _contender(name, weights, pictures[size], threads, stack)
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
    quickest = min((timings[0, library] for library in products), key=lambda timing: timing.median)
    times = {
        size: {FLOOR: quickest.scaled(FLOP_A_PIXEL * size**2 / MATRIX_FLOP)}
        | {name: timing for (side, name), timing in timings.items() if side == size}
        for size in sizes
    }
    gflops = {library: MATRIX_FLOP / timings[0, library].median / 1e9 for library in products}
    shares, megabytes = {s: anatomy[s][0] for s in sizes}, {s: anatomy[s][1] for s in sizes}
    return NetworkFigures(times, shares, megabytes, gflops, absent)
