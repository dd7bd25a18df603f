"""The weights that are meant for a vehicle, on what its camera sees, at the size that the node uses on a CPU."""

import cv2
import numpy as np
import pytest

from cluie_ros import Enhancer
from cluie_ros.base.arrays import LUMA
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.images import list_images, read_image
from cluie_ros.metrics import vehicle
from cluie_ros.metrics.empty_water import invented_structure
from cluie_ros.metrics.labelled import kept_chroma, score_buoys, score_water, water_look
from cluie_ros.metrics.real_charts import chart_scores, read_labels
from cluie_ros.water.fields import clouds
from cluie_ros.water.target import WATER_CHROMA, as_grey

from support import tools
from support.images import dive, noisy, psnr, scene

ROWS, COLUMNS = np.mgrid[:360, :640]


@pytest.fixture(scope="module", params=["open", "research"])
def enhance(request):
    return Enhancer("cpu", request.param, 128, threads=1).enhance


@pytest.fixture(scope="module")
def default():
    """The weights alone. The measures here would count the far seabed that the detail stage shows as invented."""
    return Enhancer("cpu", size=128, threads=1, contrast=0).enhance


def real_frames(folder, step=1):
    return [resize_area(read_image(path), 640, 360) for path in list_images(tools.data(folder))[::step]]


def gradient(top, bottom):
    return np.linspace(top, bottom, 360)[:, None].repeat(640, axis=1)


def test_drawn_pairs_come_much_closer_to_the_clear_scene(enhance):
    """No training pair is drawn this way."""
    pairs = [(noisy(scene(320, 240, time), 1), dive(320, 240).clear(time)) for time in (0, 5, 11)]
    assert np.mean([psnr(enhance(raw), clear) - psnr(raw, clear) for raw, clear in pairs]) > 3


def test_a_fitting_barely_moves_the_rest(enhance):
    images = [noisy(scene(640, 360, time), 2) for time in (0, 5, 11)]
    assert np.median([vehicle.intrusions(each, enhance(each), enhance) for each in images], axis=0).max() <= 4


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


def test_a_balanced_image_turns_no_redder(enhance):
    clear = dive(640, 360).clear(0)
    for level in (90, 130):
        raw = noisy(clear / clear.mean(axis=(0, 1)) * level, 1)
        red, green, blue = enhance(raw).mean(axis=(0, 1))
        assert red - (green + blue) / 2 < 8


def test_real_lamp_lit_images_even_out(enhance):
    raws = real_frames("vehicle/lamp_lit", step=4)
    assert np.median([vehicle.fall_off(raw, enhance(raw)) for raw in raws]) <= 0.95


def test_the_default_weights_see_real_charts_through_murky_water():
    default = Enhancer("cpu", size=128, threads=1).enhance
    labels = read_labels(tools.data("truth/tank"))
    scores = {file.name: chart_scores(label.colours(default(read_image(file)))) for file, label in labels.items()}
    assert np.mean([each["error"] for each in scores.values()]) <= 14.5
    assert np.mean([each["chroma"] for each in scores.values()]) >= 0.6
    assert np.mean([each["contrast"] for name, each in scores.items() if "_85_" in name]) >= 65


def test_the_default_weights_invent_nothing_in_mottled_water(default):
    """Taking out some of the water's colour takes out some of the silt's, which the measure counts."""
    paler = vehicle.water_scores(lambda rgb: noisy(WATER_CHROMA * rgb + (1 - WATER_CHROMA) * as_grey(rgb), 0))
    assert vehicle.water_scores(default)["invented_synthetic"] <= paler["invented_synthetic"] < 0.25


def hard_waters():
    """As real water is: of many colours, with faint silt, through a JPEG, and with or without a seabed and a thing."""
    colours = [
        *(((20, 120, 215), (5, 60, 120)), ((0, 150, 190), (0, 110, 140)), ((40, 190, 150), (15, 120, 80))),
        *(((90, 110, 50), (60, 75, 30)), ((0, 80, 150), (0, 40, 80)), ((60, 170, 200), (30, 130, 150))),
    ]
    outline = (np.hypot(ROWS - 330, 0.8 * (COLUMNS - 320)) < 120) | (ROWS > 300)
    cover = cv2.GaussianBlur(outline.astype(np.float32), (0, 0), 2)[..., None]
    for seed, ends in enumerate(colours):
        water = gradient(*ends) * (1 + 0.012 * clouds(640, np.random.default_rng(seed), 5, 5, 0.8)[:360, :, None])
        shade = 0.8 - 0.7 * (dive(640, 360).clear(seed) @ LUMA)[..., None] / 255
        for view in (water, water * (1 - cover * shade)):
            yield cv2.imdecode(cv2.imencode(".jpg", noisy(view, 1), [cv2.IMWRITE_JPEG_QUALITY, 75])[1], 1)


def test_water_keeps_one_look_whatever_passes_through_it(default):
    look = water_look([kept_chroma(raw, default(raw), [(0.02, 0.02, 0.98, 0.5)]) for raw in hard_waters()])
    assert look["water_between"] <= 0.2
    assert look["water_within"] <= 0.15
    assert look["water_kept"] >= 0.35


def test_real_water_keeps_one_look_and_real_buoys_their_hue(default):
    (water,) = score_water(tools.data("truth/open_water.json"), default).values()
    assert water["water_between"] <= 0.3
    assert water["water_within"] <= 0.27
    assert water["water_kept"] >= 0.35
    assert score_buoys(tools.data("truth/buoys"), default)["buoys"]["buoy_hue"] >= 0.62


def test_real_blue_water_gains_no_brown_cloud(default):
    raw = read_image(tools.data("truth/stains/diver.jpg"))
    small = resize_area(default(raw), 32, 32).astype(int)
    assert (small[..., 2] - small[..., 0])[:20, :10].min() > 15


def test_real_kelp_in_clear_water_stays_dark_and_brown(default):
    red, green, blue = np.median([default(raw) for raw in real_frames("survey/kelp", 3)], axis=(0, 1, 2))
    assert 60 > red > green > blue


@pytest.mark.parametrize(("folder", "limit"), [("vehicle/green", 2.2), ("val/uieb/input", 1.48)])
def test_the_default_weights_invent_little_in_real_water(default, folder, limit):
    """These have seabeds that fade into the water, and the surface overhead."""
    invented = [invented_structure(raw, default(raw)) for raw in real_frames(folder)]
    assert np.mean([each for each in invented if each is not None]) <= limit
