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
from cluie_ros.node.enhancer_node import DIAGNOSTICS_PERIOD
from cluie_ros.tools.bench.camera import DrawnCamera
from cluie_ros.tools.bench.frames import SHAPES
from cluie_ros.tools.loopback.circuit import ENHANCER, RELAY, Circuit
from cluie_ros.tools.loopback.environment import private_graph
from cluie_ros.tools.loopback.probe import pixels_of

TURN, WARM_UP = 5.0, 1.0  # seconds
STARTS, START_TIMEOUT = 5, 120.0


@dataclass(frozen=True)
class Delivery:
    sent: int
    received: int
    latency: Timing
    slowest_percent: float  # the 99th percentile, in seconds
    latency_by_turn: list[float]
    megabytes_by_turn: list[float]


@dataclass(frozen=True)
class NodeFigures:
    relay: Delivery
    node: Delivery
    frames_a_correction: float | None
    start_up: Timing  # from starting the process to the first enhanced frame at the subscriber
    backend: str
    frame: str = "1080p"
    corrections_a_second: float = 0.0


class _Lane:
    def __init__(self, circuit: Circuit, camera: DrawnCamera) -> None:
        self.circuit, self._camera = circuit, camera
        self._latencies: list[list[float]] = []
        self._megabytes: list[float] = []
        circuit.wait_until_ready()
        self._play(WARM_UP)
        self._sent_before, self.corrections_before = circuit.sent, self.corrections()

    def _play(self, seconds: float) -> list[float]:
        for image in self._camera.play(seconds, time.monotonic()):
            self.circuit.send(image)
        self.circuit.drain()
        latencies, self.circuit.latencies = self.circuit.latencies, []
        return latencies

    def take_turn(self, seconds: float) -> None:
        if not (latencies := self._play(seconds)):
            raise CluieError("no frame came back over DDS; check that /dev/shm has 200 MB free")
        self._latencies.append(latencies)
        self._megabytes.append(self.circuit.child.megabytes())

    def corrections(self) -> int:
        time.sleep(2 * DIAGNOSTICS_PERIOD)
        return int(self.circuit.probe.camera_figures().get("corrections", 0))

    def delivery(self) -> Delivery:
        every = [latency for turn in self._latencies for latency in turn]
        by_turn, sent = [statistics.median(turn) for turn in self._latencies], self.circuit.sent - self._sent_before
        return Delivery(sent, len(every), Timing.of(every), float(np.percentile(every, 99)), by_turn, self._megabytes)


def _start_up(camera: DrawnCamera, parameters: Mapping[str, object]) -> float:
    """The camera is running already, and shows one picture, so any other that comes back is enhanced."""
    still = camera.frames[0]
    with contextlib.closing(Circuit(ENHANCER, parameters)) as circuit:
        for image in camera.play(START_TIMEOUT):
            still.header.stamp = image.header.stamp
            circuit.send(still)
            circuit.child.check()
            if circuit.latest and (pixels_of(circuit.latest)[::64, ::64] != pixels_of(still)[::64, ::64]).any():
                return time.monotonic() - circuit.started_at
    raise CluieError(f"the node gave no enhanced frame in {START_TIMEOUT:g} s; run `cluie doctor`")


def measure_node(parameters: Mapping[str, object], seconds: float, frame: str = "1080p") -> NodeFigures:
    camera, turns = DrawnCamera(*SHAPES[frame]), max(1, round(seconds / TURN))
    with private_graph(), contextlib.ExitStack() as stack:
        start_up = Timing.of([_start_up(camera, parameters) for _ in range(min(STARTS, turns))])
        relay = _Lane(stack.enter_context(contextlib.closing(Circuit(RELAY))), camera)
        node = _Lane(stack.enter_context(contextlib.closing(Circuit(ENHANCER, parameters))), camera)
        for _ in trange(turns, desc="node", leave=False, disable=None):
            relay.take_turn(seconds / turns)
            node.take_turn(seconds / turns)
        corrections, delivery = node.corrections() - node.corrections_before, node.delivery()
        backend = node.circuit.probe.diagnostics["enhancer: network"].message.partition(". Not")[0]
        renewal = delivery.received / corrections if corrections else None
        return NodeFigures(relay.delivery(), delivery, renewal, start_up, backend, frame, corrections / seconds)
