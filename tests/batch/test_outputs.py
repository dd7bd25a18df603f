"""No output takes the place of an input, of another output, or of another run's."""

import os

import numpy as np
import pytest
from PIL import Image

from cluie_ros.base import atomic, file_set
from cluie_ros.base.provenance import file_digest, read_record
from cluie_ros.batch import stills
from cluie_ros.io.image_files.images import list_files, write_image
from cluie_ros.io.video_files.inventory import add_record
from cluie_ros.io.video_files.pyav import load_av

from support.commands import cluie
from support.images import noisy, scene
from support.videos import draw, ffmpeg, frame_times

LEVELS = "--mode", "levels"
PHOTO = noisy(scene(96, 64), 3)


@pytest.fixture
def caseless(monkeypatch):
    """Stands in for the probe's answer on a camera's card."""
    monkeypatch.setattr(file_set, "ignores_case", lambda folder: True)


def test_the_probe_asks_the_file_system_and_leaves_nothing(tmp_path):
    (tmp_path / "a").touch()
    assert file_set.ignores_case(tmp_path) == (tmp_path / "A").exists()
    assert os.listdir(tmp_path) == ["a"]


@pytest.mark.parametrize("alias", ["case", "hard link"])
def test_an_input_is_safe_under_any_of_its_names(alias, tmp_path, request):
    write_image(source := tmp_path / "card/IMG.JPG", PHOTO)
    (tmp_path / "CARD").mkdir(exist_ok=True)
    request.getfixturevalue("caseless") if alias == "case" else os.link(source, tmp_path / "CARD/IMG.JPG")
    assert "would overwrite an input" in cluie(
        "enhance", source, "-o", tmp_path / "CARD", "--overwrite", *LEVELS, status=1
    )


def test_two_names_for_one_output_leave_the_second_out_by_name(caseless, tmp_path):
    for name in ("IMG_1.JPG", "img_1.jpg", "z.jpg"):
        write_image(tmp_path / "in" / name, PHOTO)
    printed = cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", *LEVELS, status=1)
    assert "img_1.jpg was left out" in printed
    assert "2 enhanced" in printed


def test_a_name_that_the_disk_refuses_stops_no_other(tmp_path, monkeypatch):
    for name in ("10:30.png", "z.png"):
        write_image(tmp_path / "in" / name, PHOTO)
    real = atomic.sync_file

    def as_exfat(file):
        if ":" in file.name:
            raise OSError(22, "Invalid argument")
        real(file)

    monkeypatch.setattr(atomic, "sync_file", as_exfat)
    assert "10:30.png was left out" in cluie("enhance", tmp_path / "in", "-o", tmp_path / "out", *LEVELS, status=1)
    assert os.listdir(tmp_path / "out") == ["z.png"]


def test_a_file_that_another_run_wrote_meanwhile_is_left(tmp_path, monkeypatch):
    write_image(tmp_path / "in.png", PHOTO)
    real = stills.read_pages
    monkeypatch.setattr(stills, "read_pages", lambda file: (tmp_path / "out.png").write_text("theirs") and real(file))
    assert "by something else meanwhile" in cluie(
        "enhance", tmp_path / "in.png", "-o", tmp_path / "out.png", *LEVELS, status=1
    )
    assert (tmp_path / "out.png").read_text() == "theirs"


def test_a_bag_and_its_compressed_twin_do_not_share_an_output(tmp_path):
    zstandard = pytest.importorskip("zstandard")
    from support import bags

    (source := tmp_path / "in").mkdir()
    write_image(source / "a.png", PHOTO)
    for name, count in (("dive.mcap", 2), ("dive.mcap.zstd", 3)):
        data = next(bags.write(tmp_path / f"{count}", bags.dive(bags.frames(count))).glob("*.mcap")).read_bytes()
        (source / name).write_bytes(zstandard.compress(data) if count == 3 else data)
    assert "dive.mcap.zstd was left out" in cluie("enhance", source, "-o", tmp_path / "out", *LEVELS, status=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".ppm", ".mkv", ".avi"])
def test_an_output_that_was_cut_short_is_made_again(suffix, tmp_path):
    write_image(source := tmp_path / "in.png", PHOTO)
    source = draw(tmp_path / "in.mp4", count=9) if suffix in (".mkv", ".avi") else source
    command = "enhance", source, "-o", (out := tmp_path / f"out{suffix}"), *LEVELS
    cluie(*command)
    whole = out.read_bytes()
    assert "1 skipped" in cluie(*command)
    out.write_bytes(whole[:-200])
    assert "was cut short" in cluie(*command)
    assert out.read_bytes() == whole


def test_a_change_anywhere_in_a_large_file_changes_its_digest(tmp_path):
    with (path := tmp_path / "a.mcap").open("wb") as file:
        file.truncate(600 << 20)
        before = file_digest(path)
        file.seek((300 << 20) + (3 << 19))
        file.write(b"x")
    assert file_digest(path) != before


def test_a_saved_map_is_not_done_for_another_stretch(tmp_path):
    command = "enhance", draw(tmp_path / "in.mp4", count=9), "--save-map", tmp_path / "a.yaml", *LEVELS
    cluie(*command, "-o", tmp_path / "a.mp4")
    assert "a.yaml exists, and was made with other settings" in cluie(
        *command, "-o", tmp_path / "b.mp4", "--start", 0.1, status=1
    )


def test_the_record_is_found_after_any_amount_of_xmp(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (1300, 1300, 3), np.uint8)).save(
        source := tmp_path / "in.jpg", quality=98
    )
    segment = b"\xff\xe1\xff\x00" + b"http://ns.adobe.com/xmp/extension/\0".ljust(0xFF00 - 2, b"x")
    source.write_bytes((data := source.read_bytes())[:20] + 20 * segment + data[20:])
    cluie("enhance", source, "-o", tmp_path / "out.jpg", *LEVELS)
    assert "1 skipped" in cluie("enhance", source, "-o", tmp_path / "out.jpg", *LEVELS)


def test_new_stills_replace_all_of_the_old_from_that_source_alone(tmp_path):
    first, second = (draw(tmp_path / name, count=count) for name, count in (("a.mp4", 6), ("a_b.mp4", 1)))
    options = "-o", tmp_path / "out", "--pictures", "jpg", *LEVELS
    for video in (first, second):
        cluie("enhance", video, *options, "--stride", 2)
    (tmp_path / "out/a_mine.jpg").write_text("mine")
    cluie("enhance", first, *options, "--stride", 3, "--overwrite")
    names = [file.stem for file in list_files(tmp_path / "out")]
    assert names == ["a_00-00-00.000", "a_00-00-00.100", "a_b_00-00-00.000", "a_mine"]


@pytest.mark.parametrize(
    "changed", [{"--snow": 0.5}, {"--denoise": 0.5}, {"--smoothing": 1}, {"--contrast": 0}], ids=str
)
def test_each_control_is_in_a_videos_record(changed, tmp_path):
    command = "enhance", draw(tmp_path / "in.mp4", count=3), "-o", tmp_path / "out.mp4", *LEVELS
    cluie(*command)
    assert "other settings" in cluie(*command, *next(iter(changed.items())), status=1)


def test_the_record_is_found_at_the_end_of_a_large_video_and_a_raw_one_is_enhanced(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (9, 480, 640, 3), np.uint8)
    cluie("enhance", draw(tmp_path / "in.mkv", "-c:v", "ffv1", images=list(noise)), "-o", tmp_path / "out.mp4", *LEVELS)
    assert (tmp_path / "out.mp4").stat().st_size > 1 << 20
    assert bool(read_record(tmp_path / "out.mp4"))
    (tmp_path / "dive").mkdir()
    for name, method in (("raw", "none"), ("enhanced", "auto-levels")):
        record = f'{{"made_by": "cluie_ros 0.3.0", "correction": "{method}"}}'
        draw(tmp_path / f"dive/{name}.mkv", "-metadata", f"cluie_ros={record}", count=2)
    cluie("enhance", tmp_path / "dive", "-o", tmp_path / "again", *LEVELS)
    assert os.listdir(tmp_path / "again") == ["raw.mkv"]


@pytest.mark.parametrize("frames", [1, 2])
def test_very_short_deep_video(frames, tmp_path):
    video = draw(tmp_path / "in.mkv", "-c:v", "ffv1", "-pix_fmt", "yuv420p10le", count=frames)
    cluie("enhance", video, "-o", tmp_path / "out.mp4", *LEVELS)
    assert len(frame_times(tmp_path / "out.mp4")) == frames


def test_a_long_source_name_fits_mpeg_ts(tmp_path):
    with load_av().open(str(tmp_path / "a.ts"), "w") as output:
        add_record(output, '{"made_by": "cluie_ros 0.3.0", "settings": {"size": 1}, "source": "%s"}' % ("a" * 300))
        stream = output.add_stream("mpeg2video", 30, width=64, height=48)
        output.mux(stream.encode(load_av().VideoFrame(64, 48, "yuv420p")) + stream.encode(None))
    assert read_record(tmp_path / "a.ts")["settings"] == {"size": 1}


def test_a_second_video_track_is_named(tmp_path):
    ffmpeg("-i", draw(tmp_path / "one.mp4", count=2), "-map", "0", "-map", "0", "-c", "copy", tmp_path / "two.mp4")
    assert "second video track" in cluie(
        "enhance", tmp_path / "two.mp4", "-o", tmp_path / "out", "--pictures", "jpg", *LEVELS
    )
