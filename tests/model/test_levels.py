"""The fenced levels: in torch, in the kernel library, and as `mode: levels`."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from cluie_ros import Enhancer
from cluie_ros.base.arrays import to_floats
from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import apply, levels_correction
from cluie_ros.metrics import classical
from cluie_ros.metrics.vehicle import intrusions, water_scores
from cluie_ros.model.levels import fenced_stretch, meter

from support.images import flat, gap, noisy, scene


def planes(image):
    return torch.from_numpy(to_floats(image)).permute(2, 0, 1)[None]


@pytest.mark.parametrize(("width", "height"), [(128, 128), (83, 45), (200, 64)])
def test_the_levels_mode_is_the_networks_own_stretch(width, height):
    image = noisy(scene(width, height) * [3, 1.5, 1.5], 3)
    low, span, fade = meter(planes(image))
    expected = ((planes(image) - low) / span).clamp(0, 1)[0].permute(1, 2, 0) * 255
    assert fade == 1
    assert gap(apply(Frame(image), levels_correction(image)), expected) <= 1


def test_they_spread_a_murky_image_about_as_far_as_a_plain_stretch():
    image = noisy(scene(320, 240), 2)
    ours, plain = Enhancer(mode="levels").enhance(image), classical.stretch(image)
    assert ours.std() > 0.7 * plain.std()
    assert np.ptp(ours.mean(axis=(0, 1))) < 0.6 * np.ptp(image.mean(axis=(0, 1)))


def test_no_intruder_sets_them():
    image, enhance = noisy(scene(640, 360), 2), Enhancer(mode="levels").enhance
    assert max(intrusions(image, enhance(image), enhance)) < 4
    assert max(intrusions(image, classical.stretch(image), classical.stretch)) > 15


def test_empty_water_is_left_alone():
    water = planes(noisy(flat((2, 90, 140), 128, 128), 1))
    assert torch.equal(fenced_stretch(water), water)
    assert water_scores(Enhancer(mode="levels").enhance)["water_light"] > 0.9


@pytest.mark.parametrize("colour", [0, 255])
def test_an_image_in_which_every_cell_is_ruled_out_stays_finite(colour):
    assert gap(fenced_stretch(planes(flat(colour))) * 255, colour) < 1
