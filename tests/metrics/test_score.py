import csv
import json
import math
import re

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab

from cluie_ros.io.image_files.images import read_image, write_image
from cluie_ros.metrics.false_red import FalseRed
from cluie_ros.metrics.quality import compare, uciqe, uiqm

from support import tools
from support.commands import cluie, without
from support.images import dive, flat, noisy, scene
from support.videos import draw


def test_mse_is_the_true_one():
    scores = compare(flat(10), flat(30))  # squaring in uint8 would give 144
    assert (scores["mse"], scores["psnr"]) == (400, pytest.approx(20 * math.log10(255 / 20)))


def test_uciqe_of_noisy_grey_is_its_variants_known_figure():
    grey = np.random.default_rng(0).integers(127, 130, (256, 256, 3), np.uint8)
    assert uciqe(grey) == pytest.approx(0.51, abs=0.01)


def test_uiqm_is_its_definition_block_by_block():
    image = noisy(dive(256, 256).clear(0), 2)
    red, green, blue = planes = image.astype(float).transpose(2, 0, 1)
    opponents = [np.sort(each, axis=None) for each in (red - green, (red + green) / 2 - blue)]
    means = [each[6554:-6553].mean() for each in opponents]
    spread = sum(((each - mean) ** 2).mean() for each, mean in zip(opponents, means, strict=True))
    blocks = [np.s_[y : y + 10, x : x + 10] for y in range(0, 250, 10) for x in range(0, 250, 10)]
    sharpness = 0
    for weight, plane in zip((0.299, 0.587, 0.144), planes, strict=True):
        edges = np.hypot(ndimage.sobel(plane, 0), ndimage.sobel(plane, 1)) * plane
        sharpness += weight * 2 / 625 * sum(math.log(edges[b].max() / edges[b].min()) for b in blocks if edges[b].min())
    ratios = [np.ptp(image[b]) / (float(image[b].max()) + image[b].min()) for b in blocks]
    contrast = -sum(ratio * math.log(ratio) for ratio in ratios) / 625
    colour = -0.0268 * math.hypot(*means) + 0.1586 * math.sqrt(spread)
    assert uiqm(image) == pytest.approx(0.0282 * colour + 0.2953 * sharpness + 3.5753 * contrast, abs=1e-3)


@pytest.mark.parametrize("image", [flat(0), flat(255), flat((2, 90, 140), 1, 1)], ids=["black", "white", "one pixel"])
def test_a_flat_image_has_finite_scores(image):
    assert np.isfinite([uciqe(image), uiqm(image), *compare(image, image).values()]).all()


def test_pairs_and_lone_images_as_a_table_and_as_json(tmp_path):
    write_image(tmp_path / "sets/pairs/input/a.png", scene())
    write_image(tmp_path / "sets/pairs/reference/a.png", scene() + 10)
    write_image(tmp_path / "sets/lone/b.png", scene())
    printed = cluie("score", tmp_path / "sets", "--resize", 64, "--json", tmp_path / "scores.json")
    sets = json.loads((tmp_path / "scores.json").read_text())["sets"]
    assert sets["pairs"]["scores"]["raw"]["mse"] == pytest.approx(100, abs=0.5)
    assert sets["lone"]["scores"]["cluie"].keys() == {"uciqe", "uiqm"}
    assert "UIQM: as in FUnIE-GAN" in printed
    assert "pip install pyiqa" in tools.run(*without("pyiqa"), "score", tmp_path / "sets", "--learned", status=1)


def test_the_raw_images_score_what_others_measured(tmp_path):
    cluie("score", tools.data("test/uieb90"), "--methods", "raw", "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())["sets"]["uieb90"]["scores"]["raw"]
    assert (round(scores["psnr"], 2), round(scores["ssim"], 3)) == (16.22, 0.733)


def test_explain_draws_what_the_network_does(tmp_path):
    pytest.importorskip("torch")
    write_image(tmp_path / "in.png", scene())
    explain = "explain", tmp_path / "in.png", "-o", tmp_path / "out.png", "--overwrite", "--weights", "research"
    drawn = []
    for blocks in ([1], [1, 5, 9]):
        cluie(*explain, "--size", 32, "--blocks", *blocks)
        drawn.append(read_image(tmp_path / "out.png"))
    assert drawn[1].size > 1.5 * drawn[0].size
    assert cv2.meanStdDev(drawn[0])[1].min() > 20
    assert "21" in cluie(*explain, "--blocks", 22, status=1)


def test_the_vehicle_measures_beside_raw_and_a_stretch(tmp_path):
    write_image(tmp_path / "dive/a.png", noisy(scene(320, 180), 2))
    printed = cluie("score", "--vehicle", tmp_path / "dive", "--mode", "levels", "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())["sets"]["dive"]["scores"]
    assert [scores["raw"][name] for name in ("intrusion", "burnt", "fall_off", "water_light")] == [0, 0, 1, 1]
    assert scores["stretch"]["intrusion"] > 15 > 4 > scores["cluie"]["intrusion"]
    assert scores["cluie"]["chart"] < scores["raw"]["chart"]
    assert 0 < scores["raw"]["markers"] <= scores["raw"]["markers_laid"] == 6
    assert "fall-off" in printed


def test_several_weights_and_a_folder_of_results_in_one_table(small_weights, tmp_path):
    for number in range(6):
        name = f"={number}.png"
        write_image(tmp_path / "set/input" / name, scene(48, 48, number))
        write_image(tmp_path / "set/reference" / name, clear := dive(48, 48).clear(number))
        write_image(tmp_path / "theirs" / name, noisy(clear, 1 + number))
    outputs = [each for kind in ("csv", "json") for each in (f"--{kind}", tmp_path / f"a.{kind}")]
    entries = f"small={small_weights}", "research", "again=research", f"theirs={tmp_path / 'theirs'}"
    options = "--resize", "native", "--sheet", tmp_path / "a.png", *outputs
    printed = cluie("score", tmp_path / "set", "--compare", *entries, *options)
    report, rows = json.loads((tmp_path / "a.json").read_text()), list(csv.reader((tmp_path / "a.csv").open()))
    assert printed.count("non-commercial") == 1
    assert "again is the weights research" in printed
    assert (report["weights"]["again"][:16], rows[1][:2], len(rows)) == ("weights research", ["set", "'=0.png"], 7)
    column = {name: np.array([float(row[n]) for row in rows[1:]]) for n, name in enumerate(rows[0]) if "psnr" in name}
    gains = column[f"theirs (the folder {tmp_path / 'theirs'}) psnr"] - column["raw psnr"]
    found = {(each["method"], each["less"]): each for each in report["differences"] if each["measure"] == "psnr"}
    assert found["theirs", "raw"]["mean"] == pytest.approx(gains.mean())
    assert np.ptp(found["theirs", "raw"]["interval"]) == pytest.approx(2 * 1.96 * gains.std(ddof=1) / 6**0.5, rel=0.2)
    assert (found["again", "research"]["interval"], Image.open(tmp_path / "a.png").size) == ([0, 0], (7 * 256, 6 * 192))
    (tmp_path / "theirs/=3.png").unlink()
    assert "=3.png has no results" in cluie("score", tmp_path / "set", "--compare", entries[-1], status=1)


def test_the_papers_tables_stand_beside_ours(tmp_path):
    for folder in ("UIEB-90/input", "UIEB-90/reference", "c60", "mine"):
        write_image(tmp_path / "sets" / folder / "a.png", scene(32, 32, len(folder)))
    printed = cluie("score", tmp_path / "sets", "--paper", "--weights", "photo", "--resize", 32)
    assert re.search(
        r"Table I\n.*25\.53 +0\.921.*Table II\n.*0\.586 +2\.607.*\ncluie +4\.\d\d +\d+\.\d\d", printed, re.S
    )
    assert "mine" not in printed


def test_false_red_is_told_from_a_neutral_result():
    raw, scores = flat((5, 120, 90), 40, 40), {}
    for name, rock in {"grey": (60, 60, 60), "crimson": (120, 30, 40)}.items():
        result, measure = flat((150, 150, 150), 40, 40), FalseRed()
        result[:8] = rock
        measure.add(raw, result)
        measure.add(flat((200, 90, 90), 40, 40), result)  # which suits none of the three
        scores[name] = measure.scores()
    redness = rgb2lab(np.uint8([[[120, 30, 40]]]))[0, 0, 1]
    counts = {f"{name}_images": 1 for name in ("rusty", "split", "cast")}
    assert scores["grey"] == pytest.approx({"rusty": 0, "split": 0, "cast": 0} | counts, abs=0.5)
    assert scores["crimson"] == pytest.approx({"rusty": 100, "split": redness, "cast": redness / 5} | counts, abs=0.5)


def test_a_video_gets_the_measures_of_snow_and_noise(tmp_path):
    video = draw(tmp_path / "a.mp4", "-crf", 4, count=11)
    cluie("score", video, "--vehicle", "--snow", 0, "--json", tmp_path / "a.json")
    scores = json.loads((tmp_path / "a.json").read_text())["clips"]["a.mp4"]
    assert scores["snow_left"] == pytest.approx(1)
    assert scores["noise"] > 2
