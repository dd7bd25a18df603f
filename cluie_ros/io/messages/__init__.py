"""Camera messages to frames. It reads their fields only, so the node and the bag commands share it."""

from cluie_ros.io.messages.decoder import IMAGE_TYPES, Decoded, Decoder, Header, header_of, is_depth, is_packet

__all__ = ["IMAGE_TYPES", "Decoded", "Decoder", "Header", "header_of", "is_depth", "is_packet"]
