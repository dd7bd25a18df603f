"""A 30 Hz camera for the benchmarks. Its frames are drawn beforehand, so that playing them costs next to nothing."""

import itertools
from collections.abc import Iterator
from typing import Any

from cluie_ros.base.frame import Frame
from cluie_ros.io.messages import DecodedImage, Header
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.loopback.probe import to_ros
from cluie_ros.water.dive import Dive

RATE = 30
DRAWN = 16  # frames, played forth and back


class DrawnCamera:
    def __init__(self, width: int, height: int) -> None:
        dive = Dive(width, height)
        self.frames = [to_ros(DecodedImage(Header(0), Frame(dive.frame(number / RATE)))) for number in range(DRAWN)]

    def play(self, seconds: float, start: float = 0.0, moving: bool = True) -> Iterator[Any]:
        """Each frame when it is due, stamped from `start`."""
        loop = itertools.cycle(self.frames + self.frames[-2:0:-1] if moving else self.frames[:1])
        times = (start + number / RATE for number in range(round(seconds * RATE)))
        for _, (time, image) in paced((time, (time, next(loop))) for time in times):
            image.header.stamp.sec, image.header.stamp.nanosec = divmod(round(time * 1e9), 10**9)
            yield image
