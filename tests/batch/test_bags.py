"""`cluie enhance` on bags."""

import resource
import signal
import subprocess

import cv2
import numpy as np
import pytest

pytest.importorskip("rosbags")

from cluie_ros import Enhancer
from cluie_ros.loopback.waiting import wait_until

from support import bags, messages, tools
from support.bags import CAMERA
from support.commands import CLUIE, cluie
from support.images import gap

TICKS = bags.with_company(bags.dive())


@pytest.mark.parametrize(("storage", "suffix"), [("mcap", ""), ("sqlite3", ""), ("ros1", ".bag")])
def test_the_copy_gains_the_enhanced_topics_and_loses_nothing(storage, suffix, quick, small_weights, tmp_path):
    bag, out = bags.write(tmp_path / f"dive{suffix}", TICKS, storage), tmp_path / f"out{suffix}"
    cluie("enhance", bag, "-o", out, *quick)
    before, after = bags.read(bag), bags.read(out)
    assert {topic: after[topic] for topic in before} == before
    assert after.keys() - before.keys() == {"/rov/cam/enhanced/image", "/rov/cam/enhanced/camera_info"}
    assert after["/rov/cam/enhanced/camera_info"] == before["/rov/cam/camera_info"]
    raw, enhanced = (bags.read(out, decode=True)[topic][1] for topic in (CAMERA, "/rov/cam/enhanced/image"))
    assert [(time, m.header.stamp, m.encoding) for time, m in enhanced] == [(t, m.header.stamp, "bgr8") for t, m in raw]
    assert (
        gap(
            enhanced[0][1].data.reshape(72, 96, 3)[..., ::-1],
            Enhancer("cpu", small_weights, 32).enhance(bags.frames()[0]),
        )
        <= 1
    )
    cluie("enhance", bag, "-o", tmp_path / f"again{suffix}", *quick)
    assert bags.read(tmp_path / f"again{suffix}") == after


def test_a_compressed_camera_stays_compressed_and_a_window_trims(quick, tmp_path):
    ticks = [[(f"{CAMERA}/compressed", bags.COMPRESSED, vars(messages.compressed(frame)))] for frame in bags.frames()]
    cluie(
        "enhance",
        bags.write(tmp_path / "dive", ticks),
        "-o",
        tmp_path / "out",
        "--start",
        0.2,
        "--duration",
        0.6,
        "--stride",
        2,
        *quick,
    )
    counts = {topic: len(held) for topic, (_, held) in bags.read(tmp_path / "out").items()}
    assert counts == {f"{CAMERA}/compressed": 6, "/rov/cam/enhanced/image/compressed": 3}


def test_a_side_by_side_video(quick, tmp_path):
    cluie("enhance", bags.write(tmp_path / "dive", TICKS), "-o", tmp_path / "out.mp4", *quick)
    video = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.read()[1].shape) == (10, (72, 192, 3))


def test_no_bag_is_overwritten(quick, tmp_path):
    bag, other = (bags.write(tmp_path / name, TICKS) for name in ("dive", "other"))
    before = bags.fingerprint(bag) | bags.fingerprint(other)
    for target in (bag, bag / "inside", other):
        assert "never" in cluie("enhance", bag, "-o", target, *quick, status=1)
    assert bags.fingerprint(bag) | bags.fingerprint(other) == before


@pytest.mark.parametrize(
    ("command", "storage", "output"),
    [
        ("enhance", "mcap", "out"),
        ("enhance", "sqlite3", "out"),
        ("enhance", "mcap", "out.mkv"),
        ("evaluate", "mcap", "out"),
    ],
)
def test_a_full_disk_leaves_no_output(command, storage, output, tmp_path):
    bag = bags.write(tmp_path / "dive", TICKS, storage)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    options = ["--mode", "levels", *["--paced-seconds", "0"] * (command == "evaluate")]
    env = {"PYTHONDONTWRITEBYTECODE": 1}
    printed = tools.run(*CLUIE, command, bag, "-o", tmp_path / output, *options, status=1, preexec_fn=limit, env=env)
    assert "Traceback" not in printed
    assert [file for file in tmp_path.rglob("*") if file.is_file() and bag not in file.parents] == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_output(number, tmp_path):
    bag = bags.write(tmp_path / "dive", bags.dive([np.ascontiguousarray(bags.frames(1)[0])] * 300))
    command = [*CLUIE, "enhance", bag, "-o", tmp_path / "out", "--size", "512", "--threads", "1"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: list(tmp_path.glob(".cluie-partial-*/*")), "the draft", 60)
        process.send_signal(number)
        assert process.communicate(timeout=60)[1].endswith("interrupted\n")
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [bag])
