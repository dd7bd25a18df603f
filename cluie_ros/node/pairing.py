"""With `stereo`, both cameras' frames of one stamp are published, or neither."""

import threading
from collections import deque
from itertools import pairwise

from cluie_ros.base.by_stamp import ByStamp
from cluie_ros.stream.result import FrameResult, Sink

WAITING_FRAMES = 8  # of each camera, by which the other's may come late


class StereoPair:
    """A frame waits for its twin, and the camera that comes second publishes both."""

    def __init__(self) -> None:
        self._sinks: list[Sink] = []
        self._waiting = [ByStamp[FrameResult](WAITING_FRAMES) for _ in range(2)]
        self._stamps = [deque[float](maxlen=WAITING_FRAMES) for _ in range(2)]
        self._lock = threading.Lock()
        self.unpaired = [0, 0]  # each camera's frames in a row that met no twin

    def side(self, sink: Sink) -> Sink:
        """To be called for the first camera, and then the second."""
        self._sinks.append(sink)
        return _Side(self, len(self._sinks) - 1)

    def listening(self) -> bool:
        return any(sink.listening() for sink in self._sinks)

    def _tolerance(self, side: int, stamp: float) -> float:
        """Half an interval, so that cameras which run free pair with their nearest frames."""
        stamps = self._stamps[side]
        stamps.append(stamp)
        return min((abs(later - earlier) for earlier, later in pairwise(stamps)), default=0.0) / 2

    def offer(self, side: int, result: FrameResult) -> None:
        with self._lock:
            twin = self._waiting[1 - side].at(result.meta.stamp, self._tolerance(side, result.meta.stamp))
            if twin is None:
                self._waiting[side].add(result.meta.stamp, result)
                self.unpaired[side] += 1
                return
            self._waiting[1 - side].forget_up_to(twin.meta.stamp)
            self._waiting[side] = ByStamp(WAITING_FRAMES)
            self.unpaired = [0, 0]
            for sink, own in zip(self._sinks, (twin, result) if side else (result, twin), strict=True):
                if sink.wanted():
                    sink.publish(own)


class _Side(Sink):
    def __init__(self, pair: StereoPair, number: int) -> None:
        self._pair = pair
        self._number = number

    def wanted(self) -> bool:
        return self._pair.listening()

    def publish(self, result: FrameResult) -> None:
        self._pair.offer(self._number, result)
