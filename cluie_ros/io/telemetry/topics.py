"""Telemetry in a bag: ROS's own sensor messages, and the MAVLink that BlueOS records as JSON."""

import json
import logging
import math
import re
from collections.abc import Callable
from typing import Any

from cluie_ros.base.errors import FrameError
from cluie_ros.io.bags.messages import deserialize
from cluie_ros.io.bags.reader import Bag
from cluie_ros.io.bags.storage import Record
from cluie_ros.io.messages import header_of
from cluie_ros.io.messages.ros import altitude_of
from cluie_ros.io.telemetry import mavlink
from cluie_ros.io.telemetry.mavlink import Values
from cluie_ros.io.telemetry.series import Collector, Series

log = logging.getLogger(__name__)

AIR_PRESSURE, PASCALS_A_METRE = 101_325, 1025 * 9.80665  # of sea water
RANGE = "sensor_msgs/msg/Range"
_MAVLINK_TOPIC = re.compile(rf"/?mavlink/\d+/\d+/({'|'.join(mavlink.MESSAGES)})")


def _is_ned(message: Any) -> bool:
    """By REP 103, x is east and z is up unless the frame's name says otherwise."""
    return str(message.header.frame_id).endswith("_ned")


def _heading(turn: Any, is_ned: bool) -> Values:
    if not (turn.x or turn.y or turn.z or turn.w):
        return {}
    sine, cosine = 2 * (turn.w * turn.z + turn.x * turn.y), turn.w**2 + turn.x**2 - turn.y**2 - turn.z**2
    yaw = math.degrees(math.atan2(sine, cosine))
    return {"heading": (yaw if is_ned else 90 - yaw,)}


def _odometry(message: Any) -> Values:
    pose, is_ned = message.pose.pose, _is_ned(message)
    depth = pose.position.z if is_ned else -pose.position.z
    return {"track": (pose.position.x, pose.position.y), "depth": (depth,), **_heading(pose.orientation, is_ned)}


def _fix(message: Any) -> Values:
    return {"position": (message.latitude, message.longitude)} if message.status.status >= 0 else {}


def _imu(message: Any) -> Values:
    return {} if message.orientation_covariance[0] == -1 else _heading(message.orientation, _is_ned(message))


# Where two give a quantity, the earlier is the likelier.
TYPES: dict[str, Callable[[Any], Values]] = {
    "sensor_msgs/msg/NavSatFix": _fix,
    RANGE: lambda message: {"altitude": (altitude_of(message) or math.nan,)},
    "sensor_msgs/msg/FluidPressure": lambda message: {
        "depth": ((message.fluid_pressure - AIR_PRESSURE) / PASCALS_A_METRE,)
    },
    "sensor_msgs/msg/Imu": _imu,
    "nav_msgs/msg/Odometry": _odometry,
}


def _message(record: Record) -> Any:
    """Since Iron, a Range ends in a variance that our definition lacks."""
    try:
        return deserialize(record.channel, record.data)
    except FrameError:
        if record.channel.ros_type != RANGE:
            raise
        return deserialize(record.channel, record.data[:-4])


def _parsed(record: Record) -> tuple[float, Values]:
    recorded = record.time / 1e9
    if record.channel.ros_type in TYPES:
        message = _message(record)
        return header_of(message).seconds or recorded, TYPES[record.channel.ros_type](message)
    fields = json.loads(bytes(record.data))["message"]
    values = mavlink.MESSAGES[record.channel.topic.rpartition("/")[2]][1](fields)
    return recorded, {quantity: tuple(map(float, value)) for quantity, value in values.items()}


def read_topics(bag: Bag) -> list[Series]:
    types = {
        topic: kind for topic, (kind, _) in bag.topics().items() if kind in TYPES or _MAVLINK_TOPIC.fullmatch(topic)
    }
    found, spoilt = Collector(), 0
    for record in bag.records(list(types)) if types else ():
        if found.wants(topic := record.channel.topic, record.time / 1e9):
            try:
                found.add(topic, *_parsed(record))
            except (FrameError, ValueError, KeyError, TypeError):
                spoilt += 1
    if spoilt:
        log.warning("%d of the bag's telemetry messages are damaged; the rest were read", spoilt)

    def rank(series: Series) -> tuple[int, float, str]:
        """Of two pressures, the one in the hull hardly changes."""
        change = float(series.values.std()) if series.quantity == "depth" else 0.0
        return list(TYPES).index(types[series.name]), -change, series.name

    series = found.series()
    of_ros = sorted((each for each in series if types[each.name] in TYPES), key=rank)
    return of_ros + mavlink.likelier_first([each for each in series if each not in of_ros])
