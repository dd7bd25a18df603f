"""Snow and noise go, and what a pilot must see stays."""

import contextlib
import dataclasses
import itertools
import time

import cv2
import numpy as np
import pytest

from cluie_ros.base.frame import BT709, Frame, Planes, masked, yuv_matrix
from cluie_ros.base.mask import Mask
from cluie_ros.correction import cleaning
from cluie_ros.io.image_files.images import write_image
from cluie_ros.io.video_files.reader import VideoReader
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.metrics import cleanliness
from cluie_ros.stream.cleaner import Cleaner, clean_clip
from cluie_ros.stream.easing import STAGES, Easing
from cluie_ros.stream.stream import Controls

from support import cleaning as reference
from support import messages, tools
from support.commands import cluie
from support.images import flat, gap, noisy, psnr, scene
from support.streams import levels_camera

BOTH, WATER = Controls(snow=1, denoise=1), flat((20, 80, 90), 640, 360)
SNOW = [np.atleast_3d(layer) for layer in cleanliness.snowfall(8)]


def snowy(images):
    return [np.rint(each + layer).clip(0, 255).astype(np.uint8) for each, layer in zip(images, SNOW, strict=False)]


@pytest.mark.parametrize(("shape", "extra_bits"), [((37, 53, 3), 0), ((50, 17), 0), ((33, 70), 2), ((33, 70), 8)])
def test_the_kernels_give_what_their_plain_references_give(shape, extra_bits):
    rng, kind = np.random.default_rng(0), np.uint16 if extra_bits else np.uint8
    ground = np.atleast_3d(np.linspace(-20, 275, shape[0])[:, None].repeat(shape[1], 1)).repeat(len(shape) * 2 - 3, 2)
    plane, past = ((ground.reshape(shape) + rng.normal(0, 5, shape)).clip(0, 255) * 2**extra_bits for _ in "ab")
    plane, past = np.hstack([plane, plane]).astype(kind)[:, : shape[1]], past.astype(kind)
    motions = rng.integers(-30, 30, (-(-shape[0] // 16), -(-shape[1] // 16), 2)).astype(np.int16)
    motions[0, 0] = 30_000, -30_000
    for limits, threads in ((cleaning.gate(99, 1), 1), (cleaning.gate(3, 0.5), 3)):
        found = cleaning.denoise(plane, past, extra_bits, motions, limits, None, threads)[0]
        assert gap(found, reference.denoise(plane, past, extra_bits, motions, *limits)) == 0
        assert gap(found, plane) > 0
    ceilings = rng.choice([255, 255, 40, 150], (shape[0] // 3, shape[1] // 3)).astype(np.uint8)
    cleaning.remove_snow(found := plane.copy(), extra_bits, 3, ceilings, 0.7, 3)
    assert gap(found, reference.remove_snow(plane, extra_bits, 3, ceilings, 0.7)) == 0


@pytest.mark.parametrize("clip", ["drawn", "marine_snow_1080p.mp4"])
def test_the_four_measures(clip):
    frames = (scene(640, 360, number / 30) for number in itertools.count())
    if clip != "drawn":
        frames = (each for _, each in VideoReader(tools.data(f"vehicle/clips/{clip}")).frames())
    small = [cv2.resize(each, (640, 360), interpolation=cv2.INTER_AREA) for each in itertools.islice(frames, 14)]
    scores = cleanliness.score_clip(small, clean_clip)
    limits = {"clean_snow": 42, "clean_denoise": 39, "rope": 0.9, "noise": 3}
    assert (scores["snow_left"] <= 0.45, [name for name in limits if scores[name] < limits[name]]) == (True, []), scores


def test_any_number_of_threads_gives_the_same_pixels(monkeypatch):
    clip, results = snowy([WATER] * 4), []
    for threads in (1, 4):
        monkeypatch.setattr("cluie_ros.stream.cleaner.threads_for", lambda _, threads=threads: threads)
        results.append(clean_clip(clip, 1, 1)[-1])
    assert gap(*results) == 0
    assert gap(results[0], clip[-1]) > 20


def drawn(thing, number, speed):
    layer, x = np.zeros((360, 640), np.uint8), 100 + speed * number
    if thing == "fish":
        cv2.ellipse(layer, (x, 180), (13, 4), 20, 0, 360, 30, -1)
    for offset in {"net": range(0, 300, 12), "thin rope": [0]}.get(thing, []):
        cv2.line(layer, (x + offset, 20), (x + offset + 150, 340), 20, 1)
        cv2.line(layer, (x + offset + 150, 20), (x + offset, 340), 20 * (thing == "net"), 1)
    return layer


@pytest.mark.parametrize("speed", [0, 1, 3, 25])
@pytest.mark.parametrize("thing", ["thin rope", "net", "fish"])
def test_what_is_long_stays_however_it_moves_and_leaves_no_trail(thing, speed):
    layers = [drawn(thing, number, speed) for number in range(8)]
    shown = clean_clip(snowy([noisy(WATER + each[..., None], 2, n) for n, each in enumerate(layers)]), 1, 1)[-1]
    light, clear = (shown - WATER.astype(float)).mean(axis=2), SNOW[-1][..., 0] < 0.5
    assert light[(layers[-1] > 0) & clear].mean() > 0.9 * layers[-1].max()
    if (left := (layers[-2] > layers[-1]) & clear).any():
        assert light[left].mean() < 1


def test_pebbles_that_move_with_the_seabed_stay():
    rng = np.random.default_rng(0)
    seabed = cv2.resize(rng.uniform(50, 130, (20, 40)), (760, 380), interpolation=cv2.INTER_CUBIC)
    pebbles = cv2.GaussianBlur(500.0 * (rng.random(seabed.shape) < 0.001), (0, 0), 1.2)
    clip = [noisy(np.dstack([(seabed + pebbles)[n : n + 360, 5 * n : 5 * n + 640]] * 3), 0) for n in range(6)]
    where = pebbles[5:365, 25:665] > 20
    assert (clean_clip(clip, 1, 0)[-1] - seabed[5:365, 25:665, None])[where].mean() > 0.9 * pebbles[pebbles > 20].mean()


@pytest.mark.parametrize("form", ["rgb", "yuv", "10 bits"])
def test_each_form_stays_itself_and_a_mask_is_left_alone(form):
    cleaner, mask = Cleaner(), Mask(boxes=np.array([[0, 0, 1, 0.25]]))
    for number, image in enumerate(snowy([noisy(WATER, 3, n) for n in range(8)])):
        frame = Frame(image) if form == "rgb" else Planes.of(Frame(image), yuv_matrix(BT709, False))
        if form == "10 bits":
            frame = Planes(
                tuple(4 * each.astype(np.uint16) for each in frame.planes), yuv_matrix(BT709, False, 10), 1023
            )
        shown = cleaner.clean(frame := masked(frame, mask), number / 30, BOTH)
    before, after = frame.packed().rgb(), shown.packed().rgb()
    assert (type(shown), gap(before[:90], after[:90])) == (type(frame), 0)
    assert psnr(after[100:], WATER[100:]) > psnr(before[100:], WATER[100:]) + 3


def test_it_starts_afresh_and_does_nothing_when_it_is_off():
    cleaner, first = Cleaner(), Frame(noisy(WATER, 3))
    for stamp, frame, controls, changed in [
        (0.0, first, BOTH, False),
        (0.03, Frame(noisy(WATER, 3, 1)), BOTH, True),
        (0.06, Frame(noisy(WATER + 90, 3)), BOTH, False),
        (0.1, Frame(noisy(WATER[:99] + 90, 3)), BOTH, False),
        (0.13, first, Controls(), False),
        (0.16, first, BOTH, False),
        (0.2, first, dataclasses.replace(BOTH, enabled=False), False),
        *((stamp, first, BOTH, False) for stamp in (1, 2, 3)),
    ]:
        assert (cleaner.clean(frame, stamp, controls) is not frame) == changed, stamp
    assert "only be taken out of video" in cleaner.notice


def test_a_busy_computer_gives_up_each_stage_in_turn_says_so_and_takes_them_up_again():
    easing, asked, running = Easing(), Controls(snow=1, denoise=1, contrast=0.5), []
    for tick in range(900):
        eased = easing.eased(asked)
        running.append([stage for stage in STAGES if getattr(eased, stage)])
        easing.pace((0.8 if tick < 100 else 0.1) + 0.1 * len(running[-1]), tick / 10, list(STAGES))
        if tick == 99:
            assert easing.notice == "this computer is too busy to take out noise or take out snow or raise detail"
    down = [["denoise", "snow", "contrast"], ["snow", "contrast"], ["contrast"]]
    assert [stages for stages, _ in itertools.groupby(running)] == [*down, [], *reversed(down)]
    assert easing.notice == ""


def test_a_live_camera_that_cannot_keep_up_drops_the_detail_stage_and_says_so():
    results = []
    with contextlib.closing(levels_camera(lambda result: results.append(result) or time.sleep(0.04))) as camera:

        def send():
            camera.put(messages.image(WATER, seconds=time.monotonic()))
            time.sleep(0.02)

        wait_until(lambda: send() or (results and results[-1].detail), "the detail stage")
        wait_until(lambda: send() or (results[-1].state.name != "RAW" and not results[-1].detail), "its end")
        assert camera.status().notice == "this computer is too busy to raise detail"


def test_on_stills_it_does_nothing_and_says_so(tmp_path):
    for number, image in enumerate(snowy([WATER] * 2)):
        write_image(tmp_path / f"in/{number}.png", image)
    options = "--mode", "levels", "--strength", 0, "--snow", 1
    assert "only be taken out of video" in cluie("enhance", tmp_path / "in", "-o", tmp_path / "a", *options)
    assert "warning" not in cluie("enhance", tmp_path / "in", "-o", tmp_path / "b", "--fps", 30, *options)
    raw, still, moving = (cv2.imread(str(tmp_path / name / "1.png")) for name in ("in", "a", "b"))
    assert gap(still, raw) == 0
    assert moving.sum() < raw.sum()
