"""Still images keep all that photogrammetry needs."""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from cluie_ros import Enhancer
from cluie_ros.io.image_files.images import read_image, write_image

from support.commands import cluie
from support.images import gap, noisy, psnr, scene

RAW = noisy(scene(), 2)
LEVELS = Enhancer(mode="levels").enhance(RAW)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">roll 3.5</x:xmpmeta>'
GPS, EXIF, FOCAL_LENGTH, ORIENTATION = 0x8825, 0x8769, 0x920A, 0x0112


def enhance(source, *options, suffix=None):
    target = source.with_name(f"out{suffix or source.suffix}")
    return target, cluie("enhance", source, "-o", target, "--mode", "levels", "--overwrite", *options)


def survey(path, orientation):
    exif = Image.Exif()
    exif.update(
        {ORIENTATION: orientation, 0x010F: "Maker", GPS: {1: "N", 2: (59.0, 54.0, 1.5)}, EXIF: {FOCAL_LENGTH: 2.97}}
    )
    Image.fromarray(RAW).save(path, exif=exif, icc_profile=PROFILE, quality=98)
    if path.suffix == ".jpg":
        insert(path, segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + XMP))
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_metadata_and_the_stored_size_are_kept(suffix, tmp_path):
    out, printed = enhance(survey(tmp_path / "in.jpg", 6), suffix=suffix)
    out.replace(again := tmp_path / f"again{suffix}")  # and from that format too
    with Image.open(enhance(again, "--strength", 0)[0]) as image:
        exif = image.getexif()
        assert (exif[ORIENTATION], exif[0x010F], exif.get_ifd(GPS)[2]) == (6, "Maker", (59, 54, 1.5))
        assert float(exif.get_ifd(EXIF)[FOCAL_LENGTH]) == pytest.approx(2.97)
        assert image.info["icc_profile"] == PROFILE
        if int(Image.__version__.partition(".")[0]) >= 11:  # before which it reads none
            assert image.info["xmp"] == XMP
        assert XMP in Path(image.filename).read_bytes()
        assert ((exif[256], exif[257]) if suffix == ".tif" else image.size) == (160, 120)
    assert "warning" not in printed


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_shows_the_same_way_up(orientation, suffix, tmp_path):
    source = survey(tmp_path / "in.png", orientation)
    out, printed = enhance(source, suffix=suffix)
    upright = np.array(ImageOps.exif_transpose(Image.open(source)))
    # Pillow turns a TIFF as it reads it, and version 9 would then turn it again.
    shown = Image.open(out).convert("RGB") if suffix == ".tif" else ImageOps.exif_transpose(Image.open(out))
    assert gap(shown, Enhancer(mode="levels").enhance(upright)) == 0
    assert ("can't keep it: metadata" in printed) == (suffix == ".bmp")


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("bits", [12, 16])
def test_sixteen_bits_stay_sixteen(bits, suffix, tmp_path):
    fine = RAW + np.random.default_rng(0).uniform(-0.4, 0.4, RAW.shape)
    cv2.imwrite(str(source := tmp_path / f"in{suffix}"), (fine[..., ::-1] * (2**bits - 1) / 255).astype(np.uint16))
    result = cv2.imread(str(enhance(source)[0]), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert result.dtype == np.uint16
    assert len(np.unique(result)) > 2000
    assert np.abs(result / (2**bits - 1) * 255 - LEVELS).mean() < 2
    stated = cv2.imread(str(enhance(source, "--bit-depth", 16, "--strength", 0)[0]), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(stated, raw := cv2.imread(str(source), cv2.IMREAD_UNCHANGED))
    masked = cv2.imread(str(enhance(source, "--mask", "0,0,1,0.5")[0]), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(masked[:60], raw[:60])
    assert np.abs(read_image(enhance(source, suffix=".bmp")[0]) - LEVELS.astype(int)).mean() < 2


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_colour_is_not_multiplied_by_alpha(scale, tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", np.dstack([RAW, np.full_like(RAW[..., 0], 128)]) * scale, extrasamples=[2])
    result = tifffile.imread(enhance(tmp_path / "in.tif")[0]) / scale
    assert gap(result[..., :3], LEVELS) <= 2
    assert gap(result[..., 3], 128) == 0


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_every_page_of_a_tiff(scale, tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", np.array([RAW, RAW[::-1]]) * scale, photometric="rgb")
    plain = Enhancer(mode="levels", contrast=0).enhance(RAW)
    with tifffile.TiffFile(enhance(tmp_path / "in.tif", "--contrast", 0)[0]) as out:
        assert gap([page.asarray() / scale for page in out.pages], [plain, plain[::-1]]) <= 2
    assert "further pages" in enhance(tmp_path / "in.tif", suffix=".png")[1]


def test_a_grey_image_stays_grey_and_signed_samples_are_refused(tmp_path):
    Image.fromarray(RAW[..., 1]).save(tmp_path / "in.png")
    assert Image.open(enhance(tmp_path / "in.png")[0]).mode == "L"
    tifffile.imwrite(tmp_path / "in.tif", RAW[..., 0].astype(np.int32))
    assert "int32" in cluie("enhance", tmp_path / "in.tif", "-o", tmp_path / "a.tif", status=1)


def test_files_that_are_passed_over_are_named(tmp_path):
    write_image(tmp_path / "in/a.png", RAW)
    (tmp_path / "in/b.CR2").write_bytes(b"raw")
    assert "can be read: b.CR2." in cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", "--mode", "levels")
    assert gap(read_image(tmp_path / "out/a.png"), LEVELS) == 0


def segment(kind, body):
    return bytes([0xFF, kind]) + (len(body) + 2).to_bytes(2, "big") + body


def insert(jpeg, segments):
    content = jpeg.read_bytes()
    jpeg.write_bytes(content[:20] + segments + content[20:])  # after the JFIF header


def test_a_jpeg_keeps_what_it_can_and_names_the_rest_once(tmp_path):
    resources = [b"8BIM\x04\x04\0\0\0\0\0\x0a\x1c\x02\x74\0\x05(c) A", b"8BIM\x04\x0c\0\0\0\0\0\x04old!"]
    extension = segment(0xE1, b"http://ns.adobe.com/xmp/extension/\0" + bytes(40) + b"second part")
    more = segment(0xED, b"Photoshop 3.0\0" + b"".join(resources)) + extension + segment(0xFE, b"dive 4")
    xmp = b'<d xmpNote:HasExtendedXMP="0" GCamera:MicroVideoOffset="4" dc:a="b"/>'
    Image.fromarray(RAW).save(source := tmp_path / "in.jpg", dpi=(300, 300))
    insert(source, segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + xmp) + more + segment(0xE6, b"GoPro"))
    source.write_bytes(source.read_bytes() + b"clip")
    out, printed = enhance(source)
    assert [each in out.read_bytes() for each in (b"(c) A", extension, b"dive 4", b"HasExtended")] == [True] * 4
    assert [each in out.read_bytes() for each in (b"old!", b"MicroVideo")] == [False] * 2
    assert (printed.count("warning"), Image.open(out).info["dpi"]) == (1, (300, 300))
    assert "keep it: a maker's APP6 segment, data after the image\n" in printed
    out, printed = enhance(source, suffix=".png")
    assert "IPTC, extended XMP, a comment" in printed
    assert b"HasExtended" not in out.read_bytes()


def test_the_thumbnail_is_renewed(tmp_path):
    old = cv2.imencode(".jpg", RAW[..., ::-1])[1].tobytes()
    directories = struct.pack("<IHHHIIIHHHIIHHIII", 8, 1, 274, 3, 1, 1, 26, 2, 513, 4, 1, 56, 514, 4, 1, len(old), 0)
    Image.fromarray(RAW).save(tmp_path / "in.jpg", exif=b"Exif\0\0II*\0" + directories + old)
    out, printed = enhance(tmp_path / "in.jpg")
    exif = Image.open(out).info["exif"][6:]
    at, length = struct.unpack_from("<I8xI", exif, 36)
    small = np.array(Image.open(io.BytesIO(exif[at : at + length])))
    assert psnr(small, LEVELS) > psnr(small, RAW) + 10
    assert old not in exif
    assert "warning" not in printed


def test_an_orientation_in_xmp_alone_and_a_pngs_texts_stay_true(tmp_path):
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("XML:com.adobe.xmp", '<d tiff:Orientation="6"/>')
    texts.add_text("Author", "the survey")
    Image.fromarray(RAW).save(tmp_path / "in.png", pnginfo=texts)
    out, printed = enhance(tmp_path / "in.png", "--strength", 0)
    assert gap(Image.open(out), RAW) == 0
    assert Image.open(out).info["Author"] == "the survey"
    assert "warning" not in printed


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_a_geotiff_keeps_its_place_its_mask_its_overview_and_its_empty_border(scale, tmp_path):
    valid = np.pad(np.ones((80, 120), bool), 20)
    mosaic = np.maximum(RAW, 1) * valid[..., None] * scale
    tags = [
        (33550, "d", 3, (0.01, 0.01, 0)),
        (33922, "d", 6, (0, 0, 0, 512345.678, 6123456.789, 0)),
        (42113, "s", 0, "0"),
    ]
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(mosaic, photometric="rgb", tile=(32, 32), extratags=tags, metadata=None)
        file.write(valid, photometric="mask", subfiletype=4, metadata=None)
        file.write(mosaic[::2, ::2], photometric="rgb", subfiletype=1, metadata=None)
    out, printed = enhance(tmp_path / "in.tif", "--contrast", 0)
    with tifffile.TiffFile(out) as file:
        image, mask, overview, _ = (page.asarray() for page in file.pages)
        assert [file.pages[0].tags[tag[0]].value for tag in tags] == [tag[3] for tag in tags]
        assert [page.subfiletype for page in file.pages] == [0, 4, 1, 5]
    assert np.array_equal(mask, valid)
    assert not (image[~valid].any())
    assert image[valid].all()
    assert psnr(Enhancer(mode="levels", contrast=0).enhance(RAW[20:100, 20:140]), image[20:100, 20:140] / scale) > 30
    assert gap(overview / scale, cv2.resize(image / scale, (80, 60))) < 1
    assert "warning" not in printed
    assert "its mask, georeferencing" in enhance(tmp_path / "in.tif", suffix=".png")[1]


def test_a_mask_painted_white_on_a_clear_layer_goes_together_with_a_rectangle(tmp_path):
    layer = np.full((12, 16, 4), 255, np.uint8)
    layer[:3, :, 3] = 0
    Image.fromarray(layer).save(tmp_path / "my mask.png")
    write_image(tmp_path / "in.png", RAW)
    out = read_image(enhance(tmp_path / "in.png", "--mask", "0,0.75,1,0.25", "--mask", tmp_path / "my mask.png")[0])
    assert [gap(out[rows], RAW[rows]) > 0 for rows in (np.s_[:30], np.s_[30:90], np.s_[90:])] == [False, True, False]
