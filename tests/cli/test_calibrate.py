"""`cluie calibrate`, `Enhancer.calibrate`, and what a held map may do."""

import json
import re

import cv2
import numpy as np
import pytest

from cluie_ros import CluieError, Enhancer
from cluie_ros.base.arrays import to_floats
from cluie_ros.calibration.detection import centres, find_chart
from cluie_ros.correction.maps import load_map
from cluie_ros.io.picture_files.pictures import list_pictures, read_picture, write_picture
from cluie_ros.metrics.chart import colour_errors

from support import tools
from support.charts import OTHER_COLOURS, photographed, under_water
from support.commands import cluie
from support.pictures import dive, flat, gap, noisy, psnr, scene
from support.videos import draw, ffmpeg

needs_detector = pytest.mark.skipif(not hasattr(cv2, "mcc"), reason="this OpenCV has no chart detector")
VIEWS = {
    "upright": {},
    "turned": {"angle": 115},
    "upside down and mirrored": {"angle": 170, "mirrored": True},
    "partly hidden": {"angle": 20, "hidden": (4, 5, 11)},
    "unevenly lit": {"angle": -30, "slope": 0.5},
}


def error_on_other_colours(enhance):
    return colour_errors(enhance(under_water(OTHER_COLOURS)), OTHER_COLOURS).mean()


def errors_in(printed):
    return tuple(map(float, re.search(r"([\d.]+) before, and ([\d.]+) after", printed).groups()))


@pytest.mark.parametrize("by", [pytest.param("detector", marks=needs_detector), "corners"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_chart_gives_the_right_colours_to_other_things(view, by, tmp_path):
    picture, corners = photographed(**VIEWS[view])
    write_picture(tmp_path / "chart.png", picture)
    given = ["--corners", ",".join(f"{each:.0f}" for each in corners[[2, 0, 1, 3]].ravel())] if by == "corners" else []
    before, after = errors_in(cluie("calibrate", tmp_path / "chart.png", "-o", tmp_path / "site.yaml", *given))
    enhance = Enhancer(map=tmp_path / "site.yaml").enhance
    assert after < 0.45 * before
    assert error_on_other_colours(enhance) < 4 < 15 < error_on_other_colours(lambda rgb: rgb)
    assert (enhance(flat(0)).max(), enhance(flat(255)).min()) == (0, 255)
    assert read_picture(tmp_path / "site_check.png").shape[1] == 1200


@needs_detector
def test_a_video_gives_its_good_sightings_and_python_gives_the_same(tmp_path):
    chart, empty = photographed(10)[0], noisy(scene(640, 480), 2)
    video = draw(tmp_path / "dive.mkv", "-c:v", "ffv1", pictures=[empty] * 15 + [chart] * 16)
    printed = cluie("calibrate", video, "-o", tmp_path / "site.yaml")
    assert "found in 2 of 3 images" in printed
    enhancer = Enhancer(mode="levels")
    assert enhancer.calibrate(chart) == pytest.approx(errors_in(printed), abs=0.2)
    assert gap(enhancer.enhance(empty), Enhancer(map=tmp_path / "site.yaml").enhance(empty)) <= 2
    assert "--overwrite" in cluie("calibrate", video, "-o", tmp_path / "site.yaml", status=1)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        pytest.param((), "no 24-patch chart was found", marks=needs_detector),
        (("--corners", "20,20,300,20,300,200,20,200"), "is no 24-patch chart"),
        (("--corners", "0,0,900,0,900,900,0,900"), "is no 24-patch chart"),
    ],
)
def test_with_no_chart_nothing_is_written(options, complaint, tmp_path):
    write_picture(tmp_path / "in.png", noisy(scene(320, 240), 2))
    assert complaint in cluie("calibrate", tmp_path / "in.png", "-o", tmp_path / "a.yaml", *options, status=1)
    assert [file.name for file in tmp_path.iterdir()] == ["in.png"]


def test_a_reference_may_be_smaller_and_shifted_with_something_that_has_moved(tmp_path):
    clear = dive(700, 420).clear(0)
    reference = clear[20:380, 50:690].copy()
    cv2.circle(reference, (300, 200), 50, (250, 40, 30), -1)
    write_picture(tmp_path / "raw.png", noisy(under_water(clear[:360, :640]), 1))
    write_picture(tmp_path / "graded.jpg", cv2.resize(reference, (480, 270), interpolation=cv2.INTER_AREA))
    command = "calibrate", tmp_path / "raw.png", "-o", tmp_path / "a.yaml", "--reference"
    assert "more than one colour matrix can express" in cluie(*command, tmp_path / "graded.jpg")
    assert colour_errors(Enhancer(map=tmp_path / "a.yaml").enhance(under_water(clear)), clear).mean() < 3
    write_picture(tmp_path / "elsewhere.png", noisy(flat(120, 640, 360), 30))
    assert "doesn't show the same place" in cluie(*command, tmp_path / "elsewhere.png", "--overwrite", status=1)


def test_ffmpeg_gives_our_image_from_our_lut_which_map_refuses(tmp_path):
    write_picture(tmp_path / "in.png", noisy(scene(), 9))
    cluie("enhance", tmp_path / "in.png", "-o", tmp_path / "ours.png", "--save-map", tmp_path / "a.cube")
    ffmpeg("-i", tmp_path / "in.png", "-vf", f"lut3d={tmp_path / 'a.cube'}", tmp_path / "theirs.png")
    assert psnr(read_picture(tmp_path / "theirs.png"), read_picture(tmp_path / "ours.png")) > 45
    with pytest.raises(CluieError, match="it is a LUT"):
        Enhancer(map=tmp_path / "a.cube")


def test_a_map_is_applied_as_it_is_saved(tmp_path):
    enhancer = Enhancer(mode="levels")
    enhancer.hold([noisy(scene(), 3)])
    enhancer.save_map(tmp_path / "a.yaml")
    assert np.array_equal(enhancer.held, load_map(tmp_path / "a.yaml"))
    written = np.array(re.findall(r"-?\d+\.\d{6}", (tmp_path / "a.yaml").read_text()), float)
    assert len(written) == 12
    assert gap(4096 * written, np.rint(4096 * written)) < 0.003


@needs_detector
def test_the_real_charts_of_a_tank_are_found_where_they_are():
    folder = tools.data("truth/tank")
    for name, labels in json.loads((folder / "patches.json").read_text()).items():
        sighting = find_chart(read_picture(folder / name))
        true = np.array(labels["centres_xy"])
        half_a_patch = 0.42 * np.linalg.norm(true[1] - true[0])
        assert np.abs(centres(sighting.corners) - true).max() < half_a_patch, name


@needs_detector
def test_a_vehicles_footage_holds_no_chart():
    assert not any(
        find_chart(read_picture(file)) for file in list_pictures(tools.data("vehicle"), recursive=True)[::12]
    )


def test_a_real_reef_before_and_after_its_white_balance_drifted(tmp_path):
    first, second = (tools.data(f"truth/reef/{name}") for name in ("first", "second"))
    cluie("enhance", first, "-o", tmp_path / "first", "--save-map", tmp_path / "held.yaml")
    later = list(map(read_picture, list_pictures(second)))
    held = Enhancer(map=tmp_path / "held.yaml").enhance
    assert np.mean([cv2.cvtColor(to_floats(held(each)), cv2.COLOR_RGB2LAB)[..., 1] > 15 for each in later]) <= 0.03
    cluie("calibrate", second, "--reference", tmp_path / "first", "-o", tmp_path / "fitted.yaml")
    fitted = Enhancer(map=tmp_path / "fitted.yaml").enhance

    def regions(pictures):
        return cv2.resize(np.median(list(pictures), axis=0), (16, 9), interpolation=cv2.INTER_AREA)

    finished = map(read_picture, list_pictures(tmp_path / "first"))
    assert colour_errors(regions(map(fitted, later)), regions(finished)).mean() < 3
