"""What /diagnostics says: the figures, and each problem with its likely remedy."""

import math
import os
import time
from collections.abc import Iterator

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier

from cluie_ros.base.topic_names import UNREAD_TRANSPORTS
from cluie_ros.io.telemetry.series import LONGEST_GAP_S
from cluie_ros.node.camera import RosCameraStatus
from cluie_ros.node.middleware import Middleware
from cluie_ros.node.topics import deaf_subscribers, listeners
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.status import Activity
from cluie_ros.stream.supervisor import WorkerStatus

LOSS = 0.1  # share of frames
LAG_S = 1.0
PROFILE_REMEDY = Middleware(os.environ).advice()


def _status(node: Node, about: str, level: bytes, message: str, values: dict[str, object]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=f"{v:.3f}" if isinstance(v, float) else str(v)) for key, v in values.items()]
    name, source = f"{node.get_name()}: {about}", node.get_fully_qualified_name()
    return DiagnosticStatus(name=name, level=level, message=message, hardware_id=source, values=pairs)


def _why_no_worker(parameters: Parameters) -> str:
    if all(camera.map for camera in parameters.of_cameras()):
        return "a saved map"
    return "levels mode" if parameters.mode == "levels" else "unconfigured"


def network_status(node: Node, status: WorkerStatus | None, parameters: Parameters) -> DiagnosticStatus:
    if not status:
        message = f"{_why_no_worker(parameters)}, with no network"
        return _status(node, "network", DiagnosticStatus.OK, message, {"back end": "none"})
    if status.fault:
        level, message = DiagnosticStatus.ERROR, f"{status.fault}; restarting it. If this lasts, run `cluie doctor`"
    elif not status.ready:
        level, message = DiagnosticStatus.WARN, "the back end is loading; raw frames pass through"
    elif status.demoted:
        level, message = DiagnosticStatus.WARN, f"{status.demoted}, so on {status.summary}"
    else:
        level, message = DiagnosticStatus.OK, status.summary
    values = {
        "back end": status.backend if status.ready else "none",
        "size": status.size,
        "correction time (s)": status.seconds,
        "worker failures": status.failures,
    }
    return _status(node, "network", level, message, values)


def _silence_remedy(node: Node, status: RosCameraStatus) -> str:
    topic = status.topics.image
    if status.publisher and status.camera.input.has_infos:
        return f"its CameraInfo arrives, so the images are lost in transport; {PROFILE_REMEDY}"
    if status.publisher:
        return "check its driver and the link"
    if twins := [name for name in UNREAD_TRANSPORTS if node.count_publishers(f"{topic}/{name}")]:
        return f"only {topic}/{twins[0]} is published, which is not read; publish the raw or the compressed form"
    graph = f"domain {node.context.get_domain_id()} with {get_rmw_implementation_identifier()}"
    return f"nothing publishes it on {graph}; start the camera on the same, or remap image_raw to its topic"


def _topic_problems(node: Node, status: RosCameraStatus, parameters: Parameters) -> Iterator[str]:
    received, publisher = status.camera.input, status.publisher
    silence = min(time.monotonic() - status.looking_since, received.silence)
    if publisher and status.missing_package == publisher.type_name.partition("/")[0]:
        yield f"{publisher.topic} is {publisher.type_name}; install the ROS package {status.missing_package}"
    elif publisher and parameters.reliability == "reliable" and not publisher.reliable:
        yield f"QoS mismatch: {publisher.topic} is best effort, and `reliability` is reliable; set it to auto"
    elif silence > received.silence_limit:
        yield f"the camera is silent on {status.topics.image} for {silence:.0f} s: {_silence_remedy(node, status)}"
    if publisher and (count := node.count_publishers(publisher.topic)) > 1:
        yield f"{count} publishers share {publisher.topic}, so their frames are mixed; give each camera its own topic"
    if received.lost_share > LOSS:
        remedy = f"{PROFILE_REMEDY}, or send smaller or compressed frames"
        yield f"{received.lost_share:.0%} of the frames are lost in transport; {remedy}"
    if status.camera.activity is Activity.NO_KEY_FRAME:
        yield "waiting for a key frame; if this lasts, have the encoder repeat its key frames and parameter sets"


def _input_problems(node: Node, status: RosCameraStatus, parameters: Parameters) -> Iterator[str]:
    camera, received = status.camera, status.camera.input
    if not (status.link and status.link.source):
        yield from _topic_problems(node, status, parameters)
    elif status.link.source_trouble:
        yield status.link.source_trouble
    elif camera.activity in (Activity.NO_FRAMES, Activity.NO_KEY_FRAME):
        yield camera.for_engineers()
    if camera.lost_colour:
        yield "the camera has colour, but its JPEGs are grey; read its raw topic, or publish it as bgr8 or rgb8"
    if received.lag > LAG_S and not received.silent and not node.get_parameter("use_sim_time").value:
        yield f"frames have fallen {received.lag:.1f} s behind on the way here; shorten the camera's queue"
    if received.overloaded:
        yield "the node can't keep up and drops frames; lower the camera's size or rate, or set jpeg_max_width"
    if status.range_age is not None and status.range_age > LONGEST_GAP_S:
        since = f"stale for {status.range_age:.0f} s" if math.isfinite(status.range_age) else "missing"
        yield (
            f"the range on {status.topics.range} is {since}, so the survey map corrects for its nearest one; "
            "remap range to the altimeter's sensor_msgs/Range"
        )
    if received.fault:
        yield received.fault


def _output_problems(node: Node, status: RosCameraStatus) -> Iterator[str]:
    output, info = status.topics.output, status.topics.output_info
    if status.outputs.jpeg_scaled:  # image_transport looks for a JPEG's CameraInfo beside the full-size image
        readers = listeners(node, f"{output}/compressed") & listeners(node, info)
        for name in sorted(readers - listeners(node, output) - listeners(node, f"{output}/camera_info")):
            remedy = f"remap its {info} to {output}/camera_info"
            yield f"{name} reads the scaled JPEG with the full size's intrinsics; {remedy}"
    for topic in (output, f"{output}/compressed", status.topics.split):
        for deaf in deaf_subscribers(node, topic):
            yield f"QoS mismatch: {deaf}; change its QoS, or ours by qos_overrides"
    if status.is_unpaired:
        yield "nothing is published: the stereo cameras' stamps don't match; start both, on one clock"
    if status.link:
        yield from status.link.warnings()
        yield from status.link.recording_troubles()
    if status.camera.notice:
        yield status.camera.notice


def _figures(status: RosCameraStatus) -> dict[str, object]:
    camera, received, link = status.camera, status.camera.input, status.link
    # Where nothing listens on ROS, the video link's frames are the output.
    has_ros_output = bool(status.outputs.published or status.outputs.withheld)
    values: dict[str, object] = {
        "state": camera.for_engineers(),
        "input rate (Hz)": received.rate,
        "output rate (Hz)": status.outputs.rate if has_ros_output else camera.output_rate,
        "correction rate (Hz)": camera.correction.rate,
        "frames received": received.received,
        "frames published": camera.published - status.outputs.withheld,
        "frames dropped": received.dropped,
        "frames withheld": status.outputs.withheld,
        "bad frames": received.bad,
        "corrections": camera.correction.total,
        "share lost in transport": received.lost_share,
        "frame age (s)": received.silence + received.lag,
        "lag (s)": received.lag,
        "correction age (s)": camera.correction.age,
        "time in node (s)": camera.latency,
    }
    if status.range_age is not None:
        values["range age (s)"] = status.range_age
    if camera.guessed_bit_depth:
        values["bit depth (guessed)"] = camera.guessed_bit_depth
    if link and link.source:
        values["packets lost"] = link.source.lost_packets
    if link and link.recording:
        values |= {"recording": link.recording.state, "frames not recorded": link.recording.lost}
    return values


def camera_status(node: Node, status: RosCameraStatus, parameters: Parameters) -> DiagnosticStatus:
    camera = status.camera
    problems = [] if camera.activity.fine else [camera.for_engineers()]
    if camera.activity is not Activity.INACTIVE:
        problems += _input_problems(node, status, parameters)
    problems += _output_problems(node, status)
    level = DiagnosticStatus.WARN if problems else DiagnosticStatus.OK
    return _status(node, status.topics.image, level, ". ".join(problems) or camera.for_engineers(), _figures(status))
