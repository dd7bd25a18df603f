"""What pilots complain of in other tools, on the path that the node takes and on the network alone."""

import functools

import cv2
import numpy as np
import pytest

from cluie_ros import Enhancer
from cluie_ros.base.arrays import LUMA
from cluie_ros.base.frame import Frame
from cluie_ros.metrics.labelled import kept_chroma
from cluie_ros.stream.replay import Replay

from support.images import dive, flat, noisy, psnr, scene

opened = functools.cache(lambda weights, size: Enhancer("cpu", weights, size, threads=1))
every_path = pytest.mark.parametrize("size", [64, 128, 256, None])


@pytest.fixture(params=["open", "research"])
def enhancer(request):
    return functools.partial(opened, request.param)


def redness(image):
    red, green, blue = image.mean(axis=(0, 1))
    return red - (green + blue) / 2


@every_path
def test_a_dive_comes_closer_to_the_clear_scene(enhancer, size):
    raw, clear = scene(320, 240), dive(320, 240).clear(0)
    assert psnr(enhancer(size).enhance(raw), clear) > psnr(raw, clear) + 2


@every_path
@pytest.mark.parametrize("noise", [0, 1.5])
def test_open_water_keeps_its_brightness_its_hue_and_some_of_its_colour(enhancer, size, noise):
    water = noisy(flat((0, 90, 140), 320, 240), noise)
    water[..., 0] = np.random.default_rng(0).integers(0, 4, water.shape[:2])
    result = enhancer(size).enhance(water)
    assert (result @ LUMA).mean() == pytest.approx((water @ LUMA).mean(), rel=0.1)
    kept = kept_chroma(water, result, [(0, 0, 1, 1)])
    assert kept.min() >= 0.35
    assert np.ptp(kept) < 0.1
    assert cv2.cvtColor(result, cv2.COLOR_RGB2HSV)[..., 0].mean() == pytest.approx(101, abs=3)  # as the water's


@every_path
@pytest.mark.parametrize("kind", ["red filter", "deck"])
def test_a_warm_image_turns_no_redder(enhancer, size, kind):
    filtered = scene(320, 240) * [1.9, 0.7, 0.6] + [40, 0, 0]
    warm = noisy(filtered if kind == "red filter" else dive(320, 240).clear(0) * [1.1, 0.9, 0.7], 1)
    assert redness(warm) > 10
    assert redness(enhancer(size).enhance(warm)) <= redness(warm) + 2


@every_path
def test_a_lamp_in_black_water_brings_no_noise(enhancer, size):
    rows, columns = np.mgrid[:240, :320]
    distance = np.hypot(rows - 100, columns - 190)
    raw = noisy(np.exp(-((distance / 22) ** 2))[..., None] * [260, 300, 280] + [3, 6, 8], 2)
    result, far = enhancer(size).enhance(raw), distance > 90
    assert (result[far].std(axis=0) < 1.5 * raw[far].std(axis=0) + 0.5).all()
    assert result[far].mean() < 20


@pytest.mark.parametrize("size", [128, 256])
def test_lines_of_one_pixel_survive_at_1080p(enhancer, size):
    plain = scene(1920, 1080)
    lined = plain.copy()
    lined[:, 200::300] += 40
    result = enhancer(size).enhance(lined) @ LUMA
    assert (result[:, 200::300] - (result[:, 199::300] + result[:, 201::300]) / 2).mean(axis=0).min() > 30


@pytest.mark.parametrize("size", [128, 256])
def test_a_gradient_gains_no_steps(enhancer, size):
    """The camera's own steps of one level grow by the gain; where they are smoothed by noise, none is left."""
    ramp = np.linspace([5, 60, 90], [40, 170, 200], 1920)[None].repeat(1080, axis=0)
    columns = enhancer(size).enhance(noisy(ramp, 0.7)).mean(axis=0)
    assert np.abs(np.diff(columns, axis=0)).max() < 1


def test_a_still_scene_stays_still(enhancer):
    replay, still = Replay(enhancer("auto")), scene(640, 360)
    frames = (replay.enhance(Frame(noisy(still, 2, number)), number / 30) for number in range(45))
    regions = np.array([frame.reshape(9, 40, 16, 40, 3).mean(axis=(1, 3)) for frame in frames])
    assert np.abs(np.diff(regions, axis=0)).max() < 1.5


def test_the_colour_settles_within_half_a_second_of_a_lamp(enhancer):
    """Against a dive that was lit all along and has the same noise, which by itself makes the colour wander."""

    def colours(before):
        replay, lit = Replay(enhancer("auto")), scene(320, 240)
        frames = (noisy(lit * (1 if number >= 18 else before), 2, number) for number in range(78))
        return np.array([replay.enhance(Frame(frame), n / 30).mean(axis=(0, 1)) for n, frame in enumerate(frames)])

    apart = np.abs(colours([0.1, 0.3, 0.4]) - colours(1)).max(axis=1)
    assert apart[17] > 15
    assert apart[18 + 15 :].max() < 1.5
