"""Programs that follow the manual keep working, and what users stored with a release still opens."""

import argparse
import dataclasses
import functools
import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from cluie_ros import Enhancer
from cluie_ros.io.image_files.images import read_image, write_image
from cluie_ros.node.launching import ARGUMENTS
from cluie_ros.node.parameter_files import read_addressed
from cluie_ros.stream.parameters import Parameters
from cluie_ros.weights import load_weights
from cluie_ros.weights.terms import FIRST_DIGEST, NON_COMMERCIAL, terms_of

from support.commands import cluie
from support.images import dive, psnr, scene

STORED = Path(__file__).with_name("stored")
DOCUMENTED = yaml.safe_load(Path(__file__).with_name("documented.yaml").read_text())
PYTHON_NAMES = {
    "cluie_ros": "CluieError Enhancer.enhance Enhancer.hold Enhancer.save_map Enhancer.load_map Enhancer.close",
    "cluie_ros.stream.replay": "Replay.enhance",
    "cluie_ros.stream.stream": "Controls",
    "cluie_ros.base.frame": "Frame",
    "cluie_ros.weights": "load_weights save_weights",
    "cluie_ros.model": "Cluie.from_weights ops",
    "cluie_ros.cli.main": "main",
    "cluie_ros.training.pack": "main",
}


def test_the_documented_names_flags_and_parameters():
    for command, flags in DOCUMENTED["flags"].items():
        parser = argparse.ArgumentParser()
        importlib.import_module(f"cluie_ros.cli.{command}").configure(parser)
        assert set(flags.split()) <= set(parser._option_string_actions), command
    assert Parameters().changed(DOCUMENTED["parameters"]) == Parameters(contrast_is_given=True)
    arguments = [*DOCUMENTED["launch arguments"].split(), *DOCUMENTED["parameters"]]
    assert {prefix + name for name in arguments for prefix in ("", "cluie_")} <= ARGUMENTS.keys()
    pytest.importorskip("torch")
    importlib.import_module("cluie_ros.model.ops")
    for module, names in PYTHON_NAMES.items():
        for name in names.split():
            assert functools.reduce(getattr, name.split("."), importlib.import_module(module))


@pytest.mark.parametrize(("name", "size"), [("weights_1", None), ("weights_2", 32)])
def test_stored_weights_give_the_image_that_they_gave(name, size, monkeypatch):
    monkeypatch.setattr(
        "cluie_ros.correction.fitting.LOCAL_RIDGE", 3e-4
    )  # as it was, since only the weights are tested
    raw, before = read_image(STORED / "raw.png"), read_image(STORED / f"{name}.png")
    assert psnr(raw, before) < 40
    assert psnr(Enhancer("cpu", STORED / f"{name}.safetensors", size, contrast=0).enhance(raw), before) > 55


def test_weights_that_record_no_terms_inherit_the_first_releases():
    assert terms_of({"started_from": FIRST_DIGEST}) == NON_COMMERCIAL


def test_a_stored_map_gives_the_image_that_it_gave():
    found = Enhancer(map=STORED / "map_1.yaml").enhance(read_image(STORED / "raw.png"))
    assert np.array_equal(found, read_image(STORED / "map_1.png"))


def test_a_stored_parameter_file_means_what_it_meant():
    values = read_addressed(STORED / "parameters_1.yaml", "/enhancer").values
    assert len(values) == 20
    assert Parameters().changed(values) == Parameters()


def test_a_stored_recipe_means_what_it_meant():
    pytest.importorskip("torch")
    from cluie_ros.training.recipe import load_recipe

    def holds(now, before):
        if isinstance(before, dict):
            return all(holds(now[key], value) for key, value in before.items())
        return len(now) == len(before) and all(map(holds, now, before)) if isinstance(before, list) else now == before

    written = yaml.safe_load((STORED / "recipe_1.yaml").read_text())
    assert holds(json.loads(json.dumps(dataclasses.asdict(load_recipe(str(STORED / "recipe_1.yaml"))))), written)
    # The weights record every entry, with the defaults of their day.
    recorded = load_weights(STORED / "weights_1.safetensors").training["recipe"]
    assert holds(dataclasses.asdict(load_recipe(str(STORED / "checkpoint_1.yaml"))), recorded)


def test_a_stored_checkpoint_resumes(tmp_path):
    pytest.importorskip("torch")
    for number in range(4):
        write_image(tmp_path / f"water/input/{number}.png", scene(16, 16, number))
        write_image(tmp_path / f"water/reference/{number}.png", dive(16, 16).clear(number))
    (tmp_path / "run").mkdir()
    shutil.copy(STORED / "checkpoint_1.safetensors", tmp_path / "run/checkpoint.safetensors")
    recipe = yaml.safe_load((STORED / "checkpoint_1.yaml").read_text())
    (tmp_path / "longer.yaml").write_text(yaml.safe_dump(recipe | {"stages": 2 * recipe["stages"]}))
    printed = cluie("train", tmp_path / "water", "-o", tmp_path / "run", "--recipe", tmp_path / "longer.yaml")
    assert "resuming at step 3" in printed
    assert "step 6: loss" in printed
