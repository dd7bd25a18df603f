"""TIFF in the layouts that cameras and mapping programs write."""

import numpy as np
import pytest
import tifffile

from cluie_ros import Enhancer
from cluie_ros.base.provenance import read_record
from cluie_ros.io.image_files import mosaic

from support.commands import cluie
from support.images import dive, gap, noisy, psnr, scene

RAW = noisy(scene(96, 64), 3)
PLAIN = "--mode", "levels", "--contrast", 0
EXPECTED = Enhancer(mode="levels", contrast=0).enhance(RAW)
PLACE = [(33550, "d", 3, (0.01, 0.01, 0))]


def enhanced(tmp_path, samples, *options, **layout):
    tifffile.imwrite(tmp_path / "in.tif", samples, **{"photometric": "rgb"} | layout)
    cluie("enhance", tmp_path / "in.tif", "-o", tmp_path / "out.tif", "--overwrite", *options)
    return tifffile.imread(tmp_path / "out.tif")


@pytest.mark.parametrize(
    "layout",
    [{"planarconfig": "separate"}, {"byteorder": ">"}, {"bigtiff": True}, {"compression": "lzw", "predictor": True}],
    ids=str,
)
def test_any_layout_gives_the_same_pixels(layout, tmp_path):
    deep = RAW * np.uint16(257)
    stored = np.moveaxis(deep, 2, 0) if "planarconfig" in layout else deep
    assert gap(enhanced(tmp_path, stored, *PLAIN, **layout) / 257, EXPECTED) <= 2
    assert np.array_equal(enhanced(tmp_path, stored, "--strength", 0, *PLAIN, **layout), deep)


@pytest.mark.parametrize("white", [1, 255])
def test_floats_stay_floats_and_so_does_what_is_no_number(white, tmp_path):
    samples = (RAW * (white / 255)).astype(np.float32)
    samples[0, 0] = np.nan
    result = enhanced(tmp_path, samples, *PLAIN)
    assert (result.dtype, np.isnan(result).sum()) == (np.float32, 3)
    assert gap(result[1:] * (255 / white), EXPECTED[1:]) <= 3
    assert np.array_equal(enhanced(tmp_path, samples, "--strength", 0, *PLAIN), samples, equal_nan=True)


def test_tiles_stay_tiles_and_a_clear_border_is_no_scene(tmp_path):
    bordered = np.pad(np.dstack([RAW, np.full(RAW.shape[:2], 255, np.uint8)]), [(32, 32), (32, 32), (0, 0)])
    bordered[:16, :, :3] = 255
    result = enhanced(tmp_path, bordered, *PLAIN, tile=(32, 32), extrasamples=["unassalpha"])
    assert np.array_equal(result[:32], bordered[:32])
    assert (
        gap(result[..., :3], Enhancer(mode="levels", contrast=0, mask=bordered[..., 3]).enhance(bordered[..., :3])) == 0
    )
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.pages[0].chunks[:2] == (32, 32)


@pytest.mark.parametrize(
    "layout",
    [
        {"tile": (96, 96), "compression": "zlib"},
        {"rowsperstrip": 7, "compression": "zlib"},
        {},
        {"planarconfig": "separate"},
    ],
    ids=["tiles", "strips", "one strip", "planes"],
)
def test_a_mosaic_by_tiles_is_the_whole_image_with_no_seams(layout, tmp_path, monkeypatch):
    raw = np.dstack([dive(1300, 600).frame(0), np.pad(np.full((600, 1000), 255, np.uint8), [(0, 0), (300, 0)])])
    stored = np.moveaxis(raw, 2, 0) if "planarconfig" in layout else raw
    layout |= {"extrasamples": ["unassalpha"], "extratags": PLACE}
    whole = enhanced(tmp_path, stored, "--contrast", 0, "--size", 64, **layout)
    monkeypatch.setattr(mosaic, "MAX_PIXELS", 10_000)
    by_tiles = enhanced(tmp_path, stored, "--size", 64, **layout)
    assert gap(by_tiles, whole) <= 3
    assert psnr(by_tiles, whole) > 50
    assert read_record(tmp_path / "out.tif")["settings"]["contrast"] == 0
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (file.pages[0].chunks[:2], file.pages[0].tags[33550].value) == ((256, 256), PLACE[0][3])
