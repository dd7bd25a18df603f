"""`cluie calibrate --survey`, and its maps wherever they are applied."""

import re

import cv2
import numpy as np
import pytest

from cluie_ros import CluieError, Enhancer
from cluie_ros.base.arrays import to_pixels
from cluie_ros.calibration.charts import COLORCHECKER
from cluie_ros.io.image_files.images import list_images, read_image, write_image
from cluie_ros.metrics.chart import colour_errors

from support import messages, surveys
from support.commands import cluie
from support.images import flat, gap, noisy, scene
from support.surveys import HEIGHT, WIDTH, altitude, view

SECOND = """format: cluie_ros colour map
version: 2
red: [1, 0, 0, 0]
green: [0, 1, 0, 0]
blue: [0, 0, 0.5, 0]
curves: ['0 0.75 1', '0 0.5 1', '0 0.5 1']
usual_range: 1
light:
  - {range: 1, gain: ['1 1 1'], backscatter: ['0 0 0']}
  - {range: 4, gain: ['1 3 1'], backscatter: ['0 0.2 0']}
"""


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    stills, log = surveys.write(folder)
    printed = cluie("calibrate", stills, "--survey", "--telemetry", log, "-o", folder / "dive.yaml")
    return stills, log, folder / "dive.yaml", printed


def test_a_file_of_version_2_means_what_it_says(tmp_path):
    (tmp_path / "a.yaml").write_text(SECOND)
    enhance = Enhancer(map=tmp_path / "a.yaml").enhance
    found = [enhance(flat(102), range)[0, 0].tolist() for range in (None, 0.1, 1, 2, 4, 50)]
    assert found == [[153, green, 51] for green in (102, 102, 102, 128, 153, 153)]


def test_one_stone_keeps_its_colour_at_every_altitude_and_place(dive, tmp_path):
    stills, log, saved, printed = dive
    cluie("enhance", stills, "-o", tmp_path, "--map", saved, "--telemetry", log)
    results = list(map(read_image, list_images(tmp_path)))
    assert surveys.scatter(results) < 2.5 < 6 < surveys.scatter(map(read_image, list_images(stills)))
    before, after = map(float, re.search(r"([\d.]+) before, and ([\d.]+) after", printed).groups())
    assert after < 0.5 * before
    assert "from 0.7 to 2.1 m" in printed
    assert read_image(saved.with_name("dive_check.png")).shape[1] == 1200
    assert gap(Enhancer(map=saved).enhance(view(7), round(altitude(7), 2)), results[7]) == 0


@pytest.mark.parametrize(
    ("metres", "given"), [(0.7, None), (0.45, 0.45), (4, 4), (0.7, np.nan), (0.7, np.zeros((8, 8)))]
)
def test_no_range_or_an_unseen_one_burns_nothing_out(metres, given, dive):
    enhance = Enhancer(map=dive[2]).enhance
    assert np.mean(enhance(view(3, metres), given).max(axis=2) == 255) < 0.03
    assert enhance(flat(0), given).max() == 0


def test_frames_with_no_range_are_counted(dive, tmp_path):
    stills, _, saved, _ = dive
    assert "2 of 2 frames had no range" in cluie("enhance", stills, "-o", tmp_path, "--map", saved, "--duration", 2)
    with pytest.raises(CluieError, match="expected metres"):
        Enhancer(map=saved).enhance(view(0), "near")


def test_holes_in_a_depth_image_leave_no_marks(dive, tmp_path):
    depth = np.full((HEIGHT // 2, WIDTH // 2), 1500, np.uint16)
    depth[20:70, 30:90] = depth[np.random.default_rng(0).random(depth.shape) < 0.2] = 0
    (tmp_path / "depth").mkdir()
    cv2.imwrite(str(tmp_path / "depth/a.png"), depth)
    write_image(tmp_path / "in/a.bmp", raw := view(1, 1.5))
    cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", "--map", dive[2], "--range", tmp_path / "depth")
    assert gap(read_image(tmp_path / "out/a.bmp"), Enhancer(map=dive[2]).enhance(raw, 1.5)) <= 1


@pytest.mark.parametrize("topic", ["/altitude", "/depth/image", None])
def test_a_bag_gives_its_own_range_to_enhance_and_evaluate(topic, dive, tmp_path):
    pytest.importorskip("rosbags")
    from support import bags

    ticks, heights = bags.dive([view(0, 0.8), view(1, 2.0)]), (0.8, 2.0)
    for tick, metres in zip(ticks, heights, strict=True):
        limits = {"radiation_type": 0, "field_of_view": 0.0, "min_range": 0.0, "max_range": 0.0, "variance": 0.0}
        tick.append(
            ("/altitude", "sensor_msgs/msg/Range", limits | {"range": 1.0 if topic == "/depth/image" else metres})
        )
        depth = {"encoding": "32FC1", "step": 32, "data": np.full((8, 8), metres, "<f4").tobytes()}
        tick.append(("/depth/image", bags.IMAGE, vars(messages.image(scene(8, 8))) | depth))
    bag, options = bags.write(tmp_path / "bag", ticks), ["--map", dive[2], *(["--range", topic] if topic else [])]
    cluie("enhance", bag, "-o", tmp_path / "out", "--pictures", "png", *options)
    for number, file in enumerate(list_images(tmp_path / "out")):
        assert gap(read_image(file), Enhancer(map=dive[2]).enhance(view(number, heights[number]), heights[number])) <= 1
    assert "no range" not in cluie("evaluate", bag, "-o", tmp_path / "report", "--paced-seconds", 0, *options)


@pytest.mark.skipif(not hasattr(cv2, "mcc"), reason="this OpenCV has no chart detector")
def test_a_chart_in_one_frame_sets_the_colour(tmp_path):
    for number in range(1, 20):
        write_image(tmp_path / f"in/{number}.png", view(number, 1.2))
    face = np.kron(COLORCHECKER.true.reshape(4, 6, 3) - 0.1, np.pad(np.ones((24, 24)), 3)[..., None]) + 0.1
    write_image(
        tmp_path / "in/0.png", surveys.lit(np.pad(face, [(60, 60), (70, 70), (0, 0)], constant_values=0.1), 1.2)
    )
    assert "A chart in 1 images set the colour" in cluie(
        "calibrate", tmp_path / "in", "--survey", "-o", tmp_path / "a.yaml"
    )
    stone = Enhancer(map=tmp_path / "a.yaml").enhance(view(3, 1.2))[tuple(surveys.stone_at(3)[::-1])]
    assert colour_errors(stone[None], to_pixels(surveys.STONE[None])) < 5


@pytest.mark.parametrize(
    ("images", "output", "complaint"),
    [
        (lambda: map(view, range(4)), "a.yaml", "too few images"),
        (lambda: (noisy(view(0), 3, seed) for seed in range(12)), "a.yaml", "never moved"),
        (lambda: map(view, range(6)), "a.cube", "can't hold a survey map"),
    ],
)
def test_what_is_refused_says_why_and_writes_nothing(images, output, complaint, tmp_path):
    for number, image in enumerate(images()):
        write_image(tmp_path / f"in/{number}.png", image)
    assert complaint in cluie("calibrate", tmp_path / "in", "--survey", "-o", tmp_path / output, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize("mode", ["cluie", "levels"])
def test_black_stays_black_under_a_held_map(mode):
    dark = [(view(number) * [0.5, 0.35, 0.25]).astype(np.uint8) for number in range(4)]
    (enhancer := Enhancer(size=64, mode=mode)).hold(dark)
    assert enhancer.enhance(flat(0)).max() == 0
