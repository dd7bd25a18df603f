"""`cluie calibrate`, `Enhancer.calibrate`, and what a held map may do."""

import json
import re

import cv2
import numpy as np
import pytest

from cluie_ros import CluieError, Enhancer
from cluie_ros.base.arrays import to_floats, to_pixels
from cluie_ros.base.provenance import read_record
from cluie_ros.calibration import calibrate, detection
from cluie_ros.calibration.charts import COLORCHECKER, SPYDERCHECKR
from cluie_ros.calibration.detection import ChartFinder
from cluie_ros.calibration.sighting import on_image, sight
from cluie_ros.correction.maps import load_map
from cluie_ros.io.image_files.images import list_images, read_image, write_image
from cluie_ros.metrics.chart import colour_errors

from support import tools
from support.charts import OTHER_COLOURS, photographed, under_water
from support.commands import cluie
from support.images import dive, flat, gap, noisy, psnr, scene
from support.videos import draw, ffmpeg, first_image

needs_detector = pytest.mark.skipif(not hasattr(cv2, "mcc"), reason="this OpenCV has no chart detector")
VIEWS = {
    "upright": {},
    "turned": {"angle": 115},
    "upside down and mirrored": {"angle": 170, "mirrored": True},
    "partly hidden": {"angle": 20, "hidden": (4, 5, 11)},
    "under a strap": {"hidden": range(6)},
    "unevenly lit": {"angle": -30, "slope": 0.5},
}


def error_on_other_colours(enhance):
    return colour_errors(enhance(under_water(OTHER_COLOURS)), OTHER_COLOURS).mean()


def errors_in(printed):
    return tuple(map(float, re.search(r"([\d.]+) before, and ([\d.]+) after", printed).groups()))


@pytest.mark.parametrize("by", [pytest.param("detector", marks=needs_detector), "corners"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_chart_gives_the_right_colours_to_other_things(view, by, tmp_path):
    image, corners = photographed(**VIEWS[view])
    write_image(tmp_path / "chart.png", image)
    given = ["--corners", ",".join(f"{each:.0f}" for each in corners[[2, 0, 1, 3]].ravel())] if by == "corners" else []
    before, after = errors_in(cluie("calibrate", tmp_path / "chart.png", "-o", tmp_path / "site.yaml", *given))
    enhance = Enhancer(map=tmp_path / "site.yaml").enhance
    assert after < 0.45 * before
    assert error_on_other_colours(enhance) < 4 < 15 < error_on_other_colours(lambda rgb: rgb)
    assert (enhance(flat(0)).max(), enhance(flat(255)).min()) == (0, 255)
    assert read_image(tmp_path / "site_check.png").shape[1] == 1200


@needs_detector
def test_a_video_gives_its_good_sightings_and_python_gives_the_same(tmp_path):
    chart, empty = photographed(10)[0], noisy(scene(640, 480), 2)
    video = draw(tmp_path / "dive.mkv", "-c:v", "ffv1", images=[empty] * 15 + [chart] * 16)
    printed = cluie("calibrate", video, "-o", tmp_path / "site.yaml")
    assert "found in 2 of 3 images" in printed
    enhancer = Enhancer(mode="levels")
    assert enhancer.calibrate(chart) == pytest.approx(errors_in(printed), abs=0.2)
    assert gap(enhancer.enhance(empty), Enhancer(map=tmp_path / "site.yaml").enhance(empty)) <= 2
    assert "--overwrite" in cluie("calibrate", video, "-o", tmp_path / "site.yaml", status=1)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        pytest.param((), "no colorchecker was found", marks=needs_detector),
        (("--corners", "20,20,300,20,300,200,20,200"), "is no colorchecker"),
        (("--corners", "0,0,900,0,900,900,0,900"), "is no colorchecker"),
    ],
)
def test_with_no_chart_nothing_is_written(options, complaint, tmp_path):
    write_image(tmp_path / "in.png", noisy(scene(320, 240), 2))
    assert complaint in cluie("calibrate", tmp_path / "in.png", "-o", tmp_path / "a.yaml", *options, status=1)
    assert [file.name for file in tmp_path.iterdir()] == ["in.png"]


def test_a_reference_may_be_smaller_and_shifted_with_something_that_has_moved(tmp_path):
    clear = dive(700, 420).clear(0)
    reference = clear[20:380, 50:690].copy()
    cv2.circle(reference, (300, 200), 50, (250, 40, 30), -1)
    write_image(tmp_path / "raw.png", noisy(under_water(clear[:360, :640]), 1))
    write_image(tmp_path / "graded.jpg", cv2.resize(reference, (480, 270), interpolation=cv2.INTER_AREA))
    command = "calibrate", tmp_path / "raw.png", "-o", tmp_path / "a.yaml", "--reference"
    assert "more than one colour matrix can express" in cluie(*command, tmp_path / "graded.jpg")
    assert colour_errors(Enhancer(map=tmp_path / "a.yaml").enhance(under_water(clear)), clear).mean() < 3
    write_image(tmp_path / "elsewhere.png", noisy(flat(120, 640, 360), 30))
    assert "doesn't show the same place" in cluie(*command, tmp_path / "elsewhere.png", "--overwrite", status=1)


def test_ffmpeg_gives_our_image_from_our_lut_which_map_refuses(tmp_path):
    write_image(tmp_path / "in.png", noisy(scene(), 9))
    cluie("enhance", tmp_path / "in.png", "-o", tmp_path / "ours.png", "--save-map", tmp_path / "a.cube")
    ffmpeg("-i", tmp_path / "in.png", "-vf", f"lut3d={tmp_path / 'a.cube'}", tmp_path / "theirs.png")
    assert psnr(read_image(tmp_path / "theirs.png"), read_image(tmp_path / "ours.png")) > 45
    with pytest.raises(CluieError, match="it is a LUT"):
        Enhancer(map=tmp_path / "a.cube")


def test_a_map_is_applied_as_it_is_saved(tmp_path):
    enhancer = Enhancer(mode="levels")
    enhancer.hold([noisy(scene(), 3)])
    enhancer.save_map(tmp_path / "a.yaml")
    assert enhancer.held.tobytes() == load_map(tmp_path / "a.yaml").tobytes()
    written = np.array(re.findall(r"-?\d+\.\d{6}", (tmp_path / "a.yaml").read_text()), float)
    assert len(written) == 12
    assert gap(4096 * written, np.rint(4096 * written)) < 0.003


@needs_detector
def test_the_real_charts_of_a_tank_are_found_where_they_are():
    folder = tools.data("truth/tank")
    for name, labels in json.loads((folder / "patches.json").read_text()).items():
        sighting = ChartFinder().find(read_image(folder / name))
        true = np.array(labels["centres_xy"])
        half_a_patch = 0.42 * np.linalg.norm(true[1] - true[0])
        assert np.abs(on_image(sighting.corners, COLORCHECKER.places) - true).max() < half_a_patch, name


@needs_detector
def test_a_vehicles_footage_holds_no_chart():
    assert not any(
        ChartFinder().find(read_image(file)) for file in list_images(tools.data("vehicle"), recursive=True)[::12]
    )


def test_a_real_reef_before_and_after_its_white_balance_drifted(tmp_path):
    first, second = (tools.data(f"truth/reef/{name}") for name in ("first", "second"))
    cluie("enhance", first, "-o", tmp_path / "first", "--save-map", tmp_path / "held.yaml")
    later = list(map(read_image, list_images(second)))
    held = Enhancer(map=tmp_path / "held.yaml").enhance
    assert np.mean([cv2.cvtColor(to_floats(held(each)), cv2.COLOR_RGB2LAB)[..., 1] > 15 for each in later]) <= 0.03
    cluie("calibrate", second, "--reference", tmp_path / "first", "-o", tmp_path / "fitted.yaml")
    fitted = Enhancer(map=tmp_path / "fitted.yaml").enhance

    def regions(images):
        return cv2.resize(np.median(list(images), axis=0), (16, 9), interpolation=cv2.INTER_AREA)

    finished = map(read_image, list_images(tmp_path / "first"))
    assert colour_errors(regions(map(fitted, later)), regions(finished)).mean() < 3


def typed(corners):
    return "--corners", ",".join(f"{each:.0f}" for each in corners.ravel())


def calibrated(tmp_path, image, *options, status=0):
    write_image(tmp_path / "chart.png", image)
    return cluie(
        "calibrate", tmp_path / "chart.png", "-o", tmp_path / "site.yaml", "--overwrite", *options, status=status
    )


def test_the_makers_lab_values_give_their_published_srgb():
    """X-Rite's orange and Datacolor's white, as their own tables print them."""
    assert gap(255 * COLORCHECKER.true[6], [222, 123, 46]) < 3
    assert gap(255 * SPYDERCHECKR.true[0], [249, 242, 238]) < 1


def test_hidden_patches_are_named(tmp_path):
    image, corners = photographed(hidden=range(6, 12))
    assert "B1, B2, B3, B4, B5, B6." in calibrated(tmp_path, image, *typed(corners))


def test_the_printed_error_is_on_patches_that_the_fit_never_saw():
    image, corners = photographed()
    sighting = sight(image, corners, COLORCHECKER)
    wrong = np.random.default_rng(0).normal(0, 0.03, (24, 3)) + sighting.colours
    found = calibrate.from_charts([sighting._replace(colours=wrong, evenly_lit=wrong)], None)
    on_its_own = colour_errors(255 * found.colour_map.of_colours(wrong).clip(0, 1), 255 * COLORCHECKER.true).mean()
    assert found.errors.after > 1.08 * on_its_own


def test_a_fit_that_explains_little_is_refused():
    image, corners = photographed()
    wrong = (COLORCHECKER.true + np.random.default_rng(0).normal(0, 0.12, (24, 3))).clip(0, 0.95)
    with pytest.raises(CluieError, match="explains too little"):
        calibrate.from_charts([sight(image, corners, COLORCHECKER)._replace(colours=wrong, evenly_lit=wrong)], image)


def test_a_few_clipped_patches_bend_no_other_colour(tmp_path):
    def overexposed(rgb, light=1.0):
        return to_pixels(rgb / 255 * light * [0.7, 1.45, 0.9])

    image, corners = photographed(water=overexposed)
    assert "green is burnt out in" in calibrated(tmp_path, image, *typed(corners))
    others = OTHER_COLOURS.clip(max=160)
    assert colour_errors(Enhancer(map=tmp_path / "site.yaml").enhance(overexposed(others)), others).mean() < 2


def test_a_cameras_tone_curve_is_undone_by_curves_on_every_kind_of_frame(tmp_path):
    def contrasty(rgb, light=1.0):
        tones = (under_water(rgb, light) / 255 * 1.15).clip(0, 1)
        return to_pixels(tones**2.4 / (tones**2.4 + (1 - tones) ** 2.4))

    image, corners = photographed(water=contrasty)
    printed = calibrated(tmp_path, image, *typed(corners))
    saved = tmp_path / "site.yaml"
    enhance = Enhancer(map=saved).enhance
    assert "needed a curve" in printed
    assert "version: 2" in saved.read_text()
    assert colour_errors(enhance(contrasty(OTHER_COLOURS)), OTHER_COLOURS).mean() < 3.5
    assert (enhance(flat(0)).max(), enhance(flat(255)).min()) == (0, 255)
    assert gap(Enhancer(map=saved, strength=0).enhance(image), image) == 0
    assert gap(Enhancer(map=saved, mask=[(0, 0, 1, 0.5)]).enhance(image)[:240], image[:240]) == 0
    video = draw(tmp_path / "in.mkv", "-c:v", "ffv1", "-pix_fmt", "yuv444p10le", images=[image])
    cluie("enhance", video, "-o", tmp_path / "out.mkv", "--map", saved)
    assert psnr(first_image(tmp_path / "out.mkv"), enhance(image)) > 30
    cluie("calibrate", tmp_path / "chart.png", "-o", cube := tmp_path / "site.cube", *typed(corners))
    ffmpeg("-i", tmp_path / "chart.png", "-vf", f"lut3d={cube}", tmp_path / "theirs.png")
    assert psnr(read_image(tmp_path / "theirs.png"), enhance(image)) > 38
    lines = cube.read_text().splitlines()
    values = np.array([line.split() for line in lines if line[0].isdigit() or line[0] == "-"], float)
    assert values.min() == 0
    assert values.max() == 1
    assert max(map(len, lines)) < 249
    assert read_record(cube)["settings"] == read_record(saved)["settings"]


def test_a_dead_channel_is_named_with_its_remedy(tmp_path):
    image, corners = photographed(water=lambda rgb, light: under_water(rgb, light) * np.uint8([0, 1, 1]))
    assert re.search("recorded no red.*lamp", calibrated(tmp_path, image, *typed(corners), status=1))


def test_another_chart_is_named_and_can_be_chosen_or_described(tmp_path):
    image, corners = photographed(20, chart=SPYDERCHECKR)
    assert "looks like a spydercheckr24" in calibrated(tmp_path, image, *typed(corners), status=1)
    rows = [
        f"{n // 6 + 1};{n % 6 + 1};" + ";".join(f"{255 * v:.1f}".replace(".", ",") for v in colour)
        for n, colour in enumerate(SPYDERCHECKR.true)
    ]
    (own := tmp_path / "own.csv").write_text("\r\n".join(["Row;Column;Red;Green;Blue", *rows]), "utf-8-sig")
    for chart in ("SpyderCheckr24", own):
        calibrated(tmp_path, image, *typed(corners), "--chart", chart)
        assert error_on_other_colours(Enhancer(map=tmp_path / "site.yaml").enhance) < 4
    own.write_text("row,column,L,a\n1,1,50,0")
    assert "needs the columns" in calibrated(tmp_path, image, "--chart", own, status=1)


@pytest.mark.parametrize(("greys", "worst"), [([200], 0.7), ([230, 40], 0.4)])
def test_one_grey_sets_the_white_balance_and_two_the_haze(greys, worst, tmp_path):
    slate = noisy(under_water(np.hstack([flat(grey, 120 // len(greys), 60) for grey in greys])), 1)
    printed = calibrated(tmp_path, slate, "--chart", "grey", "--corners", "0,0,119,0,119,59,0,59")
    enhance = Enhancer(map=tmp_path / "site.yaml").enhance
    assert ("two greys" in printed) == (len(greys) == 2)
    assert np.ptp(enhance(under_water(np.uint8([greys])[..., None].repeat(3, 2))).astype(int), axis=2).max() <= 3
    assert np.ptp(enhance(middle := under_water(flat(110)))) <= worst * np.ptp(middle)
    assert "needs --corners" in calibrated(tmp_path, slate, "--chart", "grey", status=1)
    image, corners = photographed()
    assert "isn't all grey" in calibrated(tmp_path, image, "--chart", "grey", *typed(corners), status=1)


@needs_detector
def test_sightings_on_deck_are_named_and_a_still_chart_is_searched_for_once(tmp_path, monkeypatch):
    on_deck, below = photographed(water=lambda rgb, light: to_pixels(rgb / 255))[0], photographed()[0]
    video = draw(tmp_path / "dive.mkv", "-c:v", "mjpeg", "-q:v", 2, images=[on_deck] * 30 + [below] * 150)
    searches, real = [], detection._boxes
    monkeypatch.setattr(detection, "_boxes", lambda *given, **named: searches.append(1) or real(*given, **named))
    assert "disagree with the rest: 0.0 s, 0.5 s." in cluie("calibrate", video, "-o", tmp_path / "site.yaml")
    assert error_on_other_colours(Enhancer(map=tmp_path / "site.yaml").enhance) < 4
    assert len(searches) <= 2


@needs_detector
@pytest.mark.parametrize(("name", "worst"), [("shipwreck.png", 6.1), ("green.png", 18), ("no_red.jpg", None)])
def test_the_charts_at_sea(name, worst, tmp_path):
    file = tools.data(f"truth/sea_charts/{name}")
    printed = cluie("calibrate", file, "-o", tmp_path / "site.yaml", status=0 if worst else 1)
    assert errors_in(printed)[1] <= worst if worst else "recorded no red" in printed
