"""Bags written by `rosbags` and `mcap`, which share no code with our own reader and writer."""

import hashlib
from collections import defaultdict

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from support import messages
from support.images import noisy, scene

CAMERA, START, RATE = "/rov/cam/image_raw", 1_700_000_000, 10
IMAGE, COMPRESSED, INFO = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo"))
CUSTOM = {
    "rov_msgs/msg/Depth": "float64 metres",
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    ),
}
NEVER = QosTime(0, 0)
QOS = Qos(
    QosHistory.KEEP_LAST,
    3,
    QosReliability.BEST_EFFORT,
    QosDurability.VOLATILE,
    NEVER,
    NEVER,
    QosLiveliness.AUTOMATIC,
    NEVER,
    False,
)


def frames(count=10, width=96, height=72):
    return [noisy(scene(width, height, number / RATE), 2, number) for number in range(count)]


def typestore(ros1=False):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for name, fields in CUSTOM.items():
        store.register(get_types_from_msg(fields, name))
    return store


def dive(images=None, topic=CAMERA, encoding="bgr8"):
    """Each tick's (topic, type, message fields)."""
    return [[(topic, IMAGE, vars(messages.image(image, encoding)))] for image in images or frames()]


def with_company(ticks):
    """A CameraInfo, a depth camera and a type of the vehicle's own, beside each frame."""
    depth = vars(messages.image(scene(8, 8), "mono16")) | {"encoding": "16UC1"}
    extras = [("/rov/cam/camera_info", INFO, {}), ("/rov/sonar/depth", IMAGE, depth)]
    return [[*tick, *extras, ("/rov/depth", "rov_msgs/msg/Depth", {"metres": n / 2})] for n, tick in enumerate(ticks)]


def _message(store, kind, fields, time, ros1):
    types, stamp = store.types, store.types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
    known = {"header": types["std_msgs/msg/Header"](*[0] * ros1, stamp, "camera"), "timestamp": stamp}
    if kind == INFO:
        roi = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        return types[INFO](
            known["header"], 72, 96, "plumb_bob", np.zeros(5), np.ones(9), np.ones(9), np.ones(12), 0, 0, roi
        )
    values = fields | known | ({"data": np.frombuffer(fields["data"], np.uint8)} if "data" in fields else {})
    return types[kind](*(values[name] for name, _ in store.fielddefs[kind][1]))


def write(path, ticks, storage="mcap", compression=None):
    """`storage` is mcap, sqlite3 or ros1, and `compression` file or message."""
    ros1 = storage == "ros1"
    store, connections = typestore(ros1), {}
    writer = (
        rosbag1.Writer(path)
        if ros1
        else rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    )
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for number, tick in enumerate(ticks):
            time = START * 10**9 + number * 10**9 // RATE
            for topic, kind, fields in tick:
                if topic not in connections:
                    options = {} if ros1 else {"offered_qos_profiles": [QOS]}
                    connections[topic] = writer.add_connection(topic, kind, typestore=store, **options)
                serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
                data = (
                    fields if isinstance(fields, bytes) else serialize(_message(store, kind, fields, time, ros1), kind)
                )
                writer.write(connections[topic], time + 5, data)
    return path


def read(path, decode=False):
    """By topic: its connection's type and QoS, and its (time, content) pairs."""
    found, kinds = defaultdict(list), {}
    with AnyReader([path], default_typestore=typestore()) as reader:
        for connection, time, data in reader.messages():
            found[connection.topic].append(
                (time, reader.deserialize(data, connection.msgtype) if decode else bytes(data))
            )
            kinds[connection.topic] = connection.msgtype, connection.digest, connection.ext
    return {topic: (kinds[topic], found[topic]) for topic in found}


def fingerprint(path):
    """Of a file, or of all that a folder holds."""
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in ([path] if path.is_file() else path.iterdir())}
