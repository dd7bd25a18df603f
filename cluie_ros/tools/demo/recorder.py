"""Starts the demo's camera and node, and records what they publish side by side."""

import contextlib
import math
import queue
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image
from tqdm import tqdm

from cluie_ros.base.frame import Frame
from cluie_ros.io.image_files.views import fit_width, side_by_side
from cluie_ros.io.messages import header_of
from cluie_ros.io.video_files.videos import writing_video
from cluie_ros.loopback.child import Child, ros_arguments
from cluie_ros.loopback.environment import private_graph
from cluie_ros.loopback.harness import ENHANCER
from cluie_ros.loopback.probe import Probe, pixels_of
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.stream.process import LOAD_TIMEOUT
from cluie_ros.tools.demo.footage import BACKLOG_LIMIT, HALF_WIDTH

UNPAIRED_LIMIT = 16  # frames


class _Pairs:
    """Joins each raw frame with the enhanced one of the same stamp."""

    def __init__(self) -> None:
        self.ready: queue.Queue[tuple[float, Frame, Frame]] = queue.Queue(BACKLOG_LIMIT)
        self.raw_frames = 0
        self._halves: OrderedDict[int, dict[str, Frame]] = OrderedDict()

    def add(self, side: str, image: Any) -> None:
        self.raw_frames += side == "raw"
        header = header_of(image)
        halves = self._halves.setdefault(header.nanoseconds, {})
        halves[side] = Frame(fit_width(pixels_of(image), HALF_WIDTH), image.encoding[:3])
        if len(halves) == 2:
            with contextlib.suppress(queue.Full):
                self.ready.put_nowait((header.seconds, halves["raw"], halves["enhanced"]))
        if len(self._halves) > UNPAIRED_LIMIT:
            self._halves.popitem(last=False)


def record(
    video: Path | None, seconds: float, rate: float, target: Path, parameters: Mapping[str, object], made_by: str
) -> tuple[int, int]:
    """Gives the frames recorded and the frames that the camera published."""
    pairs, recorded = _Pairs(), 0
    with private_graph(), writing_video(target, rate, record=made_by) as write, contextlib.ExitStack() as stack:
        probe = stack.enter_context(contextlib.closing(Probe()))
        probe.listen(Image, "image_raw", lambda image: pairs.add("raw", image))
        probe.listen(Image, "enhanced/image", lambda image: pairs.add("enhanced", image))
        node = stack.enter_context(contextlib.closing(Child(ENHANCER, ros_arguments(probe.namespace, parameters))))
        wait_until(probe.network_is_ready, "the node to start", LOAD_TIMEOUT, node.check)
        tqdm.write(probe.diagnostics["enhancer: network"].message)
        arguments = [probe.namespace, str(seconds), *([str(video)] if video else [])]
        camera = stack.enter_context(contextlib.closing(Child("cluie_ros.tools.demo.camera", arguments)))
        bar = stack.enter_context(
            tqdm(total=round(seconds * rate) if math.isfinite(seconds) else None, unit="frame", disable=None)
        )
        while True:
            try:
                time, raw, enhanced = pairs.ready.get(timeout=0.5)
            except queue.Empty:
                node.check()
                if camera.process.poll() is None:
                    continue
                camera.check()
                return recorded, pairs.raw_frames
            write(side_by_side(raw.bgr(), enhanced.bgr(), "" if video else " (synthetic dive)"), time)
            recorded += 1
            bar.update()
