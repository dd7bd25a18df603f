"""From a chart's file to the output as a viewer shows it, the error is the one that was printed."""

import io
import re
import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from cluie_ros.calibration.charts import COLORCHECKER
from cluie_ros.calibration.sighting import on_image
from cluie_ros.io.image_files.images import read_image
from cluie_ros.metrics.chart import colour_errors

from support.charts import photographed
from support.commands import cluie
from support.videos import ffmpeg, first_image, probe

IMAGE, CORNERS = photographed()
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
# The colorants of each space under D50, and its gamma.
ADOBE = [[0.6097, 0.3111, 0.0195], [0.2053, 0.6257, 0.0609], [0.1492, 0.0632, 0.7446]], 2.2
PROPHOTO = [[0.7977, 0.2880, 0], [0.1352, 0.7119, 0], [0.0313, 0.0001, 0.8249]], 1.8


def profile_of(colorants, gamma):
    data = bytearray(SRGB.tobytes())
    for name, colorant in zip((b"rXYZ", b"gXYZ", b"bXYZ"), colorants, strict=True):
        (at,) = struct.unpack_from(">I", data, data.index(name) + 4)
        struct.pack_into(">3i", data, at + 8, *(round(65536 * each) for each in colorant))
    struct.pack_into(">HHi", data, data.index(b"para") + 8, 0, 0, round(gamma * 65536))
    return bytes(data)


def through_a_map(source, output, *options):
    """Gives the error that was printed."""
    saved, corners = source.with_name("site.yaml"), ",".join(f"{each:.0f}" for each in CORNERS.ravel())
    printed = cluie("calibrate", source, "-o", saved, "--corners", corners, "--overwrite")
    cluie("enhance", source, "-o", output, "--map", saved, *options)
    return float(re.search(r"([\d.]+) after", printed)[1])


def error_of(shown):
    x, y = np.rint(on_image(CORNERS, COLORCHECKER.places)).astype(int).T
    return colour_errors(cv2.blur(shown, (9, 9))[y, x], 255 * COLORCHECKER.true).mean()


@pytest.mark.parametrize("space", [ADOBE, PROPHOTO], ids=["Adobe RGB", "ProPhoto"])
def test_wide_gamut_stills(space, tmp_path):
    profile = profile_of(*space)
    stored = ImageCms.profileToProfile(Image.fromarray(IMAGE), SRGB, io.BytesIO(profile))
    stored.save(tmp_path / "in.png", icc_profile=profile)
    printed = through_a_map(tmp_path / "in.png", tmp_path / "out.png")
    output = Image.open(tmp_path / "out.png")
    shown = ImageCms.profileToProfile(output, io.BytesIO(output.info["icc_profile"]), SRGB)
    assert error_of(np.asarray(shown)) <= printed + 0.2 < 3


def test_twelve_bits_in_sixteen(tmp_path):
    cv2.imwrite(str(tmp_path / "in.png"), np.rint(IMAGE[..., ::-1] * (4095 / 255)).astype(np.uint16))
    assert through_a_map(tmp_path / "in.png", tmp_path / "out.png") + 0.2 >= error_of(read_image(tmp_path / "out.png"))
    # A darker still, which alone would be judged to have 10 bits, gets the same transform.
    cv2.imwrite(str(tmp_path / "dark.png"), np.full((32, 32, 3), (901, 951, 703), np.uint16))
    cv2.imwrite(str(tmp_path / "twin.png"), np.full((32, 32, 3), (56, 59, 44), np.uint8))
    for name in ("dark", "twin"):
        cluie("enhance", tmp_path / f"{name}.png", "-o", tmp_path / f"{name}_out.png", "--map", tmp_path / "site.yaml")
    dark, twin = (read_image(tmp_path / f"{name}_out.png").astype(int) for name in ("dark", "twin"))
    assert np.abs(dark - twin).max() <= 2


def hlg_video(path, rgb):
    """By BT.2408: BT.709's light in BT.2020's primaries, with white at 203 of 1000 cd/m2."""
    tones = rgb / 255
    light = np.where(tones <= 0.04045, tones / 12.92, ((tones + 0.055) / 1.055) ** 2.4)
    shown = 0.203 * light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    scene = shown * (shown @ [0.2627, 0.678, 0.0593] + 1e-9)[..., None] ** (1 / 1.2 - 1)
    signal = np.where(
        scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(np.abs(12 * scene - 0.28466892)) + 0.55991073
    )
    tags = "setparams=color_primaries=bt2020:color_trc=arib-std-b67:colorspace=bt2020nc"
    source = "-f", "rawvideo", "-pix_fmt", "rgb48le", "-s", "{1}x{0}".format(*rgb.shape), "-i", "-"
    filters = f"scale=out_color_matrix=bt2020,format=yuv420p10le,{tags}"
    ffmpeg(*source, "-vf", filters, "-c:v", "ffv1", path, data=np.rint(65535 * signal).astype("<u2").tobytes() * 4)
    return path


def test_hlg_video_and_stills_from_it(tmp_path):
    video = hlg_video(tmp_path / "in.mkv", IMAGE)
    printed = through_a_map(video, tmp_path / "out.mkv")
    (stream,) = probe(tmp_path / "out.mkv")
    tags = [stream[name] for name in ("pix_fmt", "color_primaries", "color_transfer", "color_space")]
    assert tags == ["yuv420p10le", "bt709", "iec61966-2-1", "bt709"]
    assert error_of(first_image(tmp_path / "out.mkv")) <= printed + 0.4 < 3.5
    through_a_map(video, tmp_path / "stills", "--pictures", "png")
    assert error_of(read_image(min((tmp_path / "stills").iterdir()))) <= printed + 0.2


def test_white_in_hlg_is_white_in_a_still(tmp_path):
    video = hlg_video(tmp_path / "in.mkv", np.full((32, 32, 3), 255))
    cluie("enhance", video, "-o", tmp_path / "out", "--pictures", "png", "--mode", "levels", "--strength", 0)
    assert read_image(min((tmp_path / "out").iterdir())).min() >= 240
