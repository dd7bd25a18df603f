"""Programs written against the release keep working, and what users stored with it still opens."""

import dataclasses
import functools
import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cluie_ros.node.parameters import Parameters
from project import surface

from cluie_ros import Enhancer, moved
from cluie_ros.io.picture_files.pictures import read_picture, write_picture
from cluie_ros.node.launching import ARGUMENTS
from cluie_ros.node.parameter_files import read_parameter_file
from cluie_ros.weights import load_weights
from cluie_ros.weights.terms import FIRST_DIGEST, NON_COMMERCIAL

from support import tools
from support.commands import cluie
from support.pictures import dive, noisy, psnr, scene

RELEASE = "1acbe2e"
RELEASED = {
    commit: json.loads(Path(__file__).with_name(f"released_{commit}.json").read_text())
    for commit in (RELEASE, "55c3559")
}


@pytest.mark.parametrize("commit", RELEASED)
def test_every_modules_names_and_their_arguments(commit):
    absent = set()
    for path in (key for key in RELEASED[commit] if key.startswith("cluie_ros")):
        try:
            module = importlib.import_module(path)
        except ModuleNotFoundError as error:
            assert not error.name.startswith("cluie_ros")
            absent.add(error.name)
            continue
        for name, before in RELEASED[commit][path].items():
            now = surface.arguments(functools.reduce(getattr, name.split("."), module))
            assert now[: len(before.split())] == before.split(), (path, name)
    if absent:
        pytest.skip(f"the others hold, and some modules need {', '.join(sorted(absent))}")


@pytest.mark.parametrize("released", RELEASED.values(), ids=RELEASED)
def test_flags_parameters_and_launch_arguments(released):
    for command in (key.split()[-1] for key in released if key.startswith("flags of")):
        assert set(released[f"flags of {command}"]) <= set(surface.flags(command))
    assert Parameters().changed(released["parameters"]) == Parameters()
    assert set(released["launch arguments"]) <= ARGUMENTS.keys()


def test_a_module_is_taken_from_its_old_folder_in_a_fresh_program():
    script = """import cluie_ros; cluie_ros.errors.FrameError
from cluie_ros import atomic; from cluie_ros.gpu import check, build; from cluie_ros.media import video_writer
import cluie_ros.bench.timing; print(cluie_ros.bench.timing.__name__, check.__name__, video_writer.Source.__name__)"""
    printed = tools.run(sys.executable, "-c", script)
    assert printed.split() == ["cluie_ros.base.timing", "cluie_ros.tools.deploy.gpu_check", "Original"]


def test_an_old_path_is_the_very_module_and_still_runs():
    from cluie_ros.stream import correction

    assert correction is importlib.import_module(f"cluie_ros.{moved.MODULES['stream.correction']}")
    printed = tools.run(sys.executable, "-m", "cluie_ros.gpu.check", status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "NVIDIA driver" in printed
    with pytest.raises(ImportError):
        from cluie_ros.io.picture_files.pictures import never_there  # noqa: F401


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The release's own tree. It is run on torch alone, or on the operators, whose C interface is as it was."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run([tools.program("git"), "archive", RELEASE], cwd=tools.ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE} in the git history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    for library in (tools.ROOT / "cluie_ros/kernels/native").glob("*.so"):
        shutil.copy(library, folder / "cluie_ros/native")
    return folder


def run_in(release, *arguments):
    return tools.run(sys.executable, *arguments, cwd=release)


def test_its_weights_give_the_picture_that_they_gave(release, tmp_path):
    pytest.importorskip("torch")
    file, raw = release / "cluie_ros/weights/cluie.safetensors", noisy(scene(), 2)
    write_picture(tmp_path / "in.png", raw)
    options = "-o", tmp_path / "out.png", "--backend", "reference", "--size", 48
    run_in(release, "-m", "cluie_ros", "enhance", tmp_path / "in.png", *options)
    for backend in ("cpu", "reference"):
        assert psnr(Enhancer(backend, file, 48).enhance(raw), read_picture(tmp_path / "out.png")) > 55
    assert (load_weights(file).digest(), load_weights(file).terms) == (FIRST_DIGEST, NON_COMMERCIAL)


def test_the_research_weights_are_its_weights_trained_on(release):
    """Matrices that were trained from different starts don't correlate."""
    first, now = load_weights(release / "cluie_ros/weights/cluie.safetensors").tensors, load_weights("research").tensors
    large = [name for name, tensor in now.items() if tensor.size > 4000]
    assert np.median([np.corrcoef(first[name].ravel(), now[name].ravel())[0, 1] for name in large]) > 0.5


def test_its_recipes_and_parameter_files_mean_what_they_meant(release):
    pytest.importorskip("torch")
    from cluie_ros.training.recipe import load_recipe

    script = """
import dataclasses, json, pathlib
from cluie_ros.node.parameter_files import read_parameter_file
from cluie_ros.node.parameters import Parameters
from cluie_ros.training.recipe import load_recipe
read = {str(f): load_recipe(str(f)) for f in pathlib.Path().glob("cluie_ros/training/recipes/*")}
read |= {str(f): Parameters().changed(read_parameter_file(f, "/a")) for f in pathlib.Path().glob("config/*.yaml")}
print(json.dumps({name: dataclasses.asdict(each) for name, each in read.items()}))
"""

    def holds(now, before):
        if isinstance(before, dict):
            return all(holds(now[key], value) for key, value in before.items())
        return len(now) == len(before) and all(map(holds, now, before)) if isinstance(before, list) else now == before

    read = json.loads(run_in(release, "-c", script))
    assert len(read) == 9
    for name, before in read.items():
        path = release / name
        now = Parameters().changed(read_parameter_file(path, "/a")) if "config" in name else load_recipe(str(path))
        assert holds(dataclasses.asdict(now), before), name


def test_its_checkpoint_resumes(release, tmp_path):
    pytest.importorskip("torch")
    for number in range(4):
        write_picture(tmp_path / f"water/input/{number}.png", scene(16, 16, number))
        write_picture(tmp_path / f"water/reference/{number}.png", dive(16, 16).clear(number))
    recipe = "network: {width: 8, blocks: [0, 0, 0, 1, 0, 0, 0], levels: {}}\nstages:\n"
    stage = "  - {batches: [2@16], steps: 3, rate: [1e-3, 1e-4], validation_size: 16}\n"
    command = "train", tmp_path / "water", "-o", tmp_path / "run", "--recipe", tmp_path / "recipe.yaml", "--threads", 1
    (tmp_path / "recipe.yaml").write_text(recipe + stage)
    run_in(release, "-m", "cluie_ros", *command)
    (tmp_path / "recipe.yaml").write_text(recipe + 2 * stage)
    assert "resuming at step 3" in cluie(*command)
    assert np.isfinite(load_weights(tmp_path / "run/weights.safetensors").tensors["head.bias"]).all()
