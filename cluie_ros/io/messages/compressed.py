"""sensor_msgs/CompressedImage, whose format is `ORIGINAL; CODEC compressed [STORED]`, a codec alone, or empty."""

import re

import cv2
import numpy as np

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import FrameError
from cluie_ros.base.frame import AnyFrame, Frame
from cluie_ros.base.pixels import swap_red_blue
from cluie_ros.io.image_files.images import decode, open_header
from cluie_ros.io.messages.frames import CompressedImage
from cluie_ros.io.messages.raw import LAYOUTS
from cluie_ros.io.messages.samples import BitDepth, to_frame
from cluie_ros.io.video_files.pyav import from_av, load_av

JPEG_FORMAT = "bgr8; jpeg compressed bgr8"  # with anything shorter, image_transport swaps red and blue


def decode_compressed(message: CompressedImage, depth: BitDepth) -> Frame:
    spelling = message.format.lower()
    original = spelling.partition(";")[0].strip()
    if original == "zstd":
        raise FrameError("the zstd transport is not read; use the camera's raw or compressed topic")
    samples = decode(memoryview(message.data), cv2.IMREAD_UNCHANGED)
    samples = samples.reshape(*samples.shape[:2], -1)
    if samples.dtype not in (np.uint8, np.uint16) or samples.shape[2] not in (1, 3, 4):
        raise FrameError(f"the image has {samples.shape[2]} channels of {samples.dtype}; expected 8 or 16 bits")
    stored = match[1] if (match := re.search(r"compressed\s+(\w+)", spelling)) else original
    layout = LAYOUTS.get(stored)
    # RGB that was given to the encoder as if it were BGR, as image_transport does for every TIFF.
    swapped = (bool(match) or "tiff compressed" in spelling) and stored.startswith("rgb")
    return to_frame(samples, "rgb" if swapped else "bgr", depth, layout.mosaic if layout else None)


def decode_as_yuv(message: CompressedImage) -> AnyFrame | None:
    """A colour JPEG's own planes, with no conversion to RGB. None for whatever else `decode_compressed` must see to."""
    data = bytes(message.data)
    if not re.fullmatch(r"jpe?g|\w+; jpeg compressed bgr8|bgr8; jpeg", message.format.lower()):
        return None
    if (header := open_header(data)).format != "JPEG" or header.mode != "RGB" or b"\xff\xd9" not in data[-4096:]:
        return None
    av = load_av()
    try:
        images = av.CodecContext.create("mjpeg", "r").decode(av.Packet(data))
    except av.FFmpegError:
        return None
    return from_av(images[0]) if images else None


def lost_its_colour(message: CompressedImage) -> bool:
    """image_transport makes a grey JPEG of whatever it doesn't know as colour, such as Bayer or YUV."""
    original, _, stored = message.format.lower().partition(";")
    return "compressed mono" in stored and not original.strip().startswith(("mono", "8uc1", "16uc1"))


def encode_jpeg(pixels: Pixels, order: str, quality: int) -> bytes:
    bgr = pixels if order == "bgr" else swap_red_blue(pixels)
    return bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())
