"""Camera messages to and from their stored bytes. The definitions are ours, since Humble's bags carry none."""

import dataclasses
import functools
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import Frame
from cluie_ros.io.bags.storage import Channel
from cluie_ros.io.messages import Header
from cluie_ros.io.messages.compressed import JPEG_FORMAT, encode_jpeg

IMAGE, COMPRESSED, INFO = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo"))
VIDEO_FIELDS = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": (
        "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, uint8 flags, "
        "bool is_bigendian, uint8[] data"
    ),
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format"
    ),
}
JPEG_QUALITY = 92


@functools.cache
def typestore(serialization: str) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if serialization == "ros1" else Stores.ROS2_HUMBLE)
    for name, fields in VIDEO_FIELDS.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), name))
    return store


def deserialize(channel: Channel, data: bytes | memoryview) -> Any:
    store = typestore(channel.serialization)
    try:
        return (store.deserialize_ros1 if channel.serialization == "ros1" else store.deserialize_cdr)(
            memoryview(data), channel.ros_type
        )
    except Exception as error:
        raise FrameError(f"a message is not a whole {channel.type_name}") from error


def image_channel(source: Channel, topic: str) -> Channel:
    """The channel for the enhanced form of `source`: raw stays raw, and the rest becomes JPEG."""
    if source.type_name in (IMAGE, COMPRESSED):
        return dataclasses.replace(source, topic=topic)
    store, ros1 = typestore(source.serialization), source.serialization == "ros1"
    definition, md5 = store.generate_msgdef(COMPRESSED, ros_version=1 if ros1 else 2)
    digest = md5 if ros1 else source.digest and store.hash_rihs01(COMPRESSED)
    form = "ros1msg" if ros1 else "ros2msg"
    return dataclasses.replace(
        source, topic=topic, type_name=COMPRESSED, definition=definition, definition_format=form, digest=digest
    )


def serialize(channel: Channel, frame: Frame, header: Header, sequence: int) -> memoryview:
    store, ros1 = typestore(channel.serialization), channel.serialization == "ros1"
    types: Any = store.types
    stamp = types["builtin_interfaces/msg/Time"](*divmod(header.nanoseconds, 10**9))
    head = types["std_msgs/msg/Header"](*([sequence] if ros1 else []), stamp, header.frame_id)
    if channel.type_name == IMAGE:
        height, width, _ = frame.pixels.shape
        message = types[IMAGE](head, height, width, f"{frame.order}8", 0, 3 * width, frame.pixels.reshape(-1))
    else:
        jpeg = encode_jpeg(frame.pixels, frame.order, JPEG_QUALITY)
        message = types[COMPRESSED](head, JPEG_FORMAT, np.frombuffer(jpeg, np.uint8))
    return (store.serialize_ros1 if ros1 else store.serialize_cdr)(message, channel.type_name)
