"""The service ~/save_map. It writes on another thread, since the executor's also takes the camera's frames."""

import datetime
import os
from collections.abc import Callable, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from cluie_ros.base.background import in_background
from cluie_ros.base.errors import CluieError
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.maps import save_map, unused_name
from cluie_ros.io.image_files.stills import dated
from cluie_ros.node.camera import RosCamera
from cluie_ros.stream.pipeline import Pipeline

SAVE_TIMEOUT_S = 5.0


class MapService:
    """`check_folder` raises OSError if the disk of `save_to` is gone."""

    def __init__(
        self, node: Node, pipeline: Pipeline, cameras: Sequence[RosCamera], check_folder: Callable[[], None]
    ) -> None:
        self._node = node
        self._pipeline = pipeline
        self._cameras = cameras
        self._check_folder = check_folder
        node.create_service(Trigger, "~/save_map", self._on_request, callback_group=ReentrantCallbackGroup())

    async def _on_request(self, request: Any, reply: Any) -> Any:
        """The reply names each camera's file, on a line of its own."""
        numbers = [
            number for number in range(len(self._cameras)) if number != 1 or not self._pipeline.parameters.stereo
        ]
        maps = {number: self._cameras[number].one_map() for number in numbers}
        saving = in_background(lambda: [self._save(number, colour_map) for number, colour_map in maps.items()])
        waited = Future(executor=self._node.executor)
        in_background(lambda: waited.set_result(futures.wait([saving], SAVE_TIMEOUT_S)))
        await waited
        outcomes = saving.result() if saving.done() else [(False, "no map was saved yet: the disk has stalled")]
        reply.success = all(saved for saved, _ in outcomes)
        reply.message = "\n".join(line for _, line in outcomes)
        return reply

    def _save(self, number: int, colour_map: ColourMap | None) -> tuple[bool, str]:
        parameters, topic = self._pipeline.parameters, self._cameras[number].topics.image
        folder = Path(parameters.save_to or Path(os.environ.get("ROS_HOME") or "~/.ros", "cluie_maps")).expanduser()
        namespace = parameters.cameras[number] if parameters.cameras else ""
        stem = "_".join([dated(datetime.datetime.now()), *filter(None, namespace.split("/")), "map"])
        try:
            if colour_map is None:
                raise CluieError("it has no correction yet; wait until it is enhancing, with a subscriber")
            self._check_folder()
            path = unused_name(folder.absolute() / f"{stem}.yaml")
            save_map(path, colour_map, self._pipeline.record(topic, number))
        except (CluieError, OSError) as error:
            return False, f"no map of {topic} was saved: {error}"
        return True, str(path)
