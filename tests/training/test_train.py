import json
import socket
import subprocess
import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import re
from dataclasses import replace

from cluie_ros import CluieError
from cluie_ros.base import schema
from cluie_ros.io.image_files.images import write_image
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.metrics.quality import compare
from cluie_ros.training import losses
from cluie_ros.training.checkpoint import REPLACED_WEIGHTS, load_checkpoint, save_checkpoint
from cluie_ros.training.data import load_data
from cluie_ros.training.losses import ssim
from cluie_ros.training.pack import pack
from cluie_ros.training.recipe import Group, Recipe, load_recipe, recipe_names
from cluie_ros.weights import load_weights, save_weights

from support import tools
from support.commands import CLUIE, cluie
from support.images import dive, gap, psnr, scene

RECIPE = """
network: {width: 8, blocks: [1, 0, 0, 1, 0, 0, 1]}
optimizer: muon
average: 0.5
ssim_weight: 0.1
guard_share: 0.1
sources: {"": {crop: 0.7, degrade: 0.3}}
validate_every: 20
stages:
  - {batches: ["3@16 + 1@24 twice"], steps: 60, rate: [3e-3, 1e-4], validation_size: 24}
"""


def pairs(folder, names=("input", "reference"), count=8):
    for number in range(count):
        for name, image in zip(names, (scene(32, 32, number), dive(32, 32).clear(number)), strict=True):
            write_image(folder / name / f"{number}.png", image)
    return folder


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """The arguments, up to the output's name."""
    folder = tmp_path_factory.mktemp("train")
    (folder / "recipe.yaml").write_text(RECIPE)
    return (
        "train",
        pairs(folder / "water"),
        "--recipe",
        folder / "recipe.yaml",
        "--threads",
        "2",
        "--device",
        "cpu",
        "-o",
    )


@pytest.fixture(scope="module")
def finished(train, tmp_path_factory):
    cluie(*train, folder := tmp_path_factory.mktemp("run"))
    return folder


def parameters(folder):
    return torch.cat(
        [each.flatten() for each in load_checkpoint(folder / "checkpoint.safetensors").parts["network"].values()]
    )


def test_it_learns_and_leaves_weights_and_curves(finished):
    history = json.loads((finished / "history.json").read_text())
    assert [entry["step"] for entry in history] == [20, 40, 60]
    assert history[-1]["psnr"]["water"] > psnr(scene(32, 32), dive(32, 32).clear(0)) + 4
    assert load_weights(finished / "weights.safetensors").training["pairs"] == {"water": 7}
    assert (finished / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_run_resumes_to_the_same_bits(train, finished, tmp_path):
    with subprocess.Popen(
        [*CLUIE, *train, tmp_path, "--checkpoint-seconds", "0"], stderr=subprocess.DEVNULL
    ) as process:
        wait_until((tmp_path / "checkpoint.safetensors").exists, "a checkpoint", 120)
        process.kill()
    assert 0 < load_checkpoint(tmp_path / "checkpoint.safetensors").progress.step < 60
    assert "resuming at step" in cluie(*train, tmp_path)
    assert torch.equal(parameters(tmp_path), parameters(finished))


def test_workers_make_the_very_batches_across_stages(train, tmp_path):
    stage = "{batches: [2@16 + 1@24 twice], steps: 4, rate: [1e-3, 1e-4], validation_size: 16}"
    changes = "--set", f"stages=[{stage}, {stage.replace('2@16', '3@24')}]", "--set", "fittings=0.5"
    for workers in (0, 2):
        tools.run(*CLUIE, *train, tmp_path / str(workers), *changes, "--workers", workers)
    assert torch.equal(parameters(tmp_path / "0"), parameters(tmp_path / "2"))


def test_bfloat16_learns_as_much_by_other_steps(train, finished, tmp_path):
    cluie(*train, tmp_path, "--set", "bfloat16=true")
    rough, exact = (load_weights(run / "weights.safetensors").training["psnr"] for run in (tmp_path, finished))
    assert rough == pytest.approx(exact, abs=1)
    assert not torch.equal(parameters(tmp_path), parameters(finished))


def test_another_recipe_or_a_damaged_checkpoint_loses_no_run(train, finished, tmp_path):
    assert "holds a run with other seed" in cluie(*train, finished, "--set", "seed=1", status=1)
    (tmp_path / "checkpoint.safetensors").write_bytes(b"cut")
    assert "is damaged" in cluie(*train, tmp_path, status=1)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == b"cut"


def test_two_processes_take_the_steps_that_one_does(train, tmp_path):
    short = "--set", "stages.0.steps=4", "--set", "optimizer=adamw"
    cluie(*train, tmp_path / "one", *short)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    )
    tools.run(
        *torchrun, "-m", "cluie_ros", *train, tmp_path / "two", *short, "--threads", 1, env={"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert np.quantile((parameters(tmp_path / "one") - parameters(tmp_path / "two")).abs(), 0.99) < 1e-4


def test_fine_tuning_the_shipped_weights_within_a_budget(train, tmp_path):
    cluie(
        "train",
        train[1],
        "-o",
        tmp_path,
        "--init",
        "research",
        "--minutes",
        0.001,
        "--set",
        "stages.0.validation_size=32",
    )
    tuned, shipped = load_weights(tmp_path / "weights.safetensors"), load_weights("research")
    assert (tuned.training["started_from"], tuned.settings) == (shipped.digest(), shipped.settings)
    assert tuned.training["step"] < 10
    assert "non-commercial" in tuned.training["terms"]
    assert 0 < gap(tuned.tensors["head.bias"], shipped.tensors["head.bias"]) < 0.01


def test_the_public_sets_folders_are_understood(tmp_path):
    pairs(tmp_path / "UIEB", ("raw-890", "reference-890"))
    pairs(tmp_path / "LSUI", ("input", "GT"))
    for part in ("Paired/underwater_dark", "Unpaired", "test_samples"):
        pairs(tmp_path / "EUVP" / part, ("trainA", "trainB"))
    data = load_data([tmp_path], [], 32, False, 1)
    assert {name: len(each) for name, each in data.train.items()} == dict.fromkeys(
        ["EUVP/Paired/underwater_dark", "LSUI", "UIEB"], 7
    )


def test_bad_pairs_are_named_before_training(train, tmp_path):
    folder = pairs(tmp_path / "water")
    (folder / "reference/0.png").unlink()
    (folder / "input/1.png").write_bytes(b"junk")
    write_image(folder / "input/2.png", scene(20, 30))
    printed = cluie("train", folder, *train[2:], tmp_path / "run", status=1)
    assert all(words in printed for words in ("0.png has no match", "can't read", "2.png is 20x30", "--skip-bad"))
    assert sum(map(len, load_data([folder], [], 32, True, 1).train.values())) == 4


def test_a_pack_fits_its_size_and_trains(train, tmp_path):
    pack(train[1], tmp_path / "pack", 0.012)
    assert sum(file.stat().st_size for file in tmp_path.rglob("*.webp")) <= 12_000
    data = load_data([tmp_path / "pack"], [], 32, False, 1)
    assert 0 < len(data.train["water"]) < 7
    assert len(data.validation["water"]) == 1


def test_the_recipes():
    recipes = {name: load_recipe(name) for name in recipe_names()}
    paper, (stage,) = recipes["paper"], recipes["paper"].stages
    assert (paper.seed, paper.clip, stage.epochs, stage.groups(0)) == (42, 0.001, 1000, [Group(6, 256)])
    assert [stage.rate_at(0), stage.rate_at(1)] == pytest.approx([2e-4, 1e-6])
    for name, last_part in {"research": "settle", "open": "open", "photo": "photo_more"}.items():
        recorded = load_weights(name).training["recipe"] | {"bfloat16": recipes[last_part].bfloat16}  # the machine's
        assert recipes[last_part] == schema.build(Recipe, recorded, "the weights")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("network.order=spiral", "expected one of"),
        ("optimiser=muon", "did you mean 'optimizer'"),
        ("stages.5.steps=1", "has no"),
    ],
)
def test_a_bad_setting_is_named(change, complaint):
    with pytest.raises(CluieError, match=complaint):
        load_recipe("ablation", [change])


def test_the_ssim_of_the_loss_is_scikit_images():
    a, b = scene(40, 30), dive(40, 30).clear(0)
    found = ssim(*(torch.from_numpy(each / 255).permute(2, 0, 1)[None] for each in (a, b)))
    assert float(found) == pytest.approx(compare(a, b)["ssim"], abs=1e-6)


def graded(folder, count):
    """The references are exported at half the size."""
    for number in range(count):
        write_image(folder / f"input/{number}.png", scene(64, 48, number))
        write_image(folder / f"reference/{number}.jpg", dive(32, 24).clear(number))
    return folder


QUICK = "--set", "stages=[{batches: [4@32], steps: 12, rate: [1e-3, 1e-4], validation_size: 32}]", "--threads", 1


@pytest.mark.parametrize(
    ("count", "ending"), [(18, "on 6 validation pairs\n"), (6, "on 2 validation pairs, which is too few")]
)
def test_fine_tuning_on_a_few_graded_stills_says_what_it_gained(count, ending, tmp_path):
    printed = cluie("train", graded(tmp_path / "site", count), "-o", tmp_path / "run", "--init", "open", *QUICK)
    before, after = map(float, re.search(r"site: ([\d.]+) dB before training and ([\d.]+) dB after", printed).groups())
    assert after > before
    assert ending in printed


def test_a_run_resumes_by_its_own_recipe_and_from_weights_that_a_release_has_replaced(tmp_path):
    command = "train", graded(tmp_path / "site", 4), "-o", tmp_path / "run", "--init"
    cluie(*command, "open", *QUICK)
    saved = load_checkpoint(file := tmp_path / "run/checkpoint.safetensors")
    saved.progress.started_from = next(digest for digest, name in REPLACED_WEIGHTS.items() if name == "open")
    save_checkpoint(file, saved)
    assert "resuming at step 12" in cluie(*command, "open")
    other = load_weights("open")
    save_weights(
        tmp_path / "other", replace(other, tensors=other.tensors | {"head.bias": other.tensors["head.bias"] + 1})
    )
    assert "other starting weights" in cluie(*command, tmp_path / "other", status=1)


def test_each_term_of_the_loss_sees_its_own_fault_alone():
    rng = np.random.default_rng(0)
    target = torch.from_numpy(dive(64, 64).clear(0) / np.float32(255)).permute(2, 0, 1)[None]
    grey = target.mean(dim=1, keepdim=True).expand(-1, 3, -1, -1)
    assert losses.chroma_error(target + 0.1, target) < 0.01 < losses.chroma_error(grey, target)
    assert losses.contrast_error(target + 0.1, target) < 1e-3 < 5e-3 < losses.contrast_error(target / 2, target)
    water = torch.full((1, 3, 64, 64), 0.4)
    blotches = torch.from_numpy(rng.normal(0, 0.03, (8, 8)).repeat(8, 0).repeat(8, 1)).float()
    assert losses.invented_structure(water + 0.1, water, water) < 1e-5
    assert losses.invented_structure(water + blotches, water, water) > 0.01
    textured = torch.from_numpy(rng.random((1, 3, 64, 64), np.float32))
    assert losses.invented_structure(textured + blotches, textured, textured) == 0
