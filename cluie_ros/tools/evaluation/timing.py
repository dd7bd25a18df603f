"""The paced pass: does it keep up at the recording's own rate, on this machine?"""

import contextlib
import heapq
import itertools
import math
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cluie_ros.base.arrays import Picture
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.grid import Correction, apply
from cluie_ros.io.messages import Header, is_packet
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.stream.parameters import RULES, Parameters
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.pump import PACKET_QUEUE

DRAIN = 0.5  # seconds for the last frame to come through

Messages = Iterable[tuple[float, Any]]


def percentiles(seconds: Sequence[float]) -> dict[str, float] | None:
    """In milliseconds."""
    if not seconds:
        return None
    return dict(
        zip(("p50", "p90", "p99", "max"), (1000 * np.percentile(seconds, [50, 90, 99, 100])).tolist(), strict=True)
    )


def _whole(messages: Messages) -> Iterator[tuple[float, Any]]:
    return ((time, message) for time, message in messages if not isinstance(message, FrameError))


def _summary(where: str, lags: list[float], latencies: list[float], dropped: int, ages: list[float]) -> dict[str, Any]:
    return {
        "measured": where,
        "frames_sent": len(lags),
        "frames_out": len(latencies),
        "frames_dropped": dropped,
        "frames_read_late": sum(lag > 0.005 for lag in lags),
        "latency_ms": percentiles(latencies),
        "correction_age_ms": percentiles([age for age in ages if math.isfinite(age)]),
    }


class _Stopwatch:
    """Stands where the node's publishers would."""

    def __init__(self, pipeline: Pipeline, topic: str) -> None:
        self.ages, self.latencies, self.lags = list[float](), list[float](), list[float]()
        self.pump = pipeline.add_camera(topic, self)
        self.pump.on_published = self.latencies.append
        self._canvas: Picture | None = None

    def heard(self) -> bool:
        return True

    wanted = heard

    def publish(self, frame: AnyFrame, header: Header, correction: Correction, parameters: Parameters) -> None:
        frame = frame.packed()
        reusable = self._canvas is not None and self._canvas.shape == frame.pixels.shape
        self._canvas = apply(frame, correction, self._canvas if reusable else None)
        self.ages.append(self.pump.live.stream.age(time.monotonic()))


def time_in_process(messages: Messages, topic: str, parameters: Parameters) -> dict[str, Any]:
    """Through the node's own thread and worker, from a message's arrival to its enhanced frame."""
    return time_together({topic: messages}, parameters)[topic]


def time_together(cameras: Mapping[str, Messages], parameters: Parameters) -> dict[str, dict[str, Any]]:
    """The same for several cameras at once, which share the worker and the cores."""

    def tagged(watch: _Stopwatch, messages: Messages) -> Iterator[tuple[float, tuple[_Stopwatch, Any]]]:
        return ((moment, (watch, message)) for moment, message in _whole(messages))

    with contextlib.closing(Pipeline(parameters)) as pipeline:
        watches = {topic: _Stopwatch(pipeline, topic) for topic in cameras}
        pipeline.load()
        if fault := pipeline.await_network(threading.Event()):
            raise CluieError(f"the paced pass can't start: {fault}")
        feeds = map(tagged, watches.values(), cameras.values())
        for lag, (watch, message) in paced(heapq.merge(*feeds, key=lambda each: each[0])):
            watch.lags.append(lag)
            watch.pump.put(message)
        time.sleep(DRAIN)
        return {
            topic: _summary("in process", each.lags, each.latencies, each.pump.traffic.dropped.total, each.ages)
            | {"cameras_timed": len(watches)}
            for topic, each in watches.items()
        }


def time_over_dds(messages: Messages, parameters: Parameters) -> dict[str, Any]:
    """Through the real node, from the publisher to a subscriber."""
    from cluie_ros.tools.loopback.circuit import ENHANCER, Circuit
    from cluie_ros.tools.loopback.environment import private_graph
    from cluie_ros.tools.loopback.probe import to_ros

    converted = ((time, to_ros(message)) for time, message in _whole(messages))
    if not (first := next(converted, None)):
        return _summary("over DDS", [], [], 0, [])
    changed = {name: value for name in RULES if (value := getattr(parameters, name)) != getattr(Parameters, name)}
    depth = PACKET_QUEUE if is_packet(first[1]) else 1
    with private_graph(), contextlib.closing(Circuit(ENHANCER, changed, type(first[1]), depth)) as circuit:
        circuit.wait_until_ready()
        lags, ages = [], []
        for lag, message in paced(itertools.chain([first], converted)):
            lags.append(lag)
            circuit.send(message)
            ages.append(float(circuit.probe.camera_figures().get("correction age (s)", "inf")))
        circuit.drain()
        return _summary("over DDS", lags, circuit.latencies, circuit.sent - len(circuit.latencies), ages)
