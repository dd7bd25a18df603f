"""Camera messages to frames. It reads their fields only, so the node and the bag commands share it."""

from cluie_ros.io.messages.decoder import IMAGE_TYPES, Decoded, Decoder, is_depth, is_packet
from cluie_ros.io.messages.frames import EncodedFrame, Header, header_of

__all__ = ["IMAGE_TYPES", "Decoded", "Decoder", "EncodedFrame", "Header", "header_of", "is_depth", "is_packet"]
