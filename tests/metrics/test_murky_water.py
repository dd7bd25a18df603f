"""The measures for murky water: real charts, and structure that is invented where there is none."""

import json

import cv2
import numpy as np
import pytest

from cluie_ros.calibration.charts import COLORCHECKER
from cluie_ros.calibration.sighting import on_image
from cluie_ros.io.image_files.images import write_image
from cluie_ros.metrics.chart import PATCHES
from cluie_ros.metrics.empty_water import invented_structure, mottled
from cluie_ros.metrics.real_charts import chart_scores
from cluie_ros.water.fields import clouds

from support import tools
from support.charts import photographed
from support.commands import cluie
from support.images import noisy, scene

WATER = noisy(np.linspace((20, 140, 150), (10, 80, 95), 360)[:, None].repeat(640, axis=1), 2)


def test_a_true_chart_and_a_grey_one():
    assert chart_scores(PATCHES.reshape(24, 3)) == pytest.approx({"error": 0, "contrast": 74, "chroma": 1}, abs=0.3)
    grey = chart_scores(np.full((24, 3), 128))
    assert grey["error"] > 20
    assert grey["contrast"] == 0
    assert grey["chroma"] == pytest.approx(0, abs=1e-3)


@pytest.fixture
def charts(tmp_path):
    image, corners = photographed(20)
    write_image(tmp_path / "charts/a.png", image)
    labels = {"a.png": {"centres_xy": on_image(corners, COLORCHECKER.places).tolist(), "half_size": 8}}
    (tmp_path / "charts/patches.json").write_text(json.dumps(labels), "utf-8-sig")
    return tmp_path / "charts"


def test_a_folder_with_labels_is_scored_beside_raw_and_the_baselines(charts, tmp_path):
    printed = cluie("score", charts, "--json", tmp_path / "scores.json")
    means = json.loads((tmp_path / "scores.json").read_text())["charts"]["mean"]
    assert list(means) == ["raw", "stretch", "clahe", "cluie"]
    assert means["cluie"]["error"] < 0.7 * means["raw"]["error"]
    assert f"{means['raw']['error']:.1f}" in printed


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"half_size": 8', '"half_size": 800', "a.png: a centre"),
        ("half_size", "halfsize", "did you mean 'half_size'"),
        ("a.png", "b.png", "b.png"),
        ("}}", "}", "is not valid JSON"),
    ],
)
def test_bad_labels_are_named(old, new, complaint, charts):
    (charts / "patches.json").write_text((charts / "patches.json").read_text("utf-8-sig").replace(old, new))
    assert complaint in cluie("score", charts, status=1)


def test_the_tanks_raw_frames_have_their_known_figures(tmp_path):
    cluie("score", tools.data("truth/tank"), "--methods", "raw", "--json", tmp_path / "scores.json")
    raw = json.loads((tmp_path / "scores.json").read_text())["charts"]["mean"]["raw"]
    assert (raw["error"], raw["chroma"]) == (pytest.approx(31.8, abs=0.1), pytest.approx(0.35, abs=0.015))


def test_blotches_count_as_invented_and_an_even_shift_does_not():
    blotches = cv2.resize(np.random.default_rng(0).normal(0, 6, (12, 20)), (640, 360))[..., None]
    assert invented_structure(WATER, WATER + np.uint8(30)) < 0.01
    assert invented_structure(WATER, noisy(WATER + blotches, 0)) > 2


def test_an_image_with_no_empty_water_is_not_measured_and_mottled_water_is():
    textured = noisy(cv2.resize(noisy(scene(80, 45), 30), (640, 360)), 1)
    assert invented_structure(textured, textured) is None
    assert [invented_structure(each, each) for each in mottled(WATER)] == [0, 0]


@pytest.fixture
def labelled(tmp_path):
    clear = noisy(128 + 20 * clouds(192, np.random.default_rng(0), 6, 5, 1.0)[:128, :, None].repeat(3, axis=2), 0)
    write_image(tmp_path / "murk/clear.png", clear)
    write_image(tmp_path / "murk/milk.png", noisy(120 + 0.08 * (clear - 128.0), 0))
    buoy = WATER.copy()
    buoy[100:130, 200:230] += np.array([25, 0, 0], np.uint8)
    write_image(tmp_path / "buoys/a.png", buoy)
    (tmp_path / "buoys/boxes.json").write_text('{"a.png": [["red", 200, 100, 230, 130]]}')
    (tmp_path / "water.json").write_text('{"buoys/a.png": [[0.5, 0, 1, 1]]}')
    return [tmp_path / name for name in ("murk", "buoys", "water.json")]


def test_labelled_images_are_scored_beside_clahe_and_the_stretch(labelled, tmp_path):
    cluie("score", "--vehicle", *labelled, "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())["labelled"]
    assert list(scores["milk.png"]) == ["raw", "clahe3", "stretch", "stretch+clahe3", "cluie"]
    assert scores["milk.png"]["raw"] == {"seen": 0, "matches": 0}
    assert scores["milk.png"]["cluie"]["seen"] == 1
    assert scores["milk.png"]["cluie"]["matches"] > 0
    assert scores["buoys"]["raw"] == {"buoy_gain": 1, "buoy_hue": 0}
    untouched = {"grain": 1, "water_within": 0, "water_between": 0, "water_kept": 1}
    assert scores["water.json"]["raw"] == pytest.approx(untouched, abs=1e-4)
    assert scores["water.json"]["clahe3"]["grain"] > 1.5 > scores["water.json"]["cluie"]["grain"]


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("water.json", '{"a.png": [[0, 0, 64, 9]]}', "in shares"),
        ("buoys/boxes.json", '{"a.png": [["blue"]]}', "red or"),
    ],
)
def test_bad_boxes_are_named(name, text, complaint, labelled, tmp_path):
    (tmp_path / name).write_text(text)
    assert complaint in cluie("score", "--vehicle", *labelled[1:], "--methods", "raw", status=1)
