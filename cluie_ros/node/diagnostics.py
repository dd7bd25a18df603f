"""What /diagnostics says: the figures, and each problem with its likely remedy."""

import math
import os
import statistics
import time
from collections.abc import Iterator

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node

from cluie_ros.base.topic_names import UNREAD_TRANSPORTS
from cluie_ros.node.camera import Camera
from cluie_ros.node.middleware import Middleware
from cluie_ros.node.topics import deaf_subscribers, listeners
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.supervisor import Supervisor

SILENCE = 2.0  # seconds
LOSS = 0.1  # share of frames
LAG = 1.0  # seconds
PROFILE_REMEDY = Middleware(os.environ).advice()


def _status(node: Node, about: str, level: bytes, message: str, values: dict[str, object]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=f"{v:.3f}" if isinstance(v, float) else str(v)) for key, v in values.items()]
    name, source = f"{node.get_name()}: {about}", node.get_fully_qualified_name()
    return DiagnosticStatus(name=name, level=level, message=message, hardware_id=source, values=pairs)


def network_status(node: Node, supervisor: Supervisor | None, idle: str = "levels mode") -> DiagnosticStatus:
    """`idle` is why there is no supervisor, if there is none."""
    if not supervisor:
        return _status(node, "network", DiagnosticStatus.OK, f"{idle}, with no network", {"back end": "none"})
    status = supervisor.status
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


def _input_problems(node: Node, camera: Camera, parameters: Parameters) -> Iterator[str]:
    traffic, offer, topic = camera.pump.traffic, camera.offer, camera.topics.image
    silence = traffic.received.silence()
    silence = min(time.monotonic() - camera.looking_since, math.inf if silence is None else silence)
    if camera.link and camera.sourced:
        yield from filter(None, [camera.link.trouble()])
    elif offer and camera.missing_package == offer.type_name.partition("/")[0]:
        yield f"{offer.topic} is {offer.type_name}; install the ROS package {camera.missing_package}"
    elif offer and parameters.reliability == "reliable" and not offer.reliable:
        yield f"QoS mismatch: {offer.topic} is best effort, and `reliability` is reliable; set it to auto"
    elif silence > SILENCE:
        if twins := [name for name in UNREAD_TRANSPORTS if not offer and node.count_publishers(f"{topic}/{name}")]:
            remedy = f"only {topic}/{twins[0]} is published, which is not read; publish the raw or the compressed form"
        elif not offer:
            remedy = "nothing publishes it; start the camera, or remap image_raw to its topic"
        elif traffic.infos.values():
            remedy = f"its CameraInfo arrives, so the pictures are lost in transport; {PROFILE_REMEDY}"
        else:
            remedy = "check its driver and the link"
        yield f"the camera is silent on {topic} for {silence:.0f} s: {remedy}"
    if offer and (count := node.count_publishers(offer.topic)) > 1:
        yield f"{count} publishers share {offer.topic}, so their frames are mixed; give each camera its own topic"
    if camera.pump.decoder.lost_colour:
        yield "the camera has colour, but its JPEGs are grey; read its raw topic, or publish it as bgr8 or rgb8"
    if traffic.lag() > LAG and silence <= SILENCE and not node.get_parameter("use_sim_time").value:
        yield f"frames have fallen {traffic.lag():.1f} s behind on the way here; shorten the camera's queue"
    if not camera.sourced and (lost := traffic.lost_share()) > LOSS:
        yield f"{lost:.0%} of the frames are lost in transport; {PROFILE_REMEDY}, or send smaller or compressed frames"
    if len(traffic.dropped.values()) > LOSS * max(len(traffic.received.values()), 10):
        yield "the node can't keep up and drops frames; lower the camera's size or rate, or set jpeg_max_width"
    if traffic.bad.values():
        yield traffic.last_fault
    if camera.pump.decoder.awaits_key_frame and not camera.sourced:
        yield "waiting for a key frame; if this lasts, have the encoder repeat its key frames and parameter sets"


def _wrong_intrinsics(node: Node, camera: Camera) -> Iterator[str]:
    """image_transport looks for a JPEG's CameraInfo beside the full-size picture."""
    output, info = camera.topics.output, camera.topics.output_info
    if camera.outputs.jpeg_scaled:
        readers = listeners(node, f"{output}/compressed") & listeners(node, info)
        for name in sorted(readers - listeners(node, output) - listeners(node, f"{output}/camera_info")):
            remedy = f"remap its {info} to {output}/camera_info"
            yield f"{name} reads the scaled JPEG with the full size's intrinsics; {remedy}"


def _activity(camera: Camera) -> tuple[str, bool]:
    """What the camera's output is, and whether that is as it should be."""
    if not camera.outputs.active:
        return "idle: the node is not active", True
    if not camera.outputs.heard():
        return "idle: no one listens", True
    if not camera.pump.traffic.published.values():
        return "waiting for frames", True
    return camera.pump.live.state()


def camera_status(node: Node, camera: Camera, parameters: Parameters) -> DiagnosticStatus:
    traffic, live = camera.pump.traffic, camera.pump.live
    problems = list(_input_problems(node, camera, parameters)) if camera.outputs.active else []
    problems += _wrong_intrinsics(node, camera)
    for publisher in camera.outputs.pictures:
        problems += [
            f"QoS mismatch: {deaf}; change its QoS, or ours by qos_overrides"
            for deaf in deaf_subscribers(node, publisher)
        ]
    if link := camera.link:
        problems += [*link.warnings(), *(link.logbook.troubles() if link.logbook else ())]
    elif camera.pump.cleaner.notice:
        problems.append(camera.pump.cleaner.notice)
    activity, fine = _activity(camera)
    if not fine:
        problems.insert(0, activity)
    silence, delays = traffic.received.silence(), traffic.published.values()
    values = {
        "state": activity,
        "input rate (Hz)": traffic.received.rate(),
        "output rate (Hz)": traffic.published.rate(),
        "correction rate (Hz)": live.corrections.rate(),
        "frames received": traffic.received.total,
        "frames published": traffic.published.total - camera.outputs.withheld,
        "frames dropped": traffic.dropped.total,
        "frames withheld": camera.outputs.withheld,
        "bad frames": traffic.bad.total,
        "corrections": live.corrections.total,
        "share lost in transport": traffic.lost_share(),
        "frame age (s)": math.inf if silence is None else silence + traffic.lag(),
        "lag (s)": traffic.lag(),
        "correction age (s)": live.stream.age(time.monotonic()),
        "time in node (s)": statistics.median(delays) if delays else 0.0,
    }
    if link and link.source:
        values["packets lost"] = link.source.lost_packets
    if link and link.logbook:
        recording = link.logbook.status()
        values |= {"recording": recording.state, "frames not recorded": recording.lost}
    level = DiagnosticStatus.WARN if problems else DiagnosticStatus.OK
    return _status(node, camera.topics.image, level, ". ".join(problems) or activity, values)
