"""A folder from a day's diving: every file of it is enhanced, copied, or named as ignored."""

import contextlib
import os
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from cluie_ros.base.provenance import is_enhanced
from cluie_ros.io.image_files.images import list_files, natural_key, read_image, write_image
from cluie_ros.io.sidecars import subtitles_from
from cluie_ros.io.video_files.reader import VideoReader

from support import messages
from support.commands import cluie
from support.images import gap, noisy, scene
from support.videos import draw

LEVELS = "--mode", "levels"
PHOTO = noisy(scene(96, 64), 3)
LABELS = cv2.circle(np.zeros_like(PHOTO), (40, 30), 20, (128, 0, 64), -1)


def test_every_file_of_a_mixed_folder_is_accounted_for(tmp_path):
    pytest.importorskip("rosbags")
    from cluie_ros.io.bags.reader import Bag

    from support import bags

    source, out = tmp_path / "dive", tmp_path / "out"
    for name in ("GOPR1.JPG", "diver_mask.jpg", "survey/a.tif"):
        write_image(source / name, PHOTO)
    for name in ("survey/a_mask.png", "masks/a.bmp", "depth/a.png"):
        write_image(source / name, PHOTO[..., [1, 1, 1]] if "depth" in name else LABELS)
    Image.fromarray(np.ones((8, 8), np.float32)).save(source / "survey/dem.tif")
    texts = "GOPR1.JPG.xmp", "survey/a.tfw", "survey/a.prj", "clip.ass", "clip.en.srt", "log.csv", "dive.tlog"
    for name in texts:
        (source / name).write_text(name)
    draw(source / "clip.ts", count=3)
    for name in ("day1/front", "day2/front"):
        (source / name).parent.mkdir()
        bags.write(source / name, bags.dive())
    for day in ("20260101", "20260102"):
        shutil.copy(next((source / "day1/front").glob("*.mcap")), source / f"recorder_{day}_100000.mcap")
    printed = cluie("enhance", source, "-o", out, *LEVELS)

    written = {file.relative_to(out).as_posix().replace("_0.mcap", ".mcap") for file in list_files(out, recursive=True)}
    given = {file.relative_to(source).as_posix() for file in list_files(source, recursive=True)}
    assert (given - written, written - given) == ({"clip.ts", "dive.tlog"}, {"clip.mp4"})
    files = [name for name in given & written if "front" not in name]
    copied = {name for name in files if (source / name).read_bytes() == (out / name).read_bytes()}
    assert copied == {*texts[:-1], "survey/a_mask.png", "survey/dem.tif", "masks/a.bmp", "depth/a.png"}
    assert "8 enhanced, 10 copied, 1 ignored" in printed
    assert "can be read: dive.tlog." in printed
    for name in ("day2/front", "recorder_20260102_100000.mcap"):
        with contextlib.closing(Bag(out / name)) as bag:
            assert len(list(bag.records(["/rov/cam/enhanced/image"]))) == 10
    assert "0 enhanced, 18 skipped" in cluie("enhance", source, "-o", out, *LEVELS)


def test_sidecars_take_the_outputs_name_and_subtitles_its_start(tmp_path):
    write_image(tmp_path / "mosaic.tif", PHOTO)
    (tmp_path / "mosaic.tfw").write_text("0.01")
    cluie("enhance", tmp_path / "mosaic.tif", "-o", tmp_path / "better.png", *LEVELS)
    assert (tmp_path / "better.pgw").read_text() == "0.01"
    (tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:02,500\nat 10:00:01.5\n")
    cluie("enhance", draw(tmp_path / "a.mp4", count=9), "-o", tmp_path / "b.mkv", *LEVELS, "--start", 0.1)
    assert (tmp_path / "b.srt").read_text() == "1\n00:00:00,900 --> 00:00:02,400\nat 10:00:01.5\n"
    cue = b"Dialogue: 0,0:01:00.00,0:01:01.50,Default,,0,0,0,,10:00:00.00\r\n"
    assert subtitles_from(cue, 60.25) == b"Dialogue: 0,0:00:00.00,0:00:01.25,Default,,0,0,0,,10:00:00.00\r\n"


def test_frames_that_are_named_by_their_time_play_in_that_order(tmp_path):
    names = ["9.95.png", "10.png", "10.05.png", "10.1.png", "10.125.png", "10.5.png"]
    assert [path.name for path in sorted((tmp_path / name for name in names[::-1]), key=natural_key)] == names


def test_hold_gives_videos_and_stills_one_map(tmp_path):
    others = [(PHOTO * scale).astype(np.uint8) for scale in ([0.3, 0.5, 0.6], [1.4, 1.1, 0.8])]
    write_image(tmp_path / "in/still.png", PHOTO)
    for number, other in enumerate(others):
        draw(tmp_path / f"in/{number}.mov", "-c:v", "png", images=[PHOTO, *[other] * 5])
    cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", *LEVELS, "--hold")
    firsts = [next(VideoReader(tmp_path / f"out/{number}.mov").frames())[1][..., ::-1] for number in range(2)]
    still = read_image(tmp_path / "out/still.png").mean(axis=(0, 1))
    assert max(gap(first.mean(axis=(0, 1)), still) for first in firsts) < 2
    assert gap(still, PHOTO.mean(axis=(0, 1))) > 10


def deep(bits, image=PHOTO):
    return np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16)


def test_one_glint_changes_no_other_image_of_a_survey(tmp_path):
    for number in range(20):
        samples = deep(12)
        samples[0, 0] = 65535 if number == 7 else 0
        write_image(tmp_path / f"in/{number}.png", samples)
    cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", *LEVELS)
    first, last = (cv2.imread(str(tmp_path / f"out/{number}.png"), cv2.IMREAD_UNCHANGED) for number in (0, 19))
    assert gap(first, last) == 0


@pytest.mark.parametrize("declared", ["profile", "low bits", "maxval"])
def test_a_dark_file_that_states_its_range_comes_out_as_its_8_bit_twin(declared, tmp_path):
    from cluie_ros.io.image_files.page import Page
    from cluie_ros.io.image_files.photographs import write_pages

    if declared == "maxval" and tuple(map(int, Image.__version__.split(".")[:2])) < (9, 2):
        pytest.skip("before 9.2, Pillow opens no colour PPM of 16 bits")
    dark, source = PHOTO // 4, tmp_path / ("deep.ppm" if declared == "maxval" else "deep.tif")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() if declared == "profile" else b""
    write_pages(source, [Page(deep(12, dark) << 4 if declared == "low bits" else deep(16, dark), profile=profile)])
    write_image(tmp_path / "twin.png", dark)
    for file in (source, tmp_path / "twin.png"):
        cluie("enhance", file, "-o", tmp_path / f"{file.stem}-out.png", *LEVELS)
    assert gap(*(read_image(tmp_path / f"{name}-out.png").mean() for name in ("deep", "twin"))) < 2


def test_a_bag_that_starts_in_the_dark_keeps_its_brightness(tmp_path):
    pytest.importorskip("rosbags")
    from support import bags

    ticks = []
    for pixels in (PHOTO // 8, PHOTO):
        image = vars(messages.image(pixels, "rgb16")) | {"data": deep(12, pixels).view(np.uint8).ravel()}
        ticks.append([(bags.CAMERA, bags.IMAGE, image)])
    options = *LEVELS, "--strength", 0, "--pictures", "png"
    cluie("enhance", bags.write(tmp_path / "bag", ticks), "-o", tmp_path / "out", *options)
    first, second = map(read_image, list_files(tmp_path / "out"))
    assert (gap(first, PHOTO // 8), gap(second, PHOTO)) == (0, 0)


def test_labels_and_depth_are_known_by_their_samples_before_their_names(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    photographs = "reef_depth_12.tif", "pipeline_seg_03.png", "depth_camera/a.png", "grey/a.png", "black.png"
    for name in photographs:
        write_image(source / name, PHOTO[..., [1, 1, 1]] if "grey" in name else PHOTO * (name != "black.png"))
    for name in ("masks_2/a.png", "gtFine/a.png", "anything/a.png"):
        write_image(source / name, LABELS)
    for name in ("depth0/a.png", "depth_images/a.png"):
        (source / name).parent.mkdir()
        cv2.imwrite(str(source / name), 900 + 20 * PHOTO[..., 1].astype(np.uint16))
    printed = cluie("enhance", source, "-o", out, *LEVELS)
    enhanced = {file.relative_to(out).as_posix() for file in list_files(out, recursive=True) if is_enhanced(file)}
    assert enhanced == set(photographs)
    assert "5 enhanced, 5 copied" in printed
    assert "by their names, and not enhanced: depth0/a.png, depth_images/a.png." in printed


def test_what_cannot_be_read_is_named_and_stops_nothing(tmp_path, monkeypatch):
    source = tmp_path / "in"
    for name in ("a.png", "locked/b.png", os.fsdecode(b"caf\xe9.png")):
        write_image(source / name, PHOTO)
    (source / "log.csv").write_text("a")

    def refuse(file, *_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(shutil, "copyfile", refuse)  # the tests may run as root, whom no mode keeps out
    monkeypatch.setattr(os, "access", lambda path, _: not os.fspath(path).endswith("locked"))
    printed = cluie("enhance", source, "-o", tmp_path / "out", "--hold", *LEVELS, status=1)
    assert "a folder that can't be read: locked." in printed
    assert "log.csv was left out: Permission denied" in printed
    assert len(list_files(tmp_path / "out")) == 2
