"""The mask, local contrast, one map for a survey or a pair, and things that pass by."""

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies

from cluie_ros import CluieError, Enhancer
from cluie_ros.base.arrays import to_floats
from cluie_ros.base.frame import BT601, BT709, Frame, Planes, masked, yuv_matrix
from cluie_ros.correction.grid import IDENTITY, apply, apply_planes, fit, shrink
from cluie_ros.correction.masks import open_mask
from cluie_ros.io.image_files.images import read_image, write_image
from cluie_ros.metrics import markers
from cluie_ros.metrics.classical import stretch_and_clahe
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.result import Origin
from cluie_ros.stream.scheduler import InferenceScheduler
from cluie_ros.stream.temporal import TemporalFilter

from support import bags
from support.commands import cluie
from support.images import gap, noisy, scene
from support.streams import accept

RAW, BOX = noisy(scene(320, 200), 2), np.s_[150:, 80:160]
BOXES = "0.25,0.75,0.25,0.25"
GRID = (IDENTITY + np.random.default_rng(0).normal(0, 0.03, (4, 4, 3, 4))).astype(np.float32)


def painted(colour, image=RAW):
    image = image.copy()
    image[BOX] = colour
    return image


@pytest.mark.parametrize("size", [64, None])
@pytest.mark.parametrize("contrast", [0, 1])
def test_what_is_masked_has_no_say_and_comes_out_as_it_went_in(size, contrast, small_weights):
    enhancer = Enhancer("cpu", small_weights, size, contrast=contrast, mask=BOXES)
    white, black = enhancer.enhance(painted(255)), enhancer.enhance(painted(0))
    assert (white[BOX] == 255).all()
    assert np.array_equal(painted(0, white), black)


def test_a_mask_leaves_no_halo():
    masked, plain = Enhancer(size=128, mask=BOXES).enhance(painted(255)), Enhancer(size=128).enhance(RAW)
    rim = np.s_[148:150, 80:160]
    assert gap(masked[rim].mean(axis=(0, 1)), plain[rim].mean(axis=(0, 1))) < 0.15 * gap(plain[rim], RAW[rim])


def test_every_form_of_a_mask_means_the_same(tmp_path):
    scene_there = np.ones((20, 32), bool)
    scene_there[15:, 8:16] = False
    write_image(tmp_path / "white.png", 255 * np.dstack([scene_there] * 3).astype(np.uint8))
    write_image(tmp_path / "layer.png", np.zeros((20, 32, 3), np.uint8), 255 * (~scene_there).astype(np.uint8))
    forms = [tmp_path / "white.png", str(tmp_path / "layer.png"), scene_there, (0.25, 0.75, 0.25, 0.25)]
    for form in [*forms, [[0.25, 0.75, 0.25, 0.25]], ".25, .75, .25, .1; .25,.8,.25,.2"]:
        assert np.array_equal(open_mask(form).hidden((200, 320)), painted(1, 0 * RAW)[..., 0] == 1), form


@pytest.mark.parametrize(
    ("mask", "complaint"),
    [("none.png", "none.png"), ("0,0,1,1", "covers the whole"), ("0,0,640,40", "in shares"), ("0,0,1", "fours")],
)
def test_a_bad_mask_is_refused_by_name(mask, complaint):
    with pytest.raises(CluieError, match=complaint):
        Enhancer(mode="levels", mask=mask)


@given(strategies.integers(2, 90), strategies.integers(2, 60), strategies.booleans(), strategies.booleans())
def test_planes_get_what_their_pixels_would(width, height, halved, full):
    smooth = cv2.resize(scene(2, 2) + np.uint8(40), (width, height))
    planes = Planes.of(Frame(smooth), yuv_matrix(BT709 if full else BT601, full), halved)
    tolerance = 2 + (40 / min(width, height) if halved else 0)  # a chroma sample has one map for four pixels
    assert np.abs(apply_planes(planes, GRID).packed().pixels - 1.0 * apply(planes.packed(), GRID)).mean() < tolerance
    assert gap(shrink(planes, 1), shrink(planes.packed(), 1)) <= 3
    covered = masked(planes, open_mask("0.3,0.3,0.3,0.3"))
    hidden = covered.mask.hidden((height, width))
    if height % 2 == width % 2 == 0:
        assert np.array_equal(apply_planes(covered, GRID).packed().pixels[hidden], planes.packed().pixels[hidden])


@pytest.mark.parametrize("weights", ["open", "research"])
def test_contrast_finds_more_markers_than_a_stretch_with_clahe(weights):
    laid = [markers.lay_markers(scene(640, 360, 3 * number), number) for number in range(6)]

    def found(enhance):
        return sum(len(markers.find_laid_markers(enhance(rgb)) & wanted) for rgb, wanted in laid)

    assert found(Enhancer("cpu", weights, 128, contrast=1).enhance) >= found(stretch_and_clahe) > found(lambda x: x)


def crossing(colour):
    """A thing of 3% of the frame swims through a still view. Gives each frame, and where the thing is not."""
    for number in range(75):
        frame, cover = noisy(scene(320, 200), 1, number), np.zeros((200, 320), np.uint8)
        cv2.ellipse(cover, (8 * number - 140, 90), (36, 17), 0, 0, 360, 1, -1)
        frame[cover > 0] = colour
        yield frame, cover == 0


@pytest.mark.parametrize("weights", ["open", "research"])
@pytest.mark.parametrize("colour", [5, 240])
def test_a_fish_does_not_repaint_the_scene(weights, colour):
    replay, swings, first = Replay(Enhancer("cpu", weights, "auto", threads=1)), [], None
    for number, (frame, background) in enumerate(crossing(colour)):
        shown = replay.enhance(Frame(frame), number / 30).astype(float)
        first = shown if first is None else first
        swings.append(
            np.abs(((shown - first) * background[..., None]).reshape(5, 40, 8, 40, 3).mean(axis=(1, 3))).max()
        )
    assert max(swings) <= 5


def test_contrast_leaves_no_trail():
    passed, undisturbed = (Replay(Enhancer(mode="levels", contrast=1)) for _ in range(2))
    for number, (frame, background) in enumerate(crossing(5)):
        shown = passed.enhance(Frame(frame), number / 30)
        expected = undisturbed.enhance(Frame(noisy(scene(320, 200), 1, number)), number / 30)
        if number == 50:
            assert not background.all()
            assert gap(shown[:, :150].mean(axis=2), expected[:, :150].mean(axis=2)) <= 4


def test_a_thing_that_stays_becomes_scene():
    stream, thing = TemporalFilter(), Frame(painted(250))
    stream.scene(Frame(RAW), 64, 0)
    assert stream.scene(thing, 64, 1).max() < 200
    assert [stream.scene(thing, 64, time).max() for time in (2, 3, 4)][-1] == 250


@pytest.mark.parametrize("rate", [6, 30, 60])
def test_what_a_slow_vehicle_passes_is_scene_at_any_rate(rate):
    seabed = noisy(np.broadcast_to(110 + 25 * np.sin(np.arange(512) / 16)[:, None], (128, 512, 3)), 1)
    for x in range(20, 512, 50):
        cv2.circle(seabed, (x, 20 + x % 90), 6, (230, 230, 230), -1)
    stream = TemporalFilter()
    for number in range(3 * rate):
        time, left = number / rate, 30 * number // rate
        view = Frame(seabed[:, left : left + 128].copy())
        scene_seen = stream.scene(view, 128, time)
        assert time < 0.5 or np.array_equal(scene_seen, shrink(view, 128))


def test_hold_is_one_map_that_is_close_to_the_grid():
    stream, small, hold = TemporalFilter(fade_in=False), shrink(Frame(RAW), 64), Controls(hold=True, contrast=1)
    grid = fit(small, to_floats(small) * np.linspace(1.3, 1.5, 64, dtype=np.float32)[:, None])
    stream.observe(Frame(RAW), 0, 0, hold)
    stream.scene(Frame(RAW), 64, 0)
    accept(stream, grid, stream.epoch, 0, hold)
    held = stream.advance(0, hold).correction
    assert held.shape == (1, 1, 3, 4)
    assert gap(apply(Frame(RAW), held), 1.4 * RAW) < 20


SEABED = noisy(scene(400, 120), 1) * np.linspace(0.6, 1.3, 400)[:, None]
VIEWS = [SEABED[:, left : left + 160].astype(np.uint8) for left in (0, 80, 160, 240)]


def overlap_gap(first, second):
    return gap(first[:, 80:], second[:, :80])


def test_hold_gives_a_patch_of_seabed_one_colour_in_every_image(tmp_path):
    for number, view in enumerate(VIEWS):
        write_image(tmp_path / f"in/{number}.png", view)
    for name, options in (("held", ["--hold"]), ("free", [])):
        cluie("enhance", tmp_path / "in", "-o", tmp_path / name, "--size", 32, *options)
    held, free = ([read_image(tmp_path / f"{name}/{n}.png") for n in range(4)] for name in ("held", "free"))
    assert max(map(overlap_gap, held, held[1:])) <= 1 < 5 < max(map(overlap_gap, free, free[1:]))
    (enhancer := Enhancer(size=32)).hold(VIEWS)
    assert gap(enhancer.enhance(VIEWS[2]), held[2]) == 0 < 10 < gap(held[2], VIEWS[2])


def test_stereo_folders_share_a_map_pair_by_pair(tmp_path):
    for name, view in zip(("left/0", "right/0", "left/1", "right/1"), VIEWS, strict=True):
        write_image(tmp_path / f"in/{name}.png", view)
    cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", "--size", 32, "--stereo")
    for number in range(2):
        assert overlap_gap(*(read_image(tmp_path / f"out/{eye}/{number}.png") for eye in ("left", "right"))) <= 1
    assert "right: 2 frames" in cluie("evaluate", tmp_path / "in", "-o", tmp_path / "report", "--size", 32, "--stereo")
    assert "just two folders" in cluie("enhance", tmp_path / "in/left", "-o", tmp_path / "no", "--stereo", status=1)


@pytest.mark.parametrize("option", ["--stereo", "--hold"])
def test_a_bags_eyes_or_frames_share_a_map(option, tmp_path):
    ticks = map(list.__add__, bags.dive(VIEWS[:3], "/left/image_raw"), bags.dive(VIEWS[1:], "/right/image_raw"))
    cluie("enhance", bags.write(tmp_path / "dive", ticks), "-o", tmp_path / "out", "--size", 32, option)
    read = bags.read(tmp_path / "out", decode=True)
    left, right = (
        [m.data.reshape(120, 160, 3) for _, m in read[f"/{eye}/enhanced/image"][1]] for eye in ("left", "right")
    )
    assert max(map(overlap_gap, left, right if option == "--stereo" else left[1:])) <= 1
    assert gap(left[0][..., ::-1], VIEWS[0]) > 10


def test_both_cameras_of_a_pair_get_the_same_detail_when_it_is_asked_for():
    def details(**controls):
        scheduler = InferenceScheduler(stereo=True)
        scheduler.configure(None, Controls(**controls), origin=Origin.AUTO_LEVELS)
        for stamp in range(3):
            pair = [scheduler.correct(Frame(noisy(RAW, 1 + 5 * eye)), stamp, eye).detail for eye in (0, 1)]
        return pair

    left, right = details(contrast=0.5)
    assert left.contrast == 0.5
    assert right is left
    assert details() == [None, None]
