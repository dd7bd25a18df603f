"""The real node over DDS at 30 Hz, in turns with a bare relay."""

import contextlib
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from tqdm import trange

from cluie_ros.base.errors import CluieError
from cluie_ros.base.timing import Timing
from cluie_ros.loopback.environment import private_graph
from cluie_ros.loopback.harness import ENHANCER, RELAY, LoopbackHarness
from cluie_ros.loopback.probe import pixels_of
from cluie_ros.node.enhancer_node import DIAGNOSTICS_INTERVAL_S
from cluie_ros.tools.bench.camera import DrawnCamera
from cluie_ros.tools.bench.frames import SHAPES

TURN, WARM_UP = 5.0, 1.0  # seconds
STILL_SHARE = 0.5  # of a turn, on top of it
STARTS, START_TIMEOUT = 5, 120.0


@dataclass(frozen=True)
class Delivery:
    sent: int
    received: int
    latency: Timing
    latency_95: float  # the 95th percentile, in seconds
    slowest_percent: float  # the 99th percentile, in seconds
    latency_by_turn: list[float]
    megabytes_by_turn: list[float]
    cores: float  # processor seconds a second, with its worker's, while the view moves
    cores_still: float


@dataclass(frozen=True)
class NodeFigures:
    relay: Delivery
    node: Delivery
    frames_a_correction: float | None
    start_up: Timing  # from starting the process to the first enhanced frame at the subscriber
    backend: str
    frame: str
    corrections_a_second: float  # while the view moves


class _Lane:
    def __init__(self, harness: LoopbackHarness, camera: DrawnCamera) -> None:
        self.harness, self._camera = harness, camera
        self._latencies: list[list[float]] = []
        self._megabytes: list[float] = []
        self._cores: dict[bool, list[float]] = {True: [], False: []}  # by whether the view moved
        self._sent = 0
        self.moving_corrections = 0
        harness.wait_until_ready()
        self._play(WARM_UP)

    def _play(self, seconds: float, moving: bool = True) -> list[float]:
        for image in self._camera.play(seconds, time.monotonic(), moving):
            self.harness.send(image)
        self.harness.drain()
        latencies, self.harness.latencies = self.harness.latencies, []
        return latencies

    def take_turn(self, seconds: float, moving: bool) -> None:
        sent, corrections = self.harness.sent, self._corrections()
        used = self.harness.child.processor_seconds()
        if not (latencies := self._play(seconds, moving)):
            raise CluieError("no frame came back over DDS; check that /dev/shm has 200 MB free")
        self._cores[moving].append((self.harness.child.processor_seconds() - used) / seconds)
        if moving:
            self._latencies.append(latencies)
            self._megabytes.append(self.harness.child.megabytes())
            self._sent += self.harness.sent - sent
            self.moving_corrections += self._corrections() - corrections

    def _corrections(self) -> int:
        if self.harness.probe.camera_figures():  # the relay has none
            time.sleep(2 * DIAGNOSTICS_INTERVAL_S)
        return int(self.harness.probe.camera_figures().get("corrections", 0))

    def delivery(self) -> Delivery:
        every = [latency for turn in self._latencies for latency in turn]
        return Delivery(
            sent=self._sent,
            received=len(every),
            latency=Timing.of(every),
            latency_95=float(np.percentile(every, 95)),
            slowest_percent=float(np.percentile(every, 99)),
            latency_by_turn=[statistics.median(turn) for turn in self._latencies],
            megabytes_by_turn=self._megabytes,
            cores=statistics.fmean(self._cores[True]),
            cores_still=statistics.fmean(self._cores[False]),
        )


def _start_up(camera: DrawnCamera, parameters: Mapping[str, object]) -> float:
    """The camera is running already, and shows one image, so any other that comes back is enhanced."""
    still = camera.frames[0]
    with contextlib.closing(LoopbackHarness(ENHANCER, parameters)) as harness:
        for image in camera.play(START_TIMEOUT):
            still.header.stamp = image.header.stamp
            harness.send(still)
            harness.child.check()
            if harness.latest and (pixels_of(harness.latest)[::64, ::64] != pixels_of(still)[::64, ::64]).any():
                return time.monotonic() - harness.started_at
    raise CluieError(f"the node gave no enhanced frame in {START_TIMEOUT:g} s; run `cluie doctor`")


def measure_node(parameters: Mapping[str, object], seconds: float, frame: str = "1080p") -> NodeFigures:
    camera, turns = DrawnCamera(*SHAPES[frame]), max(1, round(seconds / TURN))
    with private_graph(), contextlib.ExitStack() as stack:
        start_up = Timing.of([_start_up(camera, parameters) for _ in range(min(STARTS, turns))])
        relay = _Lane(stack.enter_context(contextlib.closing(LoopbackHarness(RELAY))), camera)
        node = _Lane(stack.enter_context(contextlib.closing(LoopbackHarness(ENHANCER, parameters))), camera)
        for _ in trange(turns, desc="node", leave=False, disable=None):
            for moving, share in ((True, 1.0), (False, STILL_SHARE)):
                relay.take_turn(share * seconds / turns, moving)
                node.take_turn(share * seconds / turns, moving)
        corrections, delivery = node.moving_corrections, node.delivery()
        backend = node.harness.probe.diagnostics["enhancer: network"].message.partition(". Not")[0]
        renewal = delivery.received / corrections if corrections else None
        return NodeFigures(relay.delivery(), delivery, renewal, start_up, backend, frame, corrections / seconds)
