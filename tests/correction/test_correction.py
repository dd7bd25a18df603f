import cv2
import numpy as np
import pytest
from hypothesis import given, strategies

from cluie_ros import CluieError, Enhancer
from cluie_ros.base.arrays import to_floats
from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import IDENTITY, apply, fit, shrink

from support.images import flat, gap, noisy, psnr, scene

sides = strategies.integers(1, 90)


def random_image(width, height):
    return np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize(("width", "height", "side"), [(1920, 1080, 128), (543, 337, 64), (64, 64, 64)])
def test_shrink_is_opencvs_area_resize(width, height, side):
    image = random_image(width, height)
    assert gap(shrink(Frame(image), side), cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)) <= 1


@given(sides, sides, strategies.integers(1, 40))
def test_shrink_keeps_a_flat_colour_and_gives_rgb(width, height, side):
    assert (shrink(Frame(flat((255, 90, 1), width, height), "bgr"), side) == (1, 90, 255)).all()


@given(sides, sides, strategies.sampled_from([1, 2, 3, 8, 32]), strategies.sampled_from(["rgb", "bgr"]))
def test_apply_interpolates_the_maps(width, height, cells, order):
    image = random_image(width + 3, height)[:, 3:]  # with padded rows
    grid = (IDENTITY + np.random.default_rng(cells).normal(0, 0.2, (cells, cells, 3, 4))).astype(np.float32)

    def weights(length, paired=0):
        centres = np.arange(length) + 0.5
        centres[:paired] = centres[:paired] // 2 * 2 + 1  # in tall cells, two rows share the line between them
        places = centres * cells / length - 0.5
        return np.array([np.interp(places, np.arange(cells), row) for row in np.eye(cells)])

    rows = weights(height, height // 2 * 2 if height >= 20 * cells else 0)
    maps = np.einsum("ay,bx,abci->yxci", rows, weights(width), grid, optimize=True)
    rgb1 = np.dstack([Frame(image, order).rgb(), np.full((height, width), 255)])
    expected = np.einsum("yxci,yxi->yxc", maps, rgb1).clip(0, 255)
    assert gap(Frame(apply(Frame(image, order), grid), order).rgb(), expected) < 0.51


def test_a_fit_finds_a_map_that_varies_across_the_image():
    raw = noisy(scene(640, 360), 4)
    wanted = (to_floats(raw) * [1.6, 1.1, 1.0] * np.linspace(0.7, 1.2, 640)[:, None] + [0.1, 0, -0.05]).clip(0, 1)
    pair = shrink(Frame(raw), 128), cv2.resize(wanted, (128, 128), interpolation=cv2.INTER_AREA)
    local, single = (psnr(to_floats(apply(Frame(raw), fit(*pair, local))), wanted) for local in (True, False))
    assert local > 42 > 30 > single


def test_a_fit_to_a_flat_image_adds_no_gain():
    correction = fit(flat((2, 90, 140), 64, 64), np.full((64, 64, 3), 0.4, np.float32))
    assert gap(correction[..., :3], np.eye(3)) < 0.01
    assert (apply(Frame(flat((2, 90, 140))), correction) == 102).all()


@pytest.mark.parametrize("size", [32, None])
@pytest.mark.parametrize(("width", "height"), [(1, 1), (3, 200), (543, 337)])
def test_the_enhancer_takes_any_size_and_strength(size, width, height, small_weights):
    raw = noisy(scene(width, height), 3)
    none, half, whole = (Enhancer("cpu", small_weights, size, s).enhance(raw) for s in (0, 0.5, 1))
    assert np.array_equal(none, raw)
    assert (whole.shape, whole.dtype) == (raw.shape, np.uint8)
    assert gap(whole, raw) > 2
    assert np.median(np.abs(half - (whole / 2 + raw / 2))) <= 1


def test_the_enhancer_takes_views(small_weights):
    enhancer, raw = Enhancer("cpu", small_weights, 32), scene()
    for view in (raw[::-1], raw[:, ::2], raw[..., ::-1], np.asfortranarray(raw)):
        assert np.array_equal(enhancer.enhance(view), enhancer.enhance(np.ascontiguousarray(view)))


@pytest.mark.parametrize(
    "image",
    [
        None,
        np.zeros((4, 4, 3)),
        np.zeros((4, 4), np.uint8),
        flat(0, 0, 4),
        np.broadcast_to(np.uint8(0), (9999, 9999, 3)),
    ],
)
def test_the_enhancer_refuses_what_is_no_picture(image):
    with pytest.raises(ValueError, match=r"expected|limit"):
        Enhancer(mode="levels").enhance(image)


@pytest.mark.parametrize(
    "option", [{"size": 3}, {"size": "big"}, {"strength": 2}, {"strength": np.nan}, {"backend": "gpu"}]
)
def test_the_enhancer_refuses_a_bad_option(option):
    with pytest.raises(CluieError, match=r"expected|did you mean"):
        Enhancer(**option)
