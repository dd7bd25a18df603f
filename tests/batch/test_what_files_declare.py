"""Transfer curves, what a bag holds beside its messages, and video that plays on a phone."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image, ImageCms

from cluie_ros.io.image_files.images import read_image, write_image

from support.commands import cluie
from support.images import gap, noisy, psnr, scene
from support.videos import draw, ffmpeg, first_image, probe

PHOTO = noisy(scene(96, 64), 3)
LEVELS = "--mode", "levels"


def to_light(levels):
    tones = levels / 255
    return np.where(tones <= 0.04045, tones / 12.92, ((tones + 0.055) / 1.055) ** 2.4)


def to_levels(light):
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def profile_of_gamma(gamma):
    """sRGB's primaries. Its three channels share one parametric curve, which becomes a plain power."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    at = profile.index(b"para")
    return profile[: at + 8] + struct.pack(">HHi", 0, 0, round(gamma * 65536)) + profile[at + 16 :]


def write_png(path, gamma, declared):
    chunks = {
        "gAMA": b"gAMA" + struct.pack(">I", round(100_000 / gamma)),
        "cICP": b"cICP" + bytes([1, 8, 0, 1]),
        "iCCP": b"iCCP" + b"linear\0\0" + zlib.compress(profile_of_gamma(gamma)),
    }
    chunk = chunks[declared]
    data = cv2.imencode(".png", np.rint(65535 * to_light(PHOTO[..., ::-1]) ** (1 / gamma)).astype(np.uint16))[
        1
    ].tobytes()
    path.write_bytes(
        data[:33] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
    )


@pytest.mark.parametrize(("gamma", "declared"), [(1, "gAMA"), (1, "cICP"), (1, "iCCP"), (1.8, "iCCP")])
def test_an_image_in_another_curve_comes_out_as_its_srgb_twin(gamma, declared, tmp_path):
    write_image(tmp_path / "twin.png", PHOTO)
    write_png(tmp_path / "in.png", gamma, declared)
    cluie("enhance", tmp_path / "twin.png", "-o", tmp_path / "expected.png", *LEVELS)
    for name, options in (("out.png", ()), ("out.bmp", ()), ("same.png", ("--strength", 0))):
        cluie("enhance", tmp_path / "in.png", "-o", tmp_path / name, *LEVELS, *options)
    expected = read_image(tmp_path / "expected.png")
    stored, before, same = (
        cv2.imread(str(tmp_path / name), -1)[..., ::-1] for name in ("out.png", "in.png", "same.png")
    )
    assert psnr(to_levels((stored / 65535) ** gamma).round().astype(np.uint8), expected) > 42
    assert declared.encode() in (tmp_path / "out.png").read_bytes()
    assert psnr(read_image(tmp_path / "out.bmp"), expected) > 42  # which can't declare a curve
    assert np.array_equal(before, same)


@pytest.mark.parametrize("gamma", [2.2, 1.961, 2.4], ids=["a monitor's", "FFmpeg's for BT.709", "BT.1886's"])
def test_a_profile_near_srgb_changes_nothing(gamma, tmp_path):
    """Ordinary video isn't converted, so neither is a still from it: one map must fit both."""
    Image.fromarray(PHOTO).save(tmp_path / "tagged.png", icc_profile=profile_of_gamma(gamma))
    write_image(tmp_path / "plain.png", PHOTO)
    for name in ("tagged", "plain"):
        cluie("enhance", tmp_path / f"{name}.png", "-o", tmp_path / f"{name}_out.png", *LEVELS)
    assert gap(read_image(tmp_path / "tagged_out.png"), read_image(tmp_path / "plain_out.png")) == 0


def test_stills_from_hlg_video_are_converted_to_srgb(tmp_path):
    tags = "-color_trc", "arib-std-b67", "-color_primaries", "bt2020", "-colorspace", "bt2020nc"
    video = draw(tmp_path / "hlg.mkv", "-c:v", "ffv1", "-pix_fmt", "yuv420p10le", *tags, images=[PHOTO])
    command = "enhance", video, "-o", tmp_path / "out", "--pictures", "png", "--strength", 0, *LEVELS
    cluie(*command)
    (still,) = (tmp_path / "out").iterdir()
    found, unconverted = (cv2.cvtColor(each, cv2.COLOR_RGB2HSV)[..., 1].mean() for each in (read_image(still), PHOTO))
    assert found > 1.2 * unconverted  # BT.2020's wider primaries look pale until they are converted


@pytest.mark.parametrize(("layout", "size"), [("yuvj422p", (96, 64)), ("yuvj444p", (96, 64)), ("yuvj444p", (95, 63))])
def test_an_8_bit_mp4_is_4_2_0(layout, size, tmp_path):
    source = draw(tmp_path / "in.avi", "-c:v", "mjpeg", "-q:v", 1, "-pix_fmt", layout, images=[scene(*size)] * 3)
    cluie("enhance", source, "-o", tmp_path / "out.mp4", "--strength", 0, *LEVELS)
    (stream,) = probe(tmp_path / "out.mp4")
    assert (stream["pix_fmt"].replace("j", ""), stream["width"], stream["height"]) == ("yuv420p", 96, 64)
    assert psnr(first_image(tmp_path / "out.mp4")[: size[1], : size[0]], first_image(source)) > 33


def test_a_larger_frame_later_sets_the_size_and_no_frame_is_distorted(tmp_path):
    for name, size in (("a", (64, 48)), ("b", (192, 108))):
        draw(tmp_path / f"{name}.h264", "-pix_fmt", "yuv420p", images=[scene(*size)] * 5)
    (tmp_path / "in.h264").write_bytes(b"".join((tmp_path / f"{name}.h264").read_bytes() for name in "ab"))
    printed = cluie("enhance", tmp_path / "in.h264", "-o", tmp_path / "out.mp4", "--strength", 0, *LEVELS)
    assert "the frames grow to 192x108" in printed
    assert "enhanced 10 frames" in printed
    raw = ffmpeg("-i", tmp_path / "out.mp4", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    frames = np.frombuffer(raw, np.uint8).reshape(10, 108, 192, 3)
    assert psnr(frames[-1], scene(192, 108)) > 30
    assert frames[0, :, :20].mean() < 3 < frames[0, :, 28:164].min(axis=(0, 1)).max()


@pytest.mark.parametrize("as_folder", [True, False])
def test_a_bags_copy_keeps_what_lies_beside_its_messages(as_folder, tmp_path):
    pytest.importorskip("rosbags")
    from mcap import records
    from mcap.reader import make_reader
    from mcap.stream_reader import StreamReader
    from mcap.writer import Writer

    from support import bags

    bag = bags.write(tmp_path / "dive", bags.dive(bags.frames(3)))
    (file,) = bag.glob("*.mcap")
    with file.open("rb") as original:
        found = list(make_reader(original).iter_messages())
    custom = {"site": "wreck 7"}
    with file.open("wb") as rewritten:
        (writer := Writer(rewritten, enable_data_crcs=True)).start("ros2")
        schema, channel, _ = found[0]
        number = writer.register_schema(schema.name, schema.encoding, schema.data)
        number = writer.register_channel(channel.topic, "cdr", number, channel.metadata | {"serial": "A12"})
        for _, _, message in found:
            writer.add_message(number, message.log_time, message.data, message.publish_time)
        writer.add_attachment(1, 2, "calibration.yaml", "text/yaml", b"fx: 900")
        writer.add_metadata("vehicle", {"name": "rov"})
        writer.add_metadata("rosbag2", {"serialized_metadata": yaml.safe_dump({"custom_data": custom})})
        writer.finish()
    cluie("enhance", bag if as_folder else file, "-o", tmp_path / "out", *LEVELS)
    with next((tmp_path / "out").glob("*.mcap")).open("rb") as copy:
        kept = list(StreamReader(copy, emit_chunks=True, validate_crcs=True).records)

    def of(kind):
        return [each for each in kept if isinstance(each, kind)]

    assert of(records.Attachment) == [records.Attachment(1, 2, "calibration.yaml", "text/yaml", b"fx: 900")]
    assert [each.name for each in of(records.Metadata)] == ["cluie_ros", "vehicle", "rosbag2"]
    assert {each.metadata["serial"] for each in of(records.Channel)} == {"A12"}
    assert all(
        [
            of(records.Chunk)[0].uncompressed_crc,
            of(records.DataEnd)[0].data_section_crc,
            of(records.Footer)[0].summary_crc,
        ]
    )
    listing = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert listing["custom_data"] == custom
    assert "only MCAP can keep" in cluie("enhance", file, "-o", tmp_path / "out.db3", *LEVELS, status=1)
