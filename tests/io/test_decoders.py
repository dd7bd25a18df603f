import dataclasses
import json
import struct
import subprocess
import tracemalloc
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluie_ros.base.errors import FrameError
from cluie_ros.io.messages import CompressedImage, Decoder, raw
from cluie_ros.io.messages.compressed import JPEG_FORMAT, encode_jpeg

from support import messages
from support.images import gap
from support.messages import BARS, COLOURS, ENCODINGS, bar_colours, compressed, header, image

BGR, GREY = np.ascontiguousarray(BARS[..., ::-1]), COLOURS[:, [1, 1, 1]]


def decode(message, decoder=None):
    (decoded,) = (decoder or Decoder()).decode(message)
    return decoded.frame()


def changed(message, **fields):
    return dataclasses.replace(message, **fields)


@pytest.mark.parametrize("padding", [0, 6, 7])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_colour_bars(encoding, padding):
    frame = decode(image(BARS, encoding, padding))
    assert (frame.pixels.shape, frame.mono) == (BARS.shape, "mono" in encoding)
    assert gap(bar_colours(frame.rgb()), GREY if frame.mono else COLOURS) <= (2 if encoding in messages.YUV else 0)


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("encoding", [name for name in ENCODINGS if name.endswith("16")])
def test_colour_bars_in_16_bits(encoding, bits, big):
    frame = decode(image(BARS, encoding, 2, bits, big))
    assert np.array_equal(bar_colours(frame.rgb()), GREY if frame.mono else COLOURS)


def test_a_dark_frame_keeps_the_bit_depth():
    decoder, dark = Decoder(), image(BARS // 8, "rgb16", bits=12)
    decode(image(BARS, "rgb16", bits=12), decoder)
    for each in (decoder, Decoder(bit_depth=12)):
        assert np.array_equal(decode(dark, each).rgb(), BARS // 8)


@pytest.mark.parametrize(
    ("spelling", "stored", "suffix", "expected"),
    [
        *(
            (spelling, BGR, ".jpg", COLOURS)
            for spelling in ("", "jpg", "JPEG", "bgr8; jpeg", "rgb8; jpeg compressed bgr8")
        ),
        ("png", BGR, ".png", COLOURS),
        ("rgb8; jpeg compressed rgb8", BARS, ".jpg", COLOURS),
        ("bgra8; png compressed bgra8", np.dstack([BGR, BGR[..., 0]]), ".png", COLOURS),
        ("rgb16; png compressed bgr16", BGR * np.uint16(257), ".png", COLOURS),
        ("mono8; jpeg compressed ", BARS[..., 1], ".jpg", GREY),
        ("bayer_grbg8; png compressed ", messages.mosaic(BARS, "grbg"), ".png", COLOURS),
        ("bayer_rggb8; jpeg compressed mono8", BARS[..., 1], ".jpg", GREY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_compressed_colour_bars(spelling, stored, suffix, expected):
    assert gap(bar_colours(decode(compressed(stored, spelling, suffix)).rgb()), expected) <= 3


def test_our_jpeg_is_what_its_format_says():
    message = CompressedImage(header=header(), format=JPEG_FORMAT, data=encode_jpeg(BARS, "rgb", 95))
    assert JPEG_FORMAT == "bgr8; jpeg compressed bgr8"
    assert gap(bar_colours(decode(message).rgb()), COLOURS) <= 3


def png_claiming(width, height):
    real, head = compressed(BGR, suffix=".png").data, b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return changed(compressed(BGR), data=real[:12] + head + struct.pack(">I", zlib.crc32(head)) + real[33:])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (changed(image(BARS), step=10), "step is 10"),
        (changed(image(BARS, padding=6), step=384), "rows of 390 bytes"),
        (changed(image(BARS), data=b"abc"), "data is short"),
        (changed(image(BARS), height=0), "128x0"),
        (changed(image(BARS), encoding="hsv8"), "unknown encoding 'hsv8'"),
        (changed(image(BARS), width=16000, height=16000, step=48000), "past the limit"),
        (changed(image(BARS, "yuyv"), width=127), "even"),
        (changed(image(BARS, "mono16"), encoding="16UC1"), "depth image"),
        (compressed(BGR, "16UC1; compressedDepth png"), "depth image"),
        (changed(compressed(BGR), data=b"hello"), "is not JPEG"),
        (png_claiming(12000, 12000), "limit"),
        (png_claiming(900_000, 900_000), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_message_is_named_before_memory_is_taken(message, cause):
    decode(compressed(BGR))  # so that imports don't count
    tracemalloc.start()
    try:
        with pytest.raises(FrameError, match=cause):
            decode(message)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def check_outcome(message):
    try:
        pixels = [decoded.frame().pixels for decoded in Decoder().decode(message)]
    except FrameError as error:
        assert len(str(error)) > 15
    else:
        assert all(each.dtype == np.uint8 and each.shape[2] == 3 and each.size for each in pixels)


lengths = st.integers(0, 9) | st.sampled_from([2**16, 2**32 - 1])


@given(st.sampled_from(ENCODINGS) | st.text(max_size=8), lengths, lengths, st.integers(0, 80), st.data())
def test_any_image_gives_an_image_or_a_refusal(encoding, width, height, step, data):
    size = data.draw(st.sampled_from([0, 2, 3, 6])) * step * min(height, 9) // 2 + data.draw(st.sampled_from([0, 0, 1]))
    fields = {"width": width, "height": height, "step": step, "is_bigendian": data.draw(st.integers(0, 255))}
    check_outcome(changed(image(BARS), encoding=encoding, data=b"\x5a" * size, **fields))


@given(
    st.sampled_from([".jpg", ".png", ".bmp", ".tiff", ".webp"]),
    st.sampled_from(["", "h264", "hevc", "bayer_rggb8; png compressed ", "mono16; png"]) | st.text(max_size=20),
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=4),
    st.none() | st.integers(0, 900),
)
def test_any_compressed_message_gives_an_image_or_a_refusal(suffix, spelling, damage, cut):
    data = bytearray(compressed(BGR[:8, 12:20], suffix=suffix).data)
    for place, value in damage:
        data[place % len(data)] = value
    check_outcome(CompressedImage(header=header(), format=spelling, data=bytes(data[:cut])))


def test_an_unknown_encoding_goes_to_cv_bridge(monkeypatch):
    monkeypatch.setattr(
        raw, "_cv_bridge", lambda: SimpleNamespace(imgmsg_to_cv2=lambda message, wanted: {"bgr8": BGR}[wanted])
    )
    assert np.array_equal(decode(changed(image(BARS), encoding="vendor8")).rgb(), BARS)


DEBIAN = """
import json, sys
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
images = [Image(**fields | {"data": bytes(fields["data"])}) for fields in json.load(sys.stdin)]
print(json.dumps([CvBridge().imgmsg_to_cv2(image, "rgb8").tolist() for image in images]))
"""


def test_our_conversions_are_cv_bridges():
    if subprocess.run(
        ["sh", "-c", "/usr/bin/python3 -I -c 'import cv_bridge, sensor_msgs.msg'"], capture_output=True
    ).returncode:
        pytest.skip("needs Debian's python3-cv-bridge and python3-sensor-msgs")
    pixels = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    sent = [image(pixels, name) for name in ENCODINGS if name not in messages.YUV or name == "yuv422"]  # all it knows
    fields = [
        {name: value for name, value in vars(m).items() if name != "header"} | {"data": list(m.data)} for m in sent
    ]
    answer = subprocess.run(
        ["/usr/bin/python3", "-I", "-c", DEBIAN], input=json.dumps(fields), capture_output=True, text=True
    )
    assert answer.returncode == 0, answer.stderr
    for message, theirs in zip(sent, json.loads(answer.stdout), strict=True):
        assert gap(decode(message).rgb(), theirs) <= message.encoding.endswith("16"), message.encoding


@pytest.mark.parametrize("original", ["rgb8", "bgr8"])
def test_image_transports_tiff_is_stored_in_the_cameras_own_order(original):
    stored = BARS if original == "rgb8" else BARS[..., ::-1]
    message = messages.compressed(stored, f"{original}; tiff compressed ", ".tiff")
    assert np.array_equal(Decoder().decode(message)[0].frame().rgb(), BARS)


def test_a_jpeg_with_stray_bytes_prints_nothing(capfd):
    message = messages.compressed(BARS[..., ::-1])
    stray = message.data[:-2].replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1) + b"\x55" * 40 + b"\xff\xd9"
    message = changed(message, data=stray)
    assert gap(bar_colours(Decoder().decode(message)[0].frame().rgb()), COLOURS) <= 4
    assert capfd.readouterr().err == ""


def test_a_jpeg_can_stay_yuv_and_what_cannot_is_decoded_as_before():
    decoder = Decoder(planar=True, jpeg_planes=True)
    whole = CompressedImage(header=header(), format=JPEG_FORMAT, data=encode_jpeg(BARS, "rgb", 95))
    frame = decoder.decode(whole)[0].frame()
    assert len(frame.planes) == 3
    assert gap(bar_colours(frame.packed().rgb()), COLOURS) <= 3
    assert decoder.decode(changed(whole, format="rgb8; jpeg compressed rgb8"))[0].frame().order == "rgb"
    with pytest.raises(FrameError, match="cut short"):
        decoder.decode(changed(whole, data=whole.data[:-20]))[0].frame()
