"""`cluie enhance` on images, folders and videos."""

import os
import re
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from cluie_ros import Enhancer
from cluie_ros.io.image_files.images import read_alpha, read_image, write_image
from cluie_ros.io.video_files.reader import VideoReader
from cluie_ros.io.video_files.videos import writing_video

from support import tools
from support.commands import cluie, without
from support.images import gap, psnr, scene
from support.videos import draw


def video(path, count=12, width=96, height=64):
    with writing_video(path, 10) as write:
        for number in range(count):
            write(scene(width, height, number / 10)[..., ::-1], number / 10)
    return path


def frames_of(path):
    return [bgr[..., ::-1] for _, bgr in VideoReader(path).frames()]


def test_an_image_keeps_its_transparency(tmp_path):
    alpha = scene()[..., 1]
    write_image(tmp_path / "à l'eau.png", scene(), alpha)
    assert "back end" in cluie("enhance", tmp_path / "à l'eau.png", "-o", tmp_path / "out.png", "--strength", 0.5)
    assert np.array_equal(read_image(tmp_path / "out.png"), Enhancer(strength=0.5).enhance(scene()))
    assert np.array_equal(read_alpha(tmp_path / "out.png"), alpha)


def test_one_bad_image_spoils_no_other(tmp_path):
    for name in ("a.png", "deep/b.JPG"):
        write_image(tmp_path / "in" / name, scene())
    (tmp_path / "in/bad.png").write_bytes(b"text")
    printed = cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", "--size", 32, status=1)
    assert "bad.png" in printed
    assert "1 of 3 images" in printed
    assert sorted(file.name for file in (tmp_path / "out").rglob("*")) == ["a.png", "b.JPG", "deep"]


def test_an_input_is_never_overwritten(tmp_path):
    write_image(image := tmp_path / "a.png", scene())
    (tmp_path / "link.png").symlink_to(image)
    clip = video(tmp_path / "a.mp4")
    before = image.read_bytes(), clip.read_bytes()
    for source, target in (
        (image, image),
        (image, tmp_path / "link.png"),
        (image, tmp_path),
        (tmp_path, tmp_path),
        (clip, clip),
    ):
        assert "input" in cluie("enhance", source, "-o", target, status=1)
    assert (image.read_bytes(), clip.read_bytes()) == before


@pytest.mark.parametrize(("suffix", "width"), [(".mp4", 96), (".mkv", 95), (".avi", 96)])
def test_a_video(suffix, width, tmp_path):
    source = video(tmp_path / "in.mp4", width=width)
    assert "enhanced 12 frames" in cluie("enhance", source, "-o", tmp_path / f"out{suffix}", "--size", 32)
    before, after = frames_of(source), frames_of(tmp_path / f"out{suffix}")
    assert np.shape(after) == np.shape(before)
    assert psnr(after[0], Enhancer(size=32).enhance(np.ascontiguousarray(before[0]))) > 25
    assert gap(after[0].mean(axis=(0, 1)), before[0].mean(axis=(0, 1))) > 20


def test_a_video_needs_pyav_and_takes_a_window(tmp_path):
    options = "--mode", "levels", "--start", 0.2, "--duration", 0.8, "--stride", 2
    command = "enhance", video(tmp_path / "in.mp4"), "-o", tmp_path / "out.mp4", *options
    assert re.search("pip install (--user --upgrade )?av`", tools.run(*without("av"), *command, status=1))
    assert os.listdir(tmp_path) == ["in.mp4"]
    cluie(*command)
    assert len(frames_of(tmp_path / "out.mp4")) == 4


@pytest.mark.parametrize(
    ("source", "target", "complaint"),
    [
        ("none.png", "out.png", "does not exist"),
        ("notes.txt", "out.png", "can't tell what"),
        ("a.png", "out.txt", "end its name in"),
        ("a.png", "notes.txt/out.png", "can't write in"),
        ("cut.png", "out.png", "damaged or cut short"),
        ("junk.mp4", "out.mp4", "can't read the video"),
    ],
)
def test_a_bad_input_or_output_is_named_and_nothing_is_left(source, target, complaint, tmp_path):
    content = cv2.imencode(".png", scene())[1].tobytes()
    for name, data in {"a.png": content, "cut.png": content[:999], "notes.txt": b"", "junk.mp4": b"junk"}.items():
        (tmp_path / name).write_bytes(data)
    assert complaint in cluie("enhance", tmp_path / source, "-o", tmp_path / target, "--size", 32, status=1)
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("ros", [True, False])
def test_the_demo_records_a_real_graph_or_says_that_it_has_none(ros, small_weights, tmp_path, monkeypatch):
    pytest.importorskip("rclpy") if ros else monkeypatch.setitem(sys.modules, "rclpy", None)
    printed = cluie("demo", "-o", tmp_path / "demo.mp4", "--duration", 3, "--weights", small_weights)
    assert ("without ROS" in printed) != ros
    raw, enhanced = np.split(frames_of(tmp_path / "demo.mp4")[-1], 2, axis=1)
    assert raw.shape == (540, 960, 3)
    assert enhanced[..., 0].mean() > raw[..., 0].mean() + 10


def test_stills_come_from_a_video_or_a_bag_named_by_their_time(tmp_path):
    options = "--mode", "levels", "--pictures", "jpg", "--stride", 4
    cluie("enhance", draw(tmp_path / "dive.mp4", count=9), "-o", tmp_path / "a", *options, "--denoise", 1)
    assert sorted(os.listdir(tmp_path / "a")) == [f"dive_00-00-00.{each}.jpg" for each in ("000", "133", "267")]
    pytest.importorskip("rosbags")
    from support import bags

    cluie("enhance", bags.write(tmp_path / "bag", bags.dive(bags.frames(5))), "-o", tmp_path / "b", *options)
    assert sorted(os.listdir(tmp_path / "b")) == ["1700000000.000000000.jpg", "1700000000.400000000.jpg"]
    assert Image.open(max((tmp_path / "b").iterdir())).getexif().get_ifd(0x8769)[0x9003] == "2023:11:14 22:13:20"


def test_a_folders_videos_are_enhanced_and_its_labels_copied(tmp_path):
    source, labels = tmp_path / "in", ["labels/train/a.txt", "Annotations/a.xml", "annotations/all.json", "data.yaml"]
    write_image(source / "images/train/a.jpg", scene())
    write_image(source / "SegmentationClass/a.png", scene() // 128 * 128)
    for name in [*labels, "bad.mov"]:
        (source / name).parent.mkdir(exist_ok=True, parents=True)
        (source / name).write_text(name)
    videos = [draw(source / name, count=3) for name in ("images/b.mp4", "images/b.ts", "c.ts")]
    printed = cluie("enhance", source, "-o", out := tmp_path / "out", "--mode", "levels", status=1)
    assert "bad.mov" in printed.splitlines()[-1]
    for name in [*labels, "SegmentationClass/a.png"]:
        assert (out / name).read_bytes() == (source / name).read_bytes()
    written = [out / name for name in ("images/b.mp4", "images/b.ts.mp4", "c.mp4")]
    assert [
        frames_of(a)[0][..., 0].std() > 2 * frames_of(b)[0][..., 0].std() for a, b in zip(written, videos, strict=True)
    ] == [True] * 3


def test_an_interrupt_that_a_library_turns_into_an_error_is_still_one():
    script = """if True:
        import signal, sys
        from cluie_ros.base.console.outcome import conclude

        def command():
            try:
                signal.raise_signal(signal.SIGTERM)
            except KeyboardInterrupt:
                raise ImportError("a compiled module failed to load") from None

        sys.exit(conclude(command))
    """
    assert tools.run(sys.executable, "-c", script, status=130) == "interrupted\n"


def test_a_frame_gives_the_same_still_at_any_stride(tmp_path):
    video = draw(tmp_path / "dive.mp4", count=20)
    for stride in (1, 9):
        cluie("enhance", video, "-o", tmp_path / f"{stride}", "--pictures", "png", "--stride", stride, "--size", 32)
    last = max((tmp_path / "9").iterdir())
    assert np.array_equal(read_image(last), read_image(tmp_path / "1" / last.name))
