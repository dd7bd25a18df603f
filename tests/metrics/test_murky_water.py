"""The measures for murky water: real charts, and structure that is invented where there is none."""

import json

import cv2
import numpy as np
import pytest

from cluie_ros.calibration.detection import centres
from cluie_ros.io.picture_files.pictures import write_picture
from cluie_ros.metrics.chart import PATCHES
from cluie_ros.metrics.empty_water import invented_structure, mottled
from cluie_ros.metrics.real_charts import chart_scores

from support import tools
from support.charts import photographed
from support.commands import cluie
from support.pictures import noisy, scene

WATER = noisy(np.linspace((20, 140, 150), (10, 80, 95), 360)[:, None].repeat(640, axis=1), 2)


def test_a_true_chart_and_a_grey_one():
    assert chart_scores(PATCHES.reshape(24, 3)) == pytest.approx({"error": 0, "contrast": 74, "chroma": 1}, abs=0.3)
    grey = chart_scores(np.full((24, 3), 128))
    assert (grey["error"] > 20, grey["contrast"], grey["chroma"]) == (True, 0, pytest.approx(0, abs=1e-3))


@pytest.fixture
def charts(tmp_path):
    picture, corners = photographed(20)
    write_picture(tmp_path / "charts/a.png", picture)
    labels = {"a.png": {"centres_xy": centres(corners).tolist(), "half_size": 8}}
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
