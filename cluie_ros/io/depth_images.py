"""Depth images in metres, from files or from a bag's topic."""

import struct
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.io.image_files.images import decode, list_images
from cluie_ros.io.image_files.photographs import read_pages
from cluie_ros.io.messages import CompressedImage, Message, RawImage
from cluie_ros.io.recordings import Recording, Sample, Window

STAMP_TOLERANCE_S, READ_AHEAD_S, KEPT = 0.1, 0.3, 32
_TYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_COMPRESSED_HEADER = 12  # bytes, before the PNG of a compressedDepth message


def _metres(samples: Array) -> Array:
    """By REP 118, whole numbers are millimetres."""
    if samples.ndim != 2 or samples.itemsize == 1:
        raise FrameError("a depth image has one channel: millimetres in 16 bits, or metres as floats")
    return samples.astype(np.float32) * np.float32(1 if samples.dtype.kind == "f" else 1e-3)


class DepthFolder:
    """An image's depth has its path within the folder, or else its name, with any suffix."""

    def __init__(self, folder: Path) -> None:
        files = list_images(folder, recursive=True)
        if not files:
            raise CluieError(f"--range is {folder}, which holds no depth images")
        self._files = {Path(file.stem): file for file in files}
        self._files |= {file.relative_to(folder).with_suffix(""): file for file in files}

    def of(self, name: Path) -> Array | None:
        if not (file := self._files.get(name.with_suffix("")) or self._files.get(Path(name.stem))):
            return None
        samples = read_pages(file)[0].samples
        try:
            return _metres(samples[..., 0] if samples.shape[2] == 1 else samples)
        except FrameError as error:
            raise CluieError(f"can't use {file}: {error}") from error


def _of_message(message: Message) -> Array:
    if isinstance(message, RawImage) and (kind := _TYPES.get(message.encoding.lower())):
        dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
        try:
            shape, strides = (message.height, message.width), (message.step, dtype.itemsize)
            return _metres(np.ndarray(shape, dtype, message.data, strides=strides))
        except (TypeError, ValueError) as error:
            raise FrameError("a depth image is cut short") from error
    if isinstance(message, CompressedImage) and "compressedDepth" in message.format:
        data = bytes(message.data)
        samples = decode(data[_COMPRESSED_HEADER:], cv2.IMREAD_UNCHANGED)
        if not message.format.startswith("32FC1"):
            return _metres(samples)
        _, scale, offset = struct.unpack_from("<iff", data)  # it holds the inverse of the depth
        return np.where(samples > 0, scale / np.maximum(samples - offset, 1e-6), 0).astype(np.float32)
    raise CluieError("--range is a topic of neither sensor_msgs/Range nor depth images in 16UC1 or 32FC1")


class DepthTopic:
    """For one camera's frames in turn."""

    def __init__(self, recording: Recording, topic: str) -> None:
        self._messages = recording.messages(topic, Window())
        self._recent: deque[Message] = deque(maxlen=KEPT)
        self._read_to = -1.0

    def of(self, sample: Sample) -> Array | None:
        while self._read_to < sample.time + READ_AHEAD_S and (timed := next(self._messages, None)):
            self._read_to, message = timed
            if not isinstance(message, FrameError):
                self._recent.append(message)
        nearest = min(self._recent, key=lambda each: abs(each.header.seconds - sample.stamp), default=None)
        try:
            is_near = nearest and abs(nearest.header.seconds - sample.stamp) <= STAMP_TOLERANCE_S
            return _of_message(nearest) if nearest and is_near else None
        except FrameError:
            return None
