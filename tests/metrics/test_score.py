import json
import math

import cv2
import numpy as np
import pytest
from scipy import ndimage

from cluie_ros.io.picture_files.pictures import read_picture, write_picture
from cluie_ros.metrics.quality import compare, uciqe, uiqm

from support import tools
from support.commands import cluie, without
from support.pictures import dive, flat, noisy, scene


def test_mse_is_the_true_one():
    scores = compare(flat(10), flat(30))  # squaring in uint8 would give 144
    assert (scores["mse"], scores["psnr"]) == (400, pytest.approx(20 * math.log10(255 / 20)))


def test_uciqe_of_noisy_grey_is_its_variants_known_figure():
    grey = np.random.default_rng(0).integers(127, 130, (256, 256, 3), np.uint8)
    assert uciqe(grey) == pytest.approx(0.51, abs=0.01)


def test_uiqm_is_its_definition_block_by_block():
    picture = noisy(dive(256, 256).clear(0), 2)
    red, green, blue = planes = picture.astype(float).transpose(2, 0, 1)
    opponents = [np.sort(each, axis=None) for each in (red - green, (red + green) / 2 - blue)]
    means = [each[6554:-6553].mean() for each in opponents]
    spread = sum(((each - mean) ** 2).mean() for each, mean in zip(opponents, means, strict=True))
    blocks = [np.s_[y : y + 10, x : x + 10] for y in range(0, 250, 10) for x in range(0, 250, 10)]
    sharpness = 0
    for weight, plane in zip((0.299, 0.587, 0.144), planes, strict=True):
        edges = np.hypot(ndimage.sobel(plane, 0), ndimage.sobel(plane, 1)) * plane
        sharpness += weight * 2 / 625 * sum(math.log(edges[b].max() / edges[b].min()) for b in blocks if edges[b].min())
    ratios = [np.ptp(picture[b]) / (float(picture[b].max()) + picture[b].min()) for b in blocks]
    contrast = -sum(ratio * math.log(ratio) for ratio in ratios) / 625
    colour = -0.0268 * math.hypot(*means) + 0.1586 * math.sqrt(spread)
    assert uiqm(picture) == pytest.approx(0.0282 * colour + 0.2953 * sharpness + 3.5753 * contrast, abs=1e-3)


@pytest.mark.parametrize("picture", [flat(0), flat(255), flat((2, 90, 140), 1, 1)], ids=["black", "white", "one pixel"])
def test_a_flat_picture_has_finite_scores(picture):
    assert np.isfinite([uciqe(picture), uiqm(picture), *compare(picture, picture).values()]).all()


def test_pairs_and_lone_pictures_as_a_table_and_as_json(tmp_path):
    write_picture(tmp_path / "sets/pairs/input/a.png", scene())
    write_picture(tmp_path / "sets/pairs/reference/a.png", scene() + 10)
    write_picture(tmp_path / "sets/lone/b.png", scene())
    printed = cluie("score", tmp_path / "sets", "--resize", 64, "--json", tmp_path / "scores.json")
    sets = json.loads((tmp_path / "scores.json").read_text())["sets"]
    assert sets["pairs"]["scores"]["raw"]["mse"] == pytest.approx(100, abs=0.5)
    assert sets["lone"]["scores"]["cluie"].keys() == {"uciqe", "uiqm"}
    assert "UIQM: as in FUnIE-GAN" in printed
    assert "pip install pyiqa" in tools.run(*without("pyiqa"), "score", tmp_path / "sets", "--learned", status=1)


def test_the_raw_pictures_score_what_others_measured(tmp_path):
    cluie("score", tools.data("test/uieb90"), "--methods", "raw", "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())["sets"]["uieb90"]["scores"]["raw"]
    assert (round(scores["psnr"], 2), round(scores["ssim"], 3)) == (16.22, 0.733)


def test_explain_draws_what_the_network_does(tmp_path):
    pytest.importorskip("torch")
    write_picture(tmp_path / "in.png", scene())
    drawn = []
    for blocks in ([1], [1, 5, 9]):
        cluie("explain", tmp_path / "in.png", "-o", tmp_path / "out.png", "--size", 32, "--blocks", *blocks)
        drawn.append(read_picture(tmp_path / "out.png"))
    assert drawn[1].size > 1.5 * drawn[0].size
    assert cv2.meanStdDev(drawn[0])[1].min() > 20
    assert "21" in cluie("explain", tmp_path / "in.png", "-o", tmp_path / "out.png", "--blocks", 22, status=1)


def test_the_vehicle_measures_beside_raw_and_a_stretch(tmp_path):
    write_picture(tmp_path / "dive/a.png", noisy(scene(320, 180), 2))
    printed = cluie("score", "--vehicle", tmp_path / "dive", "--mode", "levels", "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())["sets"]["dive"]["scores"]
    assert [scores["raw"][name] for name in ("intrusion", "burnt", "fall_off", "water_light")] == [0, 0, 1, 1]
    assert scores["stretch"]["intrusion"] > 15 > 4 > scores["cluie"]["intrusion"]
    assert scores["cluie"]["chart"] < scores["raw"]["chart"]
    assert 0 < scores["raw"]["markers"] <= scores["raw"]["markers_laid"] == 6
    assert "fall-off" in printed
