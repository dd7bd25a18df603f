"""What the demo's camera sees, and the same dive through the pipeline where there is no ROS."""

import contextlib
import math
import queue
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import Frame
from cluie_ros.io.image_files.views import fit_width, side_by_side
from cluie_ros.io.messages import DecodedImage, Header
from cluie_ros.io.recordings.base import Window
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.io.recordings.pacing import paced
from cluie_ros.io.video_files.videos import writing_video
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.result import FrameResult, Sink
from cluie_ros.water.dive import Dive

RATE = 30
HALF_WIDTH = 960  # of the video, at most
BACKLOG_LIMIT = 300  # frames that wait to be written


def messages(seconds: float, video: Path | None) -> Iterator[tuple[float, Any]]:
    if video:
        yield from VideoRecording(video).messages("", Window(duration=seconds))
        return
    dive = Dive()
    for number in range(math.ceil(seconds * RATE)):
        yield number / RATE, DecodedImage(Header.at(number / RATE), Frame(dive.frame(number / RATE)))


class _Shelf(Sink):
    """Stands where the node's publishers would."""

    def __init__(self) -> None:
        self.ready: queue.Queue[tuple[float, Pixels, Pixels]] = queue.Queue(BACKLOG_LIMIT)

    def publish(self, result: FrameResult) -> None:
        both = (frame.packed() for frame in (result.raw, result.enhanced()))
        raw, enhanced = (Frame(fit_width(frame.pixels, HALF_WIDTH), frame.order).bgr() for frame in both)
        with contextlib.suppress(queue.Full):
            self.ready.put_nowait((result.meta.stamp, raw, enhanced))


def record_without_ros(
    video: Path | None, seconds: float, rate: float, target: Path, parameters: Mapping[str, object], made_by: str
) -> tuple[int, int]:
    """Gives the frames recorded and the frames that the camera sent."""
    shelf, recorded, stop = _Shelf(), 0, threading.Event()
    with contextlib.ExitStack() as stack:
        write = stack.enter_context(writing_video(target, rate, record=made_by))
        pipeline = stack.enter_context(contextlib.closing(Pipeline(Parameters().changed(parameters))))
        camera = pipeline.add_camera("the demo's camera", [shelf])
        pipeline.load()
        if fault := pipeline.await_network(stop):
            raise CluieError(fault)

        def play() -> None:
            for _, message in paced(messages(seconds, video)):
                if stop.is_set():
                    return
                camera.put(message)

        playing = stack.enter_context(ThreadPoolExecutor(1)).submit(play)
        stack.callback(stop.set)
        while True:
            try:
                time, raw, enhanced = shelf.ready.get(timeout=0.5)
            except queue.Empty:
                if playing.done():
                    playing.result()
                    return recorded, camera.status().input.received
                continue
            write(side_by_side(raw, enhanced, "" if video else " (synthetic dive)"), time)
            recorded += 1
