"""That the benchmark runs and its figures hang together. No test holds a time to a limit."""

import json

import pytest

from cluie_ros.bench import frames
from cluie_ros.loopback.environment import PROFILE
from cluie_ros.node.middleware import PROFILE_VARIABLES

from support import tools
from support.commands import cluie, without


def bench(tmp_path, *options):
    printed = cluie("bench", "--rounds", 1, "--json", tmp_path / "bench.json", *options)
    return printed, json.loads((tmp_path / "bench.json").read_text())


def test_the_network_and_a_frame(small_weights, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr(frames, "SHAPES", {"720p": frames.SHAPES["720p"]})
    options = "--only", "network", "frame", "--sizes", 32, "--against", "tensorrt", "torch", "onnxruntime"
    printed, report = bench(tmp_path, *options, "--weights", small_weights)
    network = report["network"]
    assert network["times"]["32"].keys() >= {"cpu", "torch", "onnxruntime"}
    assert network["times"]["32"]["FP32 floor"]["median"] == pytest.approx(27 / 64 / max(network["gflops"].values()))
    assert sum(network["shares"]["32"].values()) == pytest.approx(1)
    assert "Not tensorrt" in printed
    assert report["frame"]["720p"].keys() >= {"copy", "shrink", "apply"}


def test_the_node_and_the_soak(small_weights, tmp_path):
    pytest.importorskip("rclpy")
    _, report = bench(tmp_path, "--only", "node", "soak", "--seconds", 1, "--minutes", 0.1, "--weights", small_weights)
    for each in (report["node"]["relay"], report["node"]["node"]):
        assert 0 < each["received"] <= each["sent"] == 30
    (lap,) = report["soak"]
    assert 0 < lap["received"] <= lap["sent"] == 180
    assert lap["worker_failures"] >= 1


def test_the_doctor_passes_a_sound_set_up_with_no_ros_and_no_torch():
    printed = tools.run(*without("rclpy", "torch"), "doctor", env=dict.fromkeys(PROFILE_VARIABLES, PROFILE))
    assert "a picture went through back end" in printed
    assert "source your ROS 2 setup.bash" in printed


@pytest.mark.parametrize(
    ("options", "profile", "status", "words"),
    [
        (["weights", "--weights", "/nowhere"], "", 1, "does not exist; copy it again"),
        (["weights", "--backend", "tensorrt"], "", 1, "can't run tensorrt"),
        (["dds"], "", 0, "warning dds: no profile is set"),
        (["dds"], "/nowhere.xml", 1, "can't be read"),
        (["dds"], tools.ROOT / "package.xml", 0, "has no shared-memory segment"),
    ],
)
def test_the_doctor_names_each_fault_with_its_fix(options, profile, status, words, monkeypatch):
    for name in PROFILE_VARIABLES:
        monkeypatch.setenv(name, str(profile))
    assert words in cluie("doctor", "--only", *options, status=status)
