"""Simulated pairs, and training on them."""

import dataclasses

import numpy as np
import pytest

from cluie_ros.base.arrays import LUMA
from cluie_ros.io.image_files.images import write_image
from cluie_ros.training import augment
from cluie_ros.water.scenery import FAR, Scene
from cluie_ros.water.simulator import simulate
from cluie_ros.water.surfaces import Surfaces
from cluie_ros.water.target import WATER_CHROMA, as_grey
from cluie_ros.weights import load_weights

from support.commands import cluie
from support.images import dive

GREY = np.full((64, 64, 3), 0.5)


def pair(seed, side=48, surfaces=None):
    return simulate(side, surfaces or Surfaces(), np.random.default_rng(seed))


def test_a_seed_gives_one_pair():
    assert np.array_equal(pair(1), pair(1))
    assert not np.array_equal(pair(1), pair(2))


@pytest.mark.parametrize("side", [16, 61])
def test_any_image_may_be_a_surface(side):
    odd = [np.zeros((1, 1, 3), np.uint8), np.full((3, 200, 3), 255, np.uint8), dive(64, 48).clear(0)]
    pairs = np.array([pair(seed, side, Surfaces(odd, odd, odd)) for seed in range(150)])
    assert pairs.shape == (150, 2, side, side, 3)
    assert np.isfinite(pairs).all()


def test_water_takes_red_and_contrast_and_the_target_gives_them_back():
    views, targets = np.array([pair(seed) for seed in range(100)]).clip(0, 1).swapaxes(0, 1)
    assert views[..., 0].mean() < 0.75 * views[..., 1].mean()
    assert targets[..., 0].mean() > views[..., 0].mean() + 0.08
    assert (targets @ LUMA).std(axis=(1, 2)).mean() > (views @ LUMA).std(axis=(1, 2)).mean()


def test_a_crop_is_never_enlarged():
    """One-pixel stripes lose contrast under any enlargement."""
    stripes = np.zeros((32, 32, 3), np.uint8)
    stripes[::2] = 255
    for seed in range(10):
        assert augment.view(stripes, stripes, 32, 0.5, np.random.default_rng(seed))[0].std() == pytest.approx(0.5)


def test_training_on_images_taken_in_air(tmp_path):
    pytest.importorskip("torch")
    write_image(tmp_path / "air/a.png", dive(96, 96).clear(0))
    short = "stages=[{batches: [4@16 + 1@32 twice], steps: 40, rate: [3e-3, 1e-4], validation_size: 24}]"
    changes = [word for each in (short, "validate_every=20", "average=0.5") for word in ("--set", each)]
    cluie("train", "--scenes", tmp_path / "air", "-o", tmp_path / "run", "--terms", "ours", "--threads", 1, *changes)
    weights = load_weights(tmp_path / "run/weights.safetensors")
    assert (weights.terms, weights.training["scenes"], weights.training["pairs"]) == ("ours", 1, {})
    assert np.abs(weights.tensors["head.weight"]).max() > 0


def test_nothing_to_train_on_is_said(tmp_path):
    pytest.importorskip("torch")
    assert "not a folder of images" in cluie("train", "--scenes", tmp_path, "-o", tmp_path / "run", status=1)


@pytest.fixture
def pairs_of(monkeypatch):
    def pairs_of(colour, distance):
        scene = Scene(colour.astype(np.float32), np.full((64, 64), distance, np.float32))
        monkeypatch.setattr("cluie_ros.water.simulator.draw_scene", lambda *_: dataclasses.replace(scene))
        return [pair(seed, 64) for seed in range(60)]

    return pairs_of


def paler(view):
    return WATER_CHROMA * view + (1 - WATER_CHROMA) * as_grey(view)


def test_empty_water_only_loses_some_of_its_colour(pairs_of):
    assert np.median([np.abs(paler(view) - target).mean() for view, target in pairs_of(GREY, FAR)]) < 1 / 255


def test_the_surface_gives_open_water_a_texture_that_the_target_keeps(pairs_of):
    def ripples(image):
        return np.abs(np.diff(image[:12] @ LUMA, 2, axis=0)).mean()

    rippled = [(view, target) for view, target in pairs_of(GREY, FAR) if ripples(view) > 5 / 255]
    assert len(rippled) >= 6
    assert max(np.abs(paler(view) - target).mean() for view, target in rippled) < 3 / 255


def test_a_scene_loses_its_haze(pairs_of):
    board = 0.1 + 0.8 * (np.indices((8, 8)).sum(axis=0) % 2).repeat(8, 0).repeat(8, 1)[..., None].repeat(3, 2)
    blacks = np.array([[(each @ LUMA)[board[..., 0] < 0.5].mean() for each in both] for both in pairs_of(board, 1)])
    view, target = np.median(blacks, axis=0)
    assert target < 0.6 * view


def test_a_folder_with_no_pairs_is_sent_to_the_survey_map(tmp_path):
    pytest.importorskip("torch")
    write_image(tmp_path / "dive/a.png", dive(96, 96).clear(0))
    assert "calibrate FOLDER --survey" in cluie("train", tmp_path / "dive", "-o", tmp_path / "run", status=1)
