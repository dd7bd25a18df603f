"""ROS messages, from rclpy or from a bag, to typed ones."""

import math
from typing import Any

from cluie_ros.io.messages.frames import CompressedImage, Header, Message, RawImage, VideoPacket
from cluie_ros.io.messages.video import codec_of

IMAGE_TYPES = {  # message type: its image_transport name
    "sensor_msgs/msg/Image": "raw",
    "sensor_msgs/msg/CompressedImage": "compressed",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "ffmpeg",
    "foxglove_msgs/msg/CompressedVideo": "foxglove",
}


def _header(stamp: Any, frame_id: str) -> Header:
    return Header(int(stamp.sec) * 10**9 + int(stamp.nanosec), frame_id)


def header_of(message: Any) -> Header:
    """Of any ROS message that has one."""
    return _header(message.header.stamp, message.header.frame_id)


def from_ros(message: Any, type_name: str) -> Message:
    """It shares the message's data."""
    transport = IMAGE_TYPES[type_name]
    if transport == "foxglove":
        return VideoPacket(_header(message.timestamp, message.frame_id), message.format, message.data)
    header = header_of(message)
    if transport == "ffmpeg":
        return VideoPacket(header, message.encoding, message.data)
    if transport == "raw":
        layout = int(message.width), int(message.height), int(message.step)
        return RawImage(header, message.encoding, *layout, message.data, int(message.is_bigendian))
    if codec_of(message.format):  # some drivers put H.264 in a CompressedImage
        return VideoPacket(header, message.format, message.data)
    return CompressedImage(header, message.format, message.data)


def altitude_of(message: Any) -> float | None:
    """Of a sensor_msgs/Range. Many drivers leave its limits at 0."""
    is_valid = message.min_range <= message.range <= (message.max_range or math.inf) and 0 < message.range < math.inf
    return float(message.range) if is_valid else None
