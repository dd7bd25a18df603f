"""No command replaces a file unasked, every output says what made it, and a rerun goes on where one stopped."""

import json
import os
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

import cluie_ros
from cluie_ros.base import atomic
from cluie_ros.base.provenance import read_record
from cluie_ros.batch import run
from cluie_ros.correction.maps import load_map
from cluie_ros.io.image_files.images import SUFFIXES, read_image, write_image
from cluie_ros.io.video_files.videos import WRITABLE
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.weights.terms import ANY_USE

from support import tools
from support.commands import CLUIE, cluie
from support.images import gap, scene
from support.videos import draw, probe

LEVELS = "--mode", "levels"


def card(folder, count=3, start=0):
    for number in range(count):
        write_image(folder / f"{number}.png", scene(48, 32, start + number))
    return folder


def snapshot(folder):
    return {file: (file.read_bytes(), file.stat().st_ino) for file in folder.rglob("*") if file.is_file()}


def test_another_cards_originals_are_named_and_kept(tmp_path):
    first, second = card(tmp_path / "card1"), card(tmp_path / "card2", start=9)
    (second / "0.png").unlink()
    before = snapshot(tmp_path)
    printed = cluie("enhance", first, "-o", second, *LEVELS, status=1)
    assert f"{second / '1.png'} exists" in printed
    assert "--overwrite" in printed
    assert snapshot(tmp_path) == before
    assert "3 enhanced" in cluie("enhance", first, "-o", second, *LEVELS, "--overwrite")


@pytest.mark.parametrize(
    ("command", "taken"),
    [
        ("enhance card/0.png -o taken.png", "taken.png"),
        ("enhance clip.mp4 -o taken.mp4", "taken.mp4"),
        ("enhance clip.mp4 -o stills --pictures png", "stills/clip_00-00-00.067.png"),
        ("enhance card -o out --save-map notes.txt", "notes.txt"),
        ("enhance card -o out", "out/labels.csv"),
        ("enhance card/0.png -o out.png", "out.xmp"),
        ("evaluate card -o report", "report/report.html"),
        ("score card --json taken", "taken"),
        ("score card --csv taken", "taken"),
        ("score card --sheet taken.jpg", "taken.jpg"),
        ("explain card/0.png -o taken.png", "taken.png"),
        ("bench --only frame --json taken", "taken"),
        ("demo", "demo.mp4"),
    ],
)
def test_no_command_replaces_a_file(command, taken, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card(tmp_path / "card")
    draw(tmp_path / "clip.mp4", count=3)
    for name in ("card/labels.csv", "card/0.xmp", taken):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    before = snapshot(tmp_path)
    assert f"{taken} exists" in cluie(*command.split(), status=1)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("suffix", [*SUFFIXES, *WRITABLE])
def test_every_format_records_what_made_it_and_repeats_its_bytes(suffix, tmp_path):
    source = card(tmp_path, 1) / "0.png" if suffix in SUFFIXES else draw(tmp_path / "in.mp4", count=3)
    outputs = [tmp_path / folder / f"out{suffix}" for folder in "ab"]
    for output in outputs:
        assert "left out" not in cluie("enhance", source, "-o", output, "--size", 32, "--strength", 0.5)
    record = read_record(outputs[0])
    assert (record["made_by"], record["terms"]) == (f"cluie_ros {cluie_ros.__version__}", ANY_USE)
    assert (record["weights"][:5], record["settings"]["strength"]) == ("open ", 0.5)
    assert record["source"].startswith(f"{source.name} ")
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    assert os.fsencode(tmp_path) not in outputs[0].read_bytes()
    if suffix in SUFFIXES:
        assert gap(np.asarray(Image.open(outputs[0])), read_image(outputs[0])) <= 2
    else:
        assert len(probe(outputs[0], "frames")) == 3
        assert '"made_by"' in tools.run("ffprobe", "-v", "error", "-show_entries", "format_tags", outputs[0])
    assert "1 skipped" in cluie("enhance", source, "-o", outputs[0], "--size", 32, "--strength", 0.5)
    cluie("enhance", outputs[0], "-o", again := tmp_path / f"again{suffix}", *LEVELS)
    assert (again.read_bytes().count(b"made_by"), read_record(again)["correction"]) == (1, "auto-levels")


@pytest.mark.parametrize(("storage", "suffix"), [("mcap", ""), ("sqlite3", ""), ("mcap", ".mcap"), ("ros1", ".bag")])
def test_a_bag_is_skipped_refused_or_replaced(storage, suffix, tmp_path):
    pytest.importorskip("rosbags")
    from support import bags

    bag = bags.write(tmp_path / ("dive.bag" if storage == "ros1" else "dive"), bags.dive(), storage)
    command = "enhance", bag, "-o", tmp_path / f"out{suffix}", *LEVELS
    cluie(*command)
    assert "1 skipped" in cluie(*command)
    assert "made with other settings" in cluie(*command, "--strength", 0.5, status=1)
    assert "1 enhanced" in cluie(*command, "--strength", 0.5, "--overwrite")
    assert "never replaced" in cluie(*command[:3], card(tmp_path / "photos"), "--overwrite", status=1)


def test_a_map_records_its_weights_and_an_output_its_map(tmp_path):
    saved = tmp_path / "it's: #1.yaml"
    command = "enhance", card(tmp_path / "card"), "-o", tmp_path / "a", "--size", 32, "--save-map", saved
    cluie(*command)
    assert (read_record(saved)["terms"], load_map(saved).matrix.shape) == (ANY_USE, (1, 1, 3, 4))
    assert "0 enhanced, 3 skipped" in cluie(*command)
    cluie("enhance", tmp_path / "card", "-o", tmp_path / "b", "--map", saved)
    assert read_record(tmp_path / "b/0.png")["map"].startswith(f"{saved.name} ")


@pytest.mark.parametrize("options", [(), ("--hold",), ("--fps", 30)])
def test_an_interrupted_run_says_how_far_it_got_and_resumes_to_the_same_bytes(options, tmp_path, monkeypatch):
    source, write = card(tmp_path / "card", 5), run.write_pages
    cluie("enhance", source, "-o", tmp_path / "whole", *LEVELS, *options)
    command = "enhance", source, "-o", source / "out", *LEVELS, *options
    with monkeypatch.context() as patched:
        patched.setattr(run, "write_pages", lambda *a: signal.raise_signal(2) if a[0].stem == "2" else write(*a))
        assert "stopped with 2 enhanced" in cluie(*command, status=130)
    assert "3 enhanced, 2 skipped" in cluie(*command)
    for file in (tmp_path / "whole").iterdir():
        assert file.read_bytes() == (source / "out" / file.name).read_bytes()
    assert "already enhanced by cluie_ros: out/0.png" in cluie("enhance", source, "-o", tmp_path / "more", *LEVELS)
    assert not (tmp_path / "more/out").exists()


def test_a_changed_source_or_survey_is_refused(tmp_path):
    source = card(tmp_path / "card")
    commands = [("enhance", source, "-o", tmp_path / name, *LEVELS, *more) for name, *more in ("a", ("b", "--hold"))]
    for command in commands:
        cluie(*command)
    write_image(source / "new.png", scene(48, 32, 7))
    assert "1 enhanced, 3 skipped" in cluie(*commands[0])
    assert "made with other settings" in cluie(*commands[1], status=1)
    write_image(source / "0.png", scene(48, 32, 8))
    assert "0.png exists, and was made with other source" in cluie(*commands[0], status=1)


def test_the_next_run_clears_a_killed_ones_draft_and_spares_a_live_ones(tmp_path):
    clip = draw(tmp_path / "in.mp4", count=200)
    with subprocess.Popen([*CLUIE, "enhance", clip, "-o", tmp_path / "out.mp4", "--size", "512"]) as process:
        wait_until(lambda: list(tmp_path.glob(".cluie-partial-*/.lock")), "the draft", 60)
        process.kill()
    with atomic.staged(tmp_path / "other.txt") as draft:
        draft.write_text("another run's")
        cluie("enhance", clip, "-o", tmp_path / "out.mp4", *LEVELS, "--duration", 0.1)
    assert sorted(os.listdir(tmp_path)) == ["in.mp4", "other.txt", "out.mp4"]


def test_a_report_holds_no_local_path(evaluate, tmp_path):
    source = card(tmp_path / "card/day1")
    (source / "bad.png").write_text("text")
    (source / "notes.doc").write_text("text")
    report = evaluate(source.parent)
    assert report["frames"] == 3
    assert "can't read day1/bad.png" in json.dumps(report)
    assert str(tmp_path.parent) not in json.dumps(report) + (tmp_path / "report/report.html").read_text()
