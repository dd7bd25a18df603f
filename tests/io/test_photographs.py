"""Still pictures keep all that photogrammetry needs."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from cluie_ros import Enhancer
from cluie_ros.io.picture_files.pictures import read_picture, write_picture

from support.commands import cluie
from support.pictures import gap, noisy, scene

RAW = noisy(scene(), 2)
LEVELS = Enhancer(mode="levels").enhance(RAW)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">roll 3.5</x:xmpmeta>'
GPS, EXIF, FOCAL_LENGTH, ORIENTATION = 0x8825, 0x8769, 0x920A, 0x0112


def enhance(source, *options, suffix=None):
    target = source.with_name(f"out{suffix or source.suffix}")
    return target, cluie("enhance", source, "-o", target, "--mode", "levels", *options)


def survey(path, orientation):
    exif = Image.Exif()
    exif.update(
        {ORIENTATION: orientation, 0x010F: "Maker", GPS: {1: "N", 2: (59.0, 54.0, 1.5)}, EXIF: {FOCAL_LENGTH: 2.97}}
    )
    Image.fromarray(RAW).save(path, exif=exif, icc_profile=PROFILE, xmp=XMP, quality=98)
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_metadata_and_the_stored_size_are_kept(suffix, tmp_path):
    out, printed = enhance(survey(tmp_path / "in.jpg", 6), suffix=suffix)
    out.replace(again := tmp_path / f"again{suffix}")  # and from that format too
    with Image.open(enhance(again, "--strength", 0)[0]) as picture:
        exif = picture.getexif()
        assert (exif[ORIENTATION], exif[0x010F], exif.get_ifd(GPS)[2]) == (6, "Maker", (59, 54, 1.5))
        assert float(exif.get_ifd(EXIF)[FOCAL_LENGTH]) == pytest.approx(2.97)
        assert (picture.info["icc_profile"], picture.info["xmp"]) == (PROFILE, XMP)
        assert ((exif[256], exif[257]) if suffix == ".tif" else picture.size) == (160, 120)
    assert "warning" not in printed


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_shows_the_same_way_up(orientation, suffix, tmp_path):
    source = survey(tmp_path / "in.png", orientation)
    out, printed = enhance(source, suffix=suffix)
    upright = np.array(ImageOps.exif_transpose(Image.open(source)))
    assert gap(ImageOps.exif_transpose(Image.open(out)), Enhancer(mode="levels").enhance(upright)) == 0
    assert ("can't keep it: metadata" in printed) == (suffix == ".bmp")


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("bits", [12, 16])
def test_sixteen_bits_stay_sixteen(bits, suffix, tmp_path):
    fine = RAW + np.random.default_rng(0).uniform(-0.4, 0.4, RAW.shape)
    cv2.imwrite(str(source := tmp_path / f"in{suffix}"), (fine[..., ::-1] * (2**bits - 1) / 255).astype(np.uint16))
    result = cv2.imread(str(enhance(source)[0]), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert (result.dtype, len(np.unique(result)) > 2000) == (np.uint16, True)
    assert np.abs(result / 257 - LEVELS).mean() < 2
    stated = cv2.imread(str(enhance(source, "--bit-depth", 16, "--strength", 0)[0]), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(stated, cv2.imread(str(source), cv2.IMREAD_UNCHANGED))


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_colour_is_not_multiplied_by_alpha(scale, tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", np.dstack([RAW, np.full_like(RAW[..., 0], 128)]) * scale, extrasamples=[2])
    result = tifffile.imread(enhance(tmp_path / "in.tif")[0]) / scale
    assert (gap(result[..., :3], LEVELS) <= 2, gap(result[..., 3], 128)) == (True, 0)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_every_page_of_a_tiff(scale, tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", np.array([RAW, RAW[::-1]]) * scale, photometric="rgb")
    with tifffile.TiffFile(enhance(tmp_path / "in.tif")[0]) as out:
        assert gap([page.asarray() / scale for page in out.pages], [LEVELS, LEVELS[::-1]]) <= 2
    assert "further pages" in enhance(tmp_path / "in.tif", suffix=".png")[1]


def test_a_grey_picture_stays_grey_and_floats_are_refused(tmp_path):
    Image.fromarray(RAW[..., 1]).save(tmp_path / "in.png")
    assert Image.open(enhance(tmp_path / "in.png")[0]).mode == "L"
    tifffile.imwrite(tmp_path / "in.tif", RAW[..., 0].astype(np.float32))
    assert "float32" in cluie("enhance", tmp_path / "in.tif", "-o", tmp_path / "a.tif", status=1)


def test_files_that_are_passed_over_are_named(tmp_path):
    write_picture(tmp_path / "in/a.png", RAW)
    (tmp_path / "in/b.CR2").write_bytes(b"raw")
    assert "can be read: b.CR2." in cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", "--mode", "levels")
    assert gap(read_picture(tmp_path / "out/a.png"), LEVELS) == 0
