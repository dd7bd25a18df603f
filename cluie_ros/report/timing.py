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

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.io.messages import VideoPacket
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.stream.camera_thread import PACKET_QUEUE
from cluie_ros.stream.parameters import RULES, Parameters
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.result import FrameResult, Sink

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


class _Stopwatch(Sink):
    """Stands where the node's publishers would."""

    def __init__(self) -> None:
        self.ages: list[float] = []
        self.latencies: list[float] = []
        self._canvas: Pixels | None = None

    def publish(self, result: FrameResult) -> None:
        if self._canvas is None or self._canvas.shape[:2] != result.frame.shape:
            self._canvas = np.empty((*result.frame.shape, 3), np.uint8)
        result.draw(self._canvas)
        self.ages.append(result.correction_age)
        self.latencies.append(time.monotonic() - result.meta.arrived_at)


def time_together(cameras: Mapping[str, Messages], parameters: Parameters) -> dict[str, dict[str, Any]]:
    """Through the node's own threads and worker, from a message's arrival to its enhanced frame."""

    def tagged(topic: str) -> Iterator[tuple[float, tuple[str, Any]]]:
        return ((moment, (topic, message)) for moment, message in _whole(cameras[topic]))

    with contextlib.closing(Pipeline(parameters)) as pipeline:
        watches = {topic: _Stopwatch() for topic in cameras}
        pipelines = {topic: pipeline.add_camera(topic, [watch]) for topic, watch in watches.items()}
        lags: dict[str, list[float]] = {topic: [] for topic in cameras}
        pipeline.load()
        if fault := pipeline.await_network(threading.Event()):
            raise CluieError(f"the paced pass can't start: {fault}")
        for lag, (topic, message) in paced(heapq.merge(*map(tagged, cameras), key=lambda each: each[0])):
            lags[topic].append(lag)
            pipelines[topic].put(message)
        time.sleep(DRAIN)
        summaries = {}
        for topic, watch in watches.items():
            dropped = pipelines[topic].status().input.dropped
            summaries[topic] = _summary("in process", lags[topic], watch.latencies, dropped, watch.ages)
            summaries[topic]["cameras_timed"] = len(watches)
        return summaries


def time_over_dds(messages: Messages, parameters: Parameters) -> dict[str, Any]:
    """Through the real node, from the publisher to a subscriber."""
    from cluie_ros.loopback.environment import private_graph
    from cluie_ros.loopback.harness import ENHANCER, LoopbackHarness
    from cluie_ros.loopback.probe import to_ros

    whole = _whole(messages)
    if not (first := next(whole, None)):
        return _summary("over DDS", [], [], 0, [])
    changed = {name: value for name in RULES if (value := getattr(parameters, name)) != getattr(Parameters, name)}
    if parameters.contrast_is_given:
        changed["contrast"] = parameters.contrast
    depth = PACKET_QUEUE if isinstance(first[1], VideoPacket) else 1
    kind = type(to_ros(first[1]))
    with private_graph(), contextlib.closing(LoopbackHarness(ENHANCER, changed, kind, depth)) as harness:
        harness.wait_until_ready()
        lags, ages = [], []
        for lag, message in paced((moment, to_ros(each)) for moment, each in itertools.chain([first], whole)):
            lags.append(lag)
            harness.send(message)
            ages.append(float(harness.probe.camera_figures().get("correction age (s)", "inf")))
        harness.drain()
        return _summary("over DDS", lags, harness.latencies, harness.sent - len(harness.latencies), ages)
