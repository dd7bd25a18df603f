"""The weights that are meant for a vehicle, on what its camera sees, at the size that the node uses on a CPU."""

import cv2
import numpy as np
import pytest

from cluie_ros import Enhancer
from cluie_ros.base.arrays import LUMA
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.picture_files.pictures import list_pictures, read_picture
from cluie_ros.metrics import vehicle
from cluie_ros.metrics.empty_water import invented_structure
from cluie_ros.metrics.real_charts import chart_scores, read_labels

from support import tools
from support.pictures import dive, noisy, psnr, scene

ROWS, COLUMNS = np.mgrid[:360, :640]


@pytest.fixture(scope="module", params=["open", "research"])
def enhance(request):
    return Enhancer("cpu", request.param, 128, threads=1).enhance


@pytest.fixture(scope="module")
def default():
    return Enhancer("cpu", size=128, threads=1).enhance


def real_frames(folder, step=1):
    return [resize_area(read_picture(path), 640, 360) for path in list_pictures(tools.data(folder))[::step]]


def gradient(top, bottom):
    return np.linspace(top, bottom, 360)[:, None].repeat(640, axis=1)


def test_drawn_pairs_come_much_closer_to_the_clear_scene(enhance):
    """No training pair is drawn this way."""
    pairs = [(noisy(scene(320, 240, time), 1), dive(320, 240).clear(time)) for time in (0, 5, 11)]
    assert np.mean([psnr(enhance(raw), clear) - psnr(raw, clear) for raw, clear in pairs]) > 3


def test_a_fitting_barely_moves_the_rest(enhance):
    pictures = [noisy(scene(640, 360, time), 2) for time in (0, 5, 11)]
    assert np.median([vehicle.intrusions(each, enhance(each), enhance) for each in pictures], axis=0).max() <= 4


def test_a_lamps_cone_evens_out_and_does_not_burn(enhance):
    cone = 0.15 + 1.2 * np.exp(-((np.hypot(ROWS - 200, 0.7 * (COLUMNS - 300)) / 130) ** 2))
    raw = noisy(dive(640, 360).clear(0) * cone[..., None] * [0.6, 0.95, 0.85], 2)
    assert vehicle.burnt(raw, enhance(raw)) <= 0.5
    assert vehicle.fall_off(raw, enhance(raw)) <= 0.95


def test_water_keeps_its_light_and_its_red_stays_under_its_green(enhance):
    scores = vehicle.water_scores(enhance)
    assert scores["water_light"] >= 0.7
    assert scores["water_red"] < 0


def test_a_lone_bright_object_does_not_burn_out(enhance):
    assert max(vehicle.burnt(raw, enhance(raw)) for raw, _ in vehicle.waters()) < 0.05


@pytest.mark.parametrize("water", vehicle.WATERS)
def test_smooth_water_gains_no_horizon(enhance, water):
    raw = noisy(gradient(*vehicle.WATERS[water]), 1.5)
    before, after = (np.abs(np.diff((each @ LUMA).reshape(30, -1).mean(axis=1))) for each in (raw, enhance(raw)))
    assert after.max() < 2 * before.max() + 1


def test_dim_rock_in_blue_water_turns_neither_red_nor_violet(enhance):
    rock = 230 + 30 * np.sin(COLUMNS / 70) < ROWS
    texture = cv2.cvtColor(dive(640, 360).clear(3), cv2.COLOR_RGB2GRAY)[..., None] / 255
    raw = noisy(
        np.where(rock[..., None], [2, 28, 60] + texture * [8, 35, 45], gradient((8, 100, 190), (2, 45, 120))), 1.5
    )
    for region in (rock, ~rock):
        red, green, _ = enhance(raw)[region].mean(axis=0)
        assert red < green + 5


def test_a_balanced_picture_turns_no_redder(enhance):
    clear = dive(640, 360).clear(0)
    for level in (90, 130):
        raw = noisy(clear / clear.mean(axis=(0, 1)) * level, 1)
        red, green, blue = enhance(raw).mean(axis=(0, 1))
        assert red - (green + blue) / 2 < 8


def test_real_lamp_lit_pictures_even_out(enhance):
    raws = real_frames("vehicle/lamp_lit", step=4)
    assert np.median([vehicle.fall_off(raw, enhance(raw)) for raw in raws]) <= 0.95


def test_the_default_weights_see_real_charts_through_murky_water(default):
    labels = read_labels(tools.data("truth/tank"))
    scores = {file.name: chart_scores(label.colours(default(read_picture(file)))) for file, label in labels.items()}
    assert np.mean([each["error"] for each in scores.values()]) <= 14.5
    assert np.mean([each["chroma"] for each in scores.values()]) >= 0.6
    assert np.mean([each["contrast"] for name, each in scores.items() if "_85_" in name]) >= 65


def test_the_default_weights_invent_nothing_in_mottled_water(default):
    assert vehicle.water_scores(default)["invented_synthetic"] <= 0.16


@pytest.mark.parametrize(("folder", "limit"), [("vehicle/green", 2.2), ("val/uieb/input", 1.48)])
def test_the_default_weights_invent_little_in_real_water(default, folder, limit):
    """These have seabeds that fade into the water, and the surface overhead."""
    invented = [invented_structure(raw, default(raw)) for raw in real_frames(folder)]
    assert np.mean([each for each in invented if each is not None]) <= limit
