"""That the benchmark runs and its figures hang together. No test holds a time to a limit."""

import json
import shutil

import cv2
import pytest

from cluie_ros.kernels.native.library import FOLDER, instruction_sets
from cluie_ros.loopback.environment import PROFILE
from cluie_ros.node.middleware import PROFILE_VARIABLES
from cluie_ros.tools.bench import builds, frames, stream, transcode
from cluie_ros.tools.bench.floor import flop_a_pixel
from cluie_ros.weights import Settings, load_weights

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
    peak = max(network["gflops"][name] for name in instruction_sets()) * 1e9
    for name, each in (("FP32 floor", small_weights), ("open's floor", "open")):
        flop = flop_a_pixel(load_weights(each).settings) * 32**2
        assert network["times"]["32"][name]["median"] == pytest.approx(flop / peak)
    assert sum(network["shares"]["32"].values()) == pytest.approx(1)
    assert "Not tensorrt" in printed
    assert report["frame"]["720p"].keys() >= {"copy", "shrink", "apply", "with a mask", "OpenCV's CLAHE on L*"}


def test_the_papers_layout_has_the_papers_arithmetic():
    assert flop_a_pixel(Settings()) * 256**2 == pytest.approx(27e9, rel=0.03)


def test_another_build_of_the_kernels(small_weights, tmp_path, monkeypatch):
    monkeypatch.setattr(builds, "SHAPES", {"720p": frames.SHAPES["720p"]})
    other = shutil.copytree(FOLDER, tmp_path / "other")
    gains = bench(tmp_path, "--kernels", other, "--sizes", 32, "--weights", small_weights)[1]["kernels"]
    assert gains.keys() >= {f"{small_weights} at 32x32", "shrink and apply at 720p"}
    assert all(0 < gain["low"] <= gain["median"] <= gain["high"] for gain in gains.values())
    assert "has no libcluie_" in cluie("bench", "--kernels", tmp_path, status=1)


def test_the_stream_and_its_soak(small_weights, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "SHAPES", {"1080p": (320, 180), "720p": (256, 144)})
    monkeypatch.setattr(transcode, "SHAPES", stream.SHAPES)
    options = "--only", "enhance", "stream", "stream-soak", "--seconds", 1, "--minutes", 0.1, "--weights", small_weights
    report = bench(tmp_path, *options)[1]
    (lap,), (relay_lap,) = report["stream_soak"]["laps"], report["stream_soak"]["relay_laps"]
    for each in (*report["stream"].values(), lap, relay_lap):
        assert 0 < each["shown"] <= each["sent"]
    assert report["enhance"].keys() == {"a bare transcode", "cluie enhance", "with --contrast 0"}
    assert report["stream_soak"]["status"] == 0
    assert report["stream_soak"]["recorded"] > 150


def test_the_commands_on_files(tmp_path):
    pytest.importorskip("rosbags")
    if not hasattr(cv2, "mcc"):
        pytest.skip("this OpenCV has no chart detector")
    costs = bench(tmp_path, "--only", "files", "--minutes", 0.01)[1]["files"]
    assert [cost["seconds"] > 0 and cost["floor_seconds"] > 0 for cost in costs] == [True] * 8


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
    assert "an image went through back end" in printed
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
