"""Loads PyAV, and carries its frames to planes and back."""

import functools
import importlib
import importlib.util
import re
from typing import Any

import cv2
import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.base.errors import UnavailableError, explain_missing, pyav_advice
from cluie_ros.base.frame import BT601, BT709, BT2020, AnyFrame, Frame, Planes, yuv_matrix
from cluie_ros.base.limits import check_frame_size

OLDEST = 14, 2  # the first that gives a frame's rotation and a stream's disposition
PLANAR = re.compile(r"yuvj?(420|422|444)p(?:(9|10|12|14|16)le)?")
# FFmpeg's AVColorSpace and AVColorRange.
SPACES = {1: BT709, 4: (0.3, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020, 10: BT2020}
SPACE_709, SPACE_601, LIMITED, FULL = 1, 6, 1, 2

matrix_of = functools.cache(yuv_matrix)


def load_av() -> Any:
    try:
        av = importlib.import_module("av")
    except ModuleNotFoundError as error:
        raise UnavailableError(explain_missing(error)) from error
    if _version(av) < OLDEST:
        needed = "{}.{}".format(*OLDEST)
        raise UnavailableError(
            f"PyAV is {av.__version__}, and {needed} or later is needed; {pyav_advice(upgrade=True)}"
        )
    return av


def _version(av: Any) -> tuple[int, ...]:
    return tuple(map(int, av.__version__.split(".")[:2]))


def open_input(address: object, **arguments: Any) -> Any:
    """av.open, for a file or a camera whose tags need not be UTF-8. From PyAV 19 on, that is allowed unasked."""
    av = load_av()
    return av.open(address, **arguments, **({"metadata_errors": "replace"} if _version(av) < (19,) else {}))


def thread_by_slices(decoder: Any) -> None:
    """Threading by frames would delay each of them, and lose the good ones that come out with an error."""
    decoder.thread_type = "SLICE"
    if decoder.name == "hevc" and load_av().library_versions["libavcodec"] < (61, 19, 101):
        decoder.thread_count = 1  # before FFmpeg 7.1.1, the threads of one image can wait for each other for ever


def usual_space(height: int, width: int) -> int:
    """What players take untagged video for."""
    return SPACE_709 if height > 576 or width >= 1280 else SPACE_601


def views_of(image: Any) -> tuple[Array, ...]:
    """The planes of an av.VideoFrame in a PLANAR format, with no copy."""
    kind = np.dtype(np.uint16 if image.format.name.endswith("le") else np.uint8)
    return tuple(
        np.ndarray((plane.height, plane.width), kind, plane, strides=(plane.line_size, kind.itemsize))
        for plane in image.planes
    )


def from_av(image: Any) -> AnyFrame:
    """YUV stays YUV, with its own matrix and range."""
    check_frame_size(image.width, image.height)
    form, mono = image.format, image.format.name.startswith("gray")
    if mono or form.is_rgb or form.has_palette or form.is_bayer:
        return Frame(image.to_ndarray(format="bgr24"), "bgr", mono)
    shares = SPACES.get(image.colorspace) or SPACES[usual_space(image.height, image.width)]
    full, interlaced = image.color_range == FULL or form.name.startswith("yuvj"), bool(image.interlaced_frame)
    if not PLANAR.fullmatch(form.name):  # packed, semi-planar or with alpha: only the layout changes
        layout = "420" if form.chroma_height(16) < 16 else "422" if form.chroma_width(16) < 16 else "444"
        deep = form.components[0].bits > 8
        shallow = f"yuvj{layout}p" if full else f"yuv{layout}p"
        image = image.reformat(format=f"yuv{layout}p10le" if deep else shallow)
    bits = image.format.components[0].bits
    return Planes(views_of(image), matrix_of(shares, full, bits), 2**bits - 1, interlaced)


def format_of(frame: Planes) -> str:
    (height, width), (rows, columns) = frame.shape, frame.planes[1].shape
    layout = "420" if rows < height else "422" if columns < width else "444"
    return f"yuv{layout}p{frame.peak.bit_length()}le" if frame.peak > 255 else f"yuv{layout}p"


def to_av(frame: Planes, pixel_format: str, height: int, width: int) -> Any:
    """An av.VideoFrame of that PLANAR format and size, with the samples' matrix and range left as they are."""
    image = load_av().VideoFrame(width, height, pixel_format)
    scale = 2 ** image.format.components[0].bits / (frame.peak + 1)
    for source, target in zip(frame.planes, views_of(image), strict=True):
        if source.shape != target.shape:
            source = cv2.resize(source, target.shape[::-1], interpolation=cv2.INTER_AREA)
        target[...] = source if scale == 1 else np.minimum(np.rint(source * scale), (frame.peak + 1) * scale - 1)
    return image
