"""The bags that `cluie evaluate` opens, whole and broken."""

import re
import shutil
import sqlite3

import pytest
import yaml

pytest.importorskip("rosbags")

from support import bags, messages, tools
from support.bags import CAMERA
from support.commands import cluie

TICKS = bags.with_company(bags.dive(bags.frames(4)))


def storage_file(bag):
    return bag if bag.is_file() else next(file for file in bag.iterdir() if file.name != "metadata.yaml")


def edit_metadata(bag, change):
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    change(metadata["rosbag2_bagfile_information"])
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))


@pytest.mark.parametrize("form", ["folder", "bare file", "no metadata", "file", "message"])
@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_ros_2_bag(storage, form, evaluate, tmp_path):
    bag = bags.write(tmp_path / "dive", TICKS, storage, form if form in ("file", "message") else None)
    if form == "no metadata":
        (bag / "metadata.yaml").unlink()
    before = bags.fingerprint(bag)
    report = evaluate(storage_file(bag) if form == "bare file" else bag)
    assert report["frames"] == 4
    assert not (report["truncated"])
    assert list(report["topics"]) == [CAMERA]
    assert "/rov/sonar/depth holds depth images, and was ignored." in report["notes"]
    assert bags.fingerprint(bag) == before


def test_a_ros_1_bag(evaluate, tmp_path):
    assert evaluate(bags.write(tmp_path / "dive.bag", TICKS, "ros1"))["frames"] == 4


def test_bags_written_by_others(evaluate):
    reports = [evaluate(path) for path in tools.data("bags/spot").glob("*.bag") if "Depth" not in path.name]
    assert reports
    assert all(report["frames"] > 0 == report["bad_frames"] for report in reports)


def test_humbles_bag_with_service_events_beside_the_images(evaluate, quick, tmp_path):
    bag = bags.write(tmp_path / "dive", TICKS, "sqlite3")
    with sqlite3.connect(storage_file(bag)) as database:
        database.executescript("""
            DROP TABLE message_definitions; ALTER TABLE topics DROP COLUMN type_description_hash;
            UPDATE topics SET offered_qos_profiles = '- history: 3\n  reliability: 2';
            INSERT INTO topics VALUES (99, '/arm/_service_event', 'std_srvs/srv/SetBool_Event', 'cdr', '');
            INSERT INTO messages VALUES (NULL, 99, 1700000000200000000, x'00010000');
        """)
    database.close()
    (bag / "metadata.yaml").write_text(re.sub(r"RIHS01_\w+", "", (bag / "metadata.yaml").read_text()))
    assert (evaluate(bag)["frames"], evaluate(bag)["truncated"]) == (4, False)  # its QoS differs from the metadata's
    cluie("enhance", bag, "-o", tmp_path / "out", *quick)
    metadata = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["message_count"]) == (5, 4 * 6 + 1)


def test_a_split_bag_and_a_missing_part(evaluate, tmp_path):
    bag = bags.write(tmp_path / "dive", TICKS)
    shutil.move(storage_file(bags.write(tmp_path / "later", [[]] * 4 + TICKS)), bag / "dive_1.mcap")
    edit_metadata(bag, lambda held: held.update(relative_file_paths=[*held["relative_file_paths"], "dive_1.mcap"]))
    assert evaluate(bag)["frames"] == 8
    assert not (evaluate(bag)["truncated"])
    (bag / "dive_1.mcap").unlink()
    assert evaluate(bag)["losses"] == ["dive_1.mcap is listed in metadata.yaml but is missing"]


def test_fewer_messages_than_promised_is_said(evaluate, tmp_path):
    edit_metadata(bag := bags.write(tmp_path / "dive", TICKS), lambda held: held.update(message_count=20))
    assert evaluate(bag)["losses"] == ["metadata.yaml promises 20 messages, and the files hold 16"]


@pytest.mark.parametrize("share", [0.45, 0.8])
@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_bag_cut_by_a_power_loss(storage, share, evaluate, quick, tmp_path):
    bag = bags.write(
        tmp_path / ("dive.bag" if storage == "ros1" else "dive"), bags.dive(bags.frames(20, 320, 240)), storage
    )
    file = storage_file(bag)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()  # a recorder writes it last
    before = bags.fingerprint(bag)
    report = evaluate(bag, "--stride", 4)
    assert report["truncated"]
    assert report["bad_frames"] == 0
    assert (20 * share - 5) / 4 <= report["frames"] <= 20 * share / 4 + 1
    assert "The recording is incomplete" in (tmp_path / "report/report.html").read_text()
    assert "the input is incomplete" in cluie("enhance", bag, "-o", tmp_path / f"out{bag.suffix}", *quick)
    assert bags.fingerprint(bag) == before


@pytest.mark.parametrize("name", ["junk.mcap", "junk.db3", "junk.bag", "junk.mcap.zstd"])
@pytest.mark.parametrize("content", [b"", b"not a bag" * 99], ids=["empty", "text"])
def test_a_file_that_is_no_bag(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert "holds no message" in cluie("evaluate", tmp_path / name, "-o", tmp_path / "report", status=1)
    assert not (tmp_path / "report").exists()


def test_a_wrong_topic_lists_the_image_topics(tmp_path):
    bag = bags.write(tmp_path / "dive", TICKS)
    printed = cluie("evaluate", bag, "-o", tmp_path / "report", "--topic", "/camera", status=1)
    assert f"its image topics are: {CAMERA}\n" in printed


def test_bad_frames_are_counted_and_skipped(evaluate, tmp_path):
    ticks = bags.dive(bags.frames(5))
    ticks[1][0][2]["step"] = 5
    ticks[3] = [(CAMERA, bags.IMAGE, b"\0\1\0\0cut")]
    report = evaluate(bags.write(tmp_path / "dive", ticks))
    assert (report["frames"], report["bad_frames"]) == (3, 2)
    assert "step is 5" in report["topics"][CAMERA]["notes"][0]


def test_video_packets_are_decoded_from_before_the_start(evaluate, tmp_path):
    kind, stream = "foxglove_msgs/msg/CompressedVideo", messages.packets(bags.frames(12))
    ticks = [[("/cam/video", kind, {"frame_id": "", "format": "h264", "data": data})] for _, data in stream]
    assert evaluate(bags.write(tmp_path / "dive", ticks), "--start", 0.45, "--duration", 0.4)["frames"] == 4
