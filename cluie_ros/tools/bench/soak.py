"""The node for a long time, with a fault every few seconds: do latency and memory stay flat?"""

import contextlib
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import psutil
from sensor_msgs.msg import Image
from tqdm import trange

from cluie_ros.loopback.environment import private_graph
from cluie_ros.loopback.harness import ENHANCER, LoopbackHarness
from cluie_ros.tools.bench.camera import DrawnCamera

FAULTS = ("worker killed", "worker hung", "malformed frame", "another size", "jump back in time")
LAP = 60.0  # seconds, in which every fault comes once


@dataclass(frozen=True)
class Lap:
    sent: int  # good frames
    received: int
    latency: float | None  # median, in seconds
    slowest_percent: float | None
    megabytes: float
    corrections: int  # since the start
    worker_failures: int  # since the start


def _signal_worker(harness: LoopbackHarness, number: signal.Signals) -> None:
    for worker in harness.child.family()[1:]:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.send_signal(number)


def _lap(harness: LoopbackHarness, cameras: tuple[DrawnCamera, DrawnCamera], seconds: float) -> Lap:
    harness.latencies, sent = [], 0
    for fault in FAULTS:
        if fault in ("worker killed", "worker hung"):
            _signal_worker(harness, signal.SIGKILL if fault == "worker killed" else signal.SIGSTOP)
        elif fault == "malformed frame":
            time.sleep(0.1)  # in a slot of its own, or it would push a good frame out of the queue
            harness.send(Image(height=1080, width=1920, step=7, encoding="bgr8"))
            time.sleep(0.1)
        start = 1.0 if fault == "jump back in time" else time.monotonic()
        for image in cameras[fault == "another size"].play(seconds / len(FAULTS), start):
            harness.send(image)
            sent += 1
        harness.drain()
    median, slowest = np.percentile(harness.latencies, [50, 99]).tolist() if harness.latencies else (None, None)
    network = {pair.key: pair.value for pair in harness.probe.diagnostics["enhancer: network"].values}
    counts = int(harness.probe.camera_figures()["corrections"]), int(network["worker failures"])
    return Lap(sent, len(harness.latencies), median, slowest, harness.child.megabytes(), *counts)


def soak(parameters: Mapping[str, object], minutes: float) -> list[Lap]:
    cameras, laps = (DrawnCamera(1920, 1080), DrawnCamera(1280, 720)), max(1, round(60 * minutes / LAP))
    with private_graph(), contextlib.closing(LoopbackHarness(ENHANCER, parameters)) as harness:
        harness.wait_until_ready()
        return [_lap(harness, cameras, 60 * minutes / laps) for _ in trange(laps, desc="soak", disable=None)]
