"""A camera's messages to frames. The node, the video link and the files' readers share it."""

from cluie_ros.io.messages.decoder import Decoded, Decoder, is_depth
from cluie_ros.io.messages.frames import (
    CompressedImage,
    DecodedImage,
    EncodedFrame,
    FrameMeta,
    Header,
    Message,
    RawImage,
    VideoPacket,
)
from cluie_ros.io.messages.ros import IMAGE_TYPES, from_ros, header_of

__all__ = [
    "IMAGE_TYPES",
    "CompressedImage",
    "Decoded",
    "DecodedImage",
    "Decoder",
    "EncodedFrame",
    "FrameMeta",
    "Header",
    "Message",
    "RawImage",
    "VideoPacket",
    "from_ros",
    "header_of",
    "is_depth",
]
