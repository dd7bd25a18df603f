"""Camera messages, encoded here from first principles and not by the code under test."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from cluie_ros.io.messages import CompressedImage, Header, RawImage

COLOURS = np.array(
    [
        (230, 230, 230),
        (220, 210, 30),
        (20, 200, 210),
        (30, 190, 40),
        (200, 40, 210),
        (210, 30, 20),
        (25, 35, 220),
        (20, 20, 20),
    ],
    np.uint8,
)
BAR = 16
BARS = COLOURS.repeat(BAR, axis=0)[None].repeat(32, axis=0)
PATTERNS = ("rggb", "bggr", "gbrg", "grbg")
YUV = ("uyvy", "yuv422", "yuyv", "yuv422_yuy2", "nv12", "nv21", "nv24")
SAMPLED = ("rgb", "bgr", "rgba", "bgra", "mono", *(f"bayer_{pattern}" for pattern in PATTERNS))
ENCODINGS = (*(f"{name}{bits}" for name in SAMPLED for bits in (8, 16)), *YUV)


def bar_colours(rgb):
    """From the middle of each bar, away from where a mosaic or chroma blurs."""
    return rgb[len(rgb) // 2, BAR // 2 :: BAR]


def header(seconds=1.0, frame_id="camera"):
    return Header.at(seconds, frame_id)


def mosaic(rgb, pattern):
    channel = np.array(["rgb".index(letter) for letter in pattern]).reshape(2, 2)
    rows, columns = np.indices(rgb.shape[:2])
    return rgb[rows, columns, channel[rows % 2, columns % 2]]


def _yuv_planes(rgb, encoding):
    """BT.601, limited range."""
    matrix = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]])
    y, u, v = np.rint(rgb / 255 @ matrix.T + [16, 128, 128]).astype(np.uint8).transpose(2, 0, 1)
    if encoding == "nv24":
        return [y, np.dstack([u, v])]
    if encoding.startswith("nv"):
        return [y, np.dstack([u, v] if encoding == "nv12" else [v, u])[::2, ::2]]
    even, odd, u, v = y[:, ::2], y[:, 1::2], u[:, ::2], v[:, ::2]
    return [np.dstack([u, even, v, odd] if encoding in ("uyvy", "yuv422") else [even, u, odd, v])]


def _samples(rgb, encoding, bits, big):
    name, wide = encoding.rstrip("168"), encoding.endswith("16")
    values = np.rint(rgb * ((2**bits - 1) / 255)) if wide else rgb
    if name.startswith("bayer"):
        values = mosaic(values, name[-4:])
    elif name == "mono":
        values = values[..., 1]
    else:
        values = np.dstack([values, np.full(rgb.shape[:2], 65535 if wide else 255)])[
            ..., ["rgba".index(c) for c in name]
        ]
    return np.ascontiguousarray(values.astype((">u2" if big else "<u2") if wide else np.uint8)).view(np.uint8)


def image(rgb, encoding="rgb8", padding=0, bits=16, big=False, seconds=1.0):
    planes = _yuv_planes(rgb, encoding) if encoding in YUV else [_samples(rgb, encoding, bits, big)]
    planes = [plane.reshape(len(plane), -1) for plane in planes]
    width = planes[0].shape[1]
    data = b"".join(
        np.pad(p, [(0, 0), (0, padding * p.shape[1] // width)], constant_values=77).tobytes() for p in planes
    )
    shape = {"height": rgb.shape[0], "width": rgb.shape[1], "step": width + padding}
    return RawImage(header=header(seconds), encoding=encoding, is_bigendian=int(big), data=data, **shape)


def compressed(stored, spelling="jpeg", suffix=".jpg", seconds=1.0):
    """`stored` is what OpenCV's encoder is given."""
    return CompressedImage(header=header(seconds), format=spelling, data=cv2.imencode(suffix, stored)[1].tobytes())


def packets(images, codec="h264", key_every=10, b_frames=0, extra=""):
    """Annex B packets in decoding order, each with the number of its image."""
    av = pytest.importorskip("av")
    encoder = av.CodecContext.create({"h264": "libx264", "hevc": "libx265"}[codec], "w")
    encoder.height, encoder.width, _ = images[0].shape
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
    settings = f"keyint={key_every}:min-keyint={key_every}:scenecut=0:bframes={b_frames}:repeat-headers=1:qp=12{extra}"
    encoder.options = (
        {"x264-params": settings} if codec == "h264" else {"x265-params": f"{settings}:open-gop=0:log-level=0"}
    )
    encoded = []
    for number, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        frame.pts = number
        encoded += encoder.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in encoded + encoder.encode(None)]
