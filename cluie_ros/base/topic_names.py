"""How the topics of one camera are named, in the node and in bags."""

TRANSPORTS = ("compressed", "ffmpeg", "foxglove")
UNREAD_TRANSPORTS = ("zstd", "theora", "compressedDepth")  # twins of a camera that are ignored


def base_topic(topic: str) -> str:
    """/cam/image_raw for /cam/image_raw/compressed."""
    parent, _, last = topic.rpartition("/")
    return parent if last in TRANSPORTS + UNREAD_TRANSPORTS and parent else topic


def is_unread_twin(topic: str) -> bool:
    return topic.rpartition("/")[2] in UNREAD_TRANSPORTS


def sibling(image_topic: str, name: str) -> str:
    """/cam/camera_info for /cam/image_raw, with or without a transport after it."""
    namespace, slash, _ = base_topic(image_topic).rpartition("/")
    return namespace + slash + name
