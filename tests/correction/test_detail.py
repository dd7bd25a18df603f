"""The detail stage: against its reference, on every form of frame, and on what it must and must not raise."""

import functools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings, strategies

from cluie_ros import Enhancer
from cluie_ros.base.arrays import LUMA
from cluie_ros.base.frame import BT601, BT709, Frame, Planes, masked, yuv_matrix
from cluie_ros.base.pixels import resize_area
from cluie_ros.correction import detail
from cluie_ros.correction.detail import Detail, judge_noise, rendered
from cluie_ros.correction.grid import IDENTITY, apply
from cluie_ros.correction.masks import open_mask
from cluie_ros.metrics import sight
from cluie_ros.metrics.blocks import through_h264
from cluie_ros.metrics.classical import stretch_and_clahe
from cluie_ros.water.fields import clouds

from support import detail as reference
from support.images import gap, noisy

GRID = (1.2 * IDENTITY + np.random.default_rng(0).normal(0, 0.04, (4, 4, 3, 4))).astype(np.float32)
WATER = np.linspace((30, 130, 140), (20, 95, 110), 384)[:, None].repeat(640, axis=1)
EVERYWHERE = [(slice(None), slice(None))]


@functools.cache
def gravel():
    """About as much in each octave, as a seabed has."""
    return clouds(640, np.random.default_rng(1), 10, 6, 1.0)[:384, :, None] / 2.2


def murky(amplitude=1.2, noise=0.5):
    return noisy(WATER + amplitude * gravel(), noise)


def detailed(rgb, contrast=0.5, correction=IDENTITY):
    frame = Frame(rgb)
    return rendered(frame, correction, Detail(contrast, 1.0, judge_noise(frame))).pixels


def jpeg(rgb, quality):
    return cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def rescaled(rgb, factor):
    return cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


@settings(max_examples=25, deadline=None)
@given(strategies.integers(1, 150), strategies.integers(1, 90), strategies.sampled_from([0.1, 0.5, 1]))
def test_the_kernel_is_the_reference(width, height, contrast):
    rgb = murky(6, 2)[:height, 3 : 3 + width]
    settings = Detail(contrast, 0.9, judge_noise(Frame(murky(6, 2))))
    assert gap(rendered(Frame(rgb), GRID, settings).pixels, reference.rendered(rgb, GRID, settings)) < 0.55


@pytest.mark.parametrize("shift", [1, 2])
def test_so_it_is_with_a_large_frames_extra_octaves(shift, monkeypatch):
    monkeypatch.setattr(detail, "shift_for", lambda shape: shift)
    settings = Detail(0.5, 1.0, judge_noise(Frame(rgb := murky()[:301, :499])))
    assert gap(rendered(Frame(rgb), GRID, settings).pixels, reference.rendered(rgb, GRID, settings)) < 0.55


def test_it_sees_a_faint_seabed_and_a_search_sees_as_much_as_clahe_with_less_grain():
    raw, clear = murky(), noisy(128 + 40 * gravel().repeat(3, axis=2), 0)
    assert sight.seen(raw, clear) == 0
    assert sight.seen(detailed(raw), clear) > 0.9
    assert sight.seen(detailed(raw, 1), clear) >= sight.seen(stretch_and_clahe(raw, 3), clear)
    water = noisy(WATER, 2)
    ours, theirs = (
        sight.grain(water, each, EVERYWHERE)[0] for each in (detailed(water, 1), stretch_and_clahe(water, 3))
    )
    assert ours < theirs / 2


NOISES = {
    "none": lambda: noisy(WATER, 0),
    "a sensor's": lambda: noisy(WATER, 2),
    "a dark sensor's": lambda: noisy(WATER / 3, 7),
    "enlarged": lambda: rescaled(noisy(WATER, 2), 1.5),
    "JPEG": lambda: jpeg(noisy(WATER, 2), 85),
    "poor JPEG": lambda: jpeg(noisy(WATER, 2), 60),
    "JPEG, enlarged": lambda: rescaled(jpeg(noisy(WATER, 2), 85), 1.3),
    "JPEG, twice": lambda: jpeg(rescaled(jpeg(noisy(WATER, 2), 75), 0.8), 90),
    "H.264 at 2 Mbit/s": lambda: through_h264(noisy(WATER, 0)),
    "H.264 at 10 Mbit/s": lambda: through_h264(noisy(WATER, 0), 10_000_000),
}


@pytest.mark.parametrize("kind", NOISES)
def test_open_water_gains_no_grain_even_where_the_correction_would_triple_it(kind):
    water = NOISES[kind]()
    tripled = (3 * IDENTITY - np.outer(2 * water.mean(axis=(0, 1)) / 255, [0, 0, 0, 1])).astype(np.float32)
    assert sight.grain(water, apply(Frame(water), tripled), EVERYWHERE)[0] > 2.3
    assert sight.grain(water, detailed(water, correction=tripled), EVERYWHERE)[0] < 2
    assert sight.grain(water, detailed(water), EVERYWHERE)[0] < 1.3


def test_a_seabed_that_is_seen_at_a_slant_is_not_taken_for_blocks():
    slanted = cv2.resize(gravel()[:, :256], (640, 384), interpolation=cv2.INTER_CUBIC)[..., None]
    assert sight.seen(detailed(noisy(WATER + 1.5 * slanted, 0.5)), noisy(128 + 40 * slanted.repeat(3, 2), 0)) > 0.9


def test_clear_water_gains_little_at_any_setting():
    clear = noisy(WATER + 25 * gravel(), 0.5)
    assert sight.grain(clear, detailed(clear, 1), EVERYWHERE)[0] < 1.15


def test_each_region_keeps_its_mean_colour_and_the_borders_their_light():
    raw = noisy(np.linspace(0.4, 1.0, 640)[:, None] * WATER + 50 + 1.2 * gravel(), 0.5)
    change = detailed(raw) - raw.astype(float)
    regions = resize_area(change, 5, 3)
    assert np.abs(regions).mean() < 0.1 * np.abs(change).mean()
    assert np.ptp(regions, axis=2).max() < 0.2
    inverse = noisy(np.linspace(0.4, 1.0, 640)[:, None] * WATER + 50 - 1.2 * gravel(), 0.5)
    bias = (change + detailed(inverse) - inverse) / 2  # the gravel's own light and dark cancel
    assert max(abs(rim.mean()) for rim in (bias[:3], bias[-3:], bias[:, :3], bias[:, -3:])) < 0.6


def test_a_dark_thing_in_noisy_water_gets_no_halo_and_no_rim_of_noise():
    drawn = WATER.copy()
    drawn[150:250, 250:400] = 15
    raw = noisy(drawn, 2)
    result, rim = detailed(raw), np.s_[130:146, 260:390]
    assert np.abs((result[rim] @ LUMA - raw[rim] @ LUMA).mean(axis=1)).max() < 1
    assert sight.grain(raw, result, [rim])[0] < 1.3


def test_snow_in_open_water_is_hardly_raised():
    specks = np.zeros(WATER.shape[:2], np.float32)
    specks[tuple(np.random.default_rng(0).integers([384, 640], size=(300, 2)).T)] = 150
    specks = cv2.GaussianBlur(specks, (0, 0), 1.2)
    raw = noisy(WATER + specks[..., None], 1)
    before, after = (((each - WATER) @ LUMA)[specks > 8].mean() for each in (raw, detailed(raw)))
    assert after < 1.3 * before


def test_nothing_more_burns_out():
    bright = noisy(225 + 3 * gravel().repeat(3, axis=2), 0.5)
    assert (detailed(bright, 1) @ LUMA >= 245).mean() < 1e-4


@pytest.mark.parametrize("form", ["bgr", "4:2:0", "4:2:2", "4:4:4", "10 bits", "16-bit RGB", "interlaced"])
def test_every_form_of_a_frame_gets_the_same_look(form):
    frame = Planes.of(Frame(murky(3)), yuv_matrix(BT601, False), halved=form != "4:4:4")
    if form == "4:2:2":
        frame = Planes((frame.planes[0], *(plane.repeat(2, axis=0) for plane in frame.planes[1:])), frame.matrix)
    if form == "interlaced":
        frame = Planes(frame.planes, frame.matrix, interlaced=True)
    rgb = frame.packed().rgb()
    if form == "10 bits":
        frame = Planes(tuple(4 * each.astype(np.uint16) for each in frame.planes), yuv_matrix(BT601, False, 10), 1023)
    if form == "16-bit RGB":
        frame = Planes(tuple(cv2.split(257 * rgb.astype(np.uint16))), np.diag([65535.0] * 3 + [1]), 65535)
    if form == "bgr":
        frame = frame.packed()
    result = rendered(frame, GRID, Detail(0.5, 1.0, judge_noise(frame)))
    wanted, colour_alone = detailed(rgb, correction=GRID), apply(Frame(rgb), GRID)
    error, effect = (np.abs(each.astype(float) - wanted).mean() for each in (result.packed().rgb(), colour_alone))
    assert type(result) is type(frame)
    assert error < 0.2 * effect


@pytest.mark.parametrize("contrast", [0, 0.5])
@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_luma_alone_is_the_luma_of_the_colours(contrast, order):
    frame = masked(Frame(murky(3)[:, :333] + np.uint8(40), order), open_mask("0.2,0.2,0.3,0.3"))
    settings, luma = Detail(contrast, 1.0, judge_noise(frame)), np.empty(frame.shape, np.uint8)
    rendered(frame, GRID, settings, [luma])
    assert np.abs(luma - rendered(frame, GRID, settings).rgb() @ LUMA).mean() < 0.45


@pytest.mark.parametrize("planar", [False, True])
def test_a_masks_pixels_stay_as_they_were(planar):
    frame = Frame(murky())
    frame = masked(Planes.of(frame, yuv_matrix(BT709, False)) if planar else frame, open_mask("0.25,0.25,0.25,0.5"))
    result, hidden = rendered(frame, GRID, Detail(1.0, 1.0, judge_noise(frame))), frame.mask.hidden(frame.shape)
    assert gap(result.packed().pixels[hidden], frame.packed().pixels[hidden]) == 0
    assert gap(result.packed().pixels, frame.packed().pixels) > 10


def test_a_24_megapixel_still_gets_the_look_of_its_1080p_copy():
    small = np.tile(WATER.mean(axis=(0, 1)) + 1.5 * gravel(), (3, 3, 1))[:1080, :1620].astype(np.float32)
    large = cv2.resize(small, (6000, 4000), interpolation=cv2.INTER_CUBIC)
    large = (large + np.random.default_rng(0).standard_normal((4000, 6000, 1), np.float32) + 0.5).astype(np.uint8)
    copy = resize_area(large, 1620, 1080)
    results = detailed(copy), resize_area(detailed(large), 1620, 1080)
    gains = [sight.grain(copy, each, EVERYWHERE)[0] for each in results]
    assert gains[0] > 3
    assert gains[1] == pytest.approx(gains[0], rel=0.35)


def test_it_is_on_by_default_and_off_under_one_transform_unless_it_is_asked_for():
    raw = murky()

    def gain(held=False, size=128, **given):
        enhancer, plain = (Enhancer("cpu", size=size, threads=1, **each) for each in (given, {"contrast": 0}))
        for each in (enhancer, plain):
            each.hold([raw] if held else None)
        return gap(enhancer.enhance(raw), plain.enhance(raw))

    assert min(gain(), gain(held=True, contrast=0.5), gain(size=None, contrast=0.5)) > 10
    assert gain(held=True) == gain(size=None) == 0
    assert gap(Enhancer(strength=0, contrast=1).enhance(raw), raw) == 0


@pytest.mark.parametrize("size", [128, None])
def test_a_grey_camera_that_is_read_as_colour_stays_grey(size):
    grey = murky(20)[..., 1:2].repeat(3, axis=2)
    assert np.ptp(Enhancer("cpu", size=size, threads=1).enhance(grey), axis=2).mean() < 0.01
