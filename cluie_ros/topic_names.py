"""How the topics of one camera are named, in the node and in bags."""

TRANSPORTS = ("compressed", "ffmpeg", "foxglove")


def base_topic(topic: str) -> str:
    """/cam/image_raw for /cam/image_raw/compressed."""
    parent, _, last = topic.rpartition("/")
    return parent if last in TRANSPORTS and parent else topic


def sibling(image_topic: str, name: str) -> str:
    """/cam/camera_info for /cam/image_raw, with or without a transport after it."""
    namespace, slash, _ = base_topic(image_topic).rpartition("/")
    return namespace + slash + name
