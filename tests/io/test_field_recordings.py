"""Bags from the field: other recorders, odd video, damage, and clocks that misbehave."""

import io
import re
import sqlite3

import numpy as np
import pytest

pytest.importorskip("rosbags")

from mcap.reader import make_reader
from mcap.writer import Writer

from cluie_ros.io.messages import nal

from support import bags, messages
from support.bags import CAMERA, COMPRESSED, IMAGE
from support.commands import cluie
from support.images import gap, scene
from support.videos import frame_times

STORE, SECOND, LATER = bags.typestore(), 10**9, 1_700_000_000
VIDEO = "foxglove_msgs/msg/CompressedVideo"


def write(path, entries, names=None, **options):
    """Each entry is (seconds at which it was recorded, its stamp, topic, type, fields)."""
    with path.open("wb") as file:
        (writer := Writer(file, **options)).start("ros2")
        channels = {}
        for time, stamp, topic, kind, fields in entries:
            if topic not in channels:
                text = STORE.generate_msgdef(kind, ros_version=2)[0].encode()
                schema = writer.register_schema((names or {}).get(kind, kind), "ros2msg", text)
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            data = bytes(STORE.serialize_cdr(bags._message(STORE, kind, fields, round(stamp * SECOND), False), kind))
            writer.add_message(channels[topic], round(time * SECOND), data, 0)
        writer.finish()
    return path


def camera(times, stamps=None, images=None):
    images = images or [scene(48, 32, number / 30) for number in range(len(times))]
    stamps = times if stamps is None else stamps
    return [(t, s, CAMERA, IMAGE, vars(messages.image(p))) for t, s, p in zip(times, stamps, images, strict=True)]


def video(packets, codec="h264", kind=COMPRESSED, topic="/cam/image_raw/compressed"):
    return [
        (5 + n / 30, 5 + n / 30, topic, kind, {"frame_id": "", "format": codec, "data": d})
        for n, d in enumerate(packets)
    ]


def enhance(bag, *options, suffix=".mp4", status=0):
    (out := bag.with_name(f"out{suffix}")).unlink(missing_ok=True)
    return out, cluie("enhance", bag, "-o", out, "--mode", "levels", *options, status=status)


def read(path):
    return [
        (c.topic, m, s) for s, c, m in make_reader(io.BytesIO(path.read_bytes())).iter_messages(log_time_order=False)
    ]


CLIP = [scene(128, 96, number / 30) for number in range(60)]


def test_blueos(tmp_path):
    stream = video([data for _, data in messages.packets(CLIP[:30])], kind=VIDEO, topic="video/Camera/stream")
    bag = write(tmp_path / "a.mcap", stream, {VIDEO: "foxglove.CompressedVideo"})
    assert len(frame_times(enhance(bag)[0])) == 30
    schemas = {schema.name for _, _, schema in read(enhance(bag, suffix=".mcap")[0])}
    assert schemas == {"foxglove.CompressedVideo", COMPRESSED}


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_intra_refresh_joined_late(codec, tmp_path):
    stream = [data for _, data in messages.packets(CLIP, codec, 15, extra=":intra-refresh=1")][5:]
    assert 25 <= len(frame_times(enhance(write(tmp_path / "a.mcap", video(stream, codec)))[0])) <= 50


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_lengths_in_place_of_start_codes(codec, tmp_path):
    def prefixed(data):
        return b"".join(len(unit).to_bytes(4, "big") + unit for unit in re.split(b"\0?\0\0\1", data)[1:])

    stream = [prefixed(data) for _, data in messages.packets(CLIP[:30], codec)]
    assert len(frame_times(enhance(write(tmp_path / "a.mcap", video(stream, codec)))[0])) == 30
    lookalike = (300).to_bytes(4, "big") + b"\x65" * 300
    assert nal.with_start_codes(lookalike) == nal.START + b"\x65" * 300


def test_video_that_cannot_be_decoded_is_not_blamed_on_the_start(tmp_path):
    stream = [data for _, data in messages.packets(CLIP[:9], key_every=99)][1:]
    printed = enhance(write(tmp_path / "a.mcap", video(stream)), status=1)[1]
    assert "none of its 8 packets could be decoded" in printed
    assert "--start" not in printed


def test_twins_and_mono16_depth_are_passed_over(tmp_path):
    twins = [
        (5, 5, f"{CAMERA}/{name}", COMPRESSED, {"format": name, "data": b"x"}) for name in ("zstd", "compressedDepth")
    ]
    depth = [(5, 5, "/rov/depth/image_rect", IMAGE, vars(messages.image(scene(8, 8), "mono16")))]
    printed = enhance(write(tmp_path / "a.mcap", twins + depth + camera([5, 5.1])))[1]
    assert f"{CAMERA}/zstd is a copy" in printed
    assert "image_rect holds depth images" in printed


@pytest.mark.parametrize("indexed", [True, False])
def test_a_bad_chunk_costs_only_its_own_frames(indexed, tmp_path):
    bag = write(tmp_path / "a.mcap", camera(5 + np.arange(100) / 30), chunk_size=21_000)
    data = bytearray(bag.read_bytes())
    summary = make_reader(io.BytesIO(data)).get_summary()
    data[summary.chunk_indexes[2].chunk_start_offset + 500] ^= 4
    bag.write_bytes(data if indexed else data[:-40])
    out, printed = enhance(bag)
    assert len(frame_times(out)) == 95
    assert "has 1 damaged chunk" in printed


def test_damage_anywhere_is_never_a_silent_loss_or_a_traceback(tmp_path):
    whole = write(tmp_path / "whole.mcap", camera(5 + np.arange(20) / 30), chunk_size=21_000).read_bytes()
    rng = np.random.default_rng(0)
    for place in [*rng.integers(len(whole), size=25), *(len(whole) - rng.integers(1, 1500, 25))]:
        (bag := tmp_path / "a.mcap").write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        out, printed = enhance(bag, suffix=".mcap")
        count = sum(topic == CAMERA for topic, _, _ in read(out))
        assert count == 20 or (count >= 15 and "incomplete" in printed), place


@pytest.mark.parametrize("step", [LATER, 3 * 3600, -LATER + 500], ids=["years", "hours", "backwards"])
def test_a_jump_is_closed_up_and_said(step, tmp_path):
    times = (LATER if step < 0 else 100) + np.arange(60) / 30 + step * (np.arange(60) >= 30)
    bag = write(tmp_path / "a.mcap", camera(times))
    out, printed = enhance(bag)
    assert frame_times(out) == pytest.approx(np.arange(60) / 30, abs=0.002)
    assert "clock jumps by" in printed
    assert len(frame_times(enhance(bag, "--start", 0.79, "--duration", 0.5)[0])) == 15
    assert len(read(enhance(bag, "--start", 0.79, "--duration", 0.5, suffix=".mcap")[0])) == 2 * 15


def test_a_dropout_keeps_its_length(tmp_path):
    out, _ = enhance(write(tmp_path / "a.mcap", camera([5, 5.1, 5.2, 45.2, 45.3])))
    assert frame_times(out) == pytest.approx([0, 0.1, 0.2, 40.2, 40.3], abs=0.002)


def test_a_first_message_at_time_zero(evaluate, tmp_path):
    early = [(0, 0, "/rov/depth", "rov_msgs/msg/Depth", {"metres": 1.0})]
    bag = write(tmp_path / "a.mcap", early + camera(LATER + np.arange(30) / 30))
    assert len(frame_times(enhance(bag, "--duration", 0.5)[0])) == 15
    assert evaluate(bag, "--paced-seconds", 5)["topics"][CAMERA]["timing"]["frames_sent"] == 30
    assert len(read(enhance(bag, suffix=".mcap")[0])) == 1 + 2 * 30


@pytest.mark.parametrize("stamp", [0, 77])
def test_the_correction_follows_the_scene_when_stamps_are_stuck(stamp, tmp_path):
    times = 5 + np.arange(60) / 30
    dimming = [(scene(48, 32) * (1 - number / 150)).astype(np.uint8) for number in range(60)]
    stuck, running = (
        read(enhance(write(tmp_path / "a.mcap", camera(times, stamps, dimming)), suffix=".mcap")[0])[-1][1].data
        for stamps in ([stamp] * 60, times)
    )
    assert gap(*(np.frombuffer(data[-48 * 32 * 3 :], np.uint8) for data in (stuck, running))) <= 1


def test_a_trimmed_bags_latched_messages_move_inside_it_and_humbles_types_get_definitions(tmp_path):
    ticks = bags.dive(bags.frames(8))
    ticks[0].append(("/rov/cam/camera_info", bags.INFO, {}))
    with sqlite3.connect(next((bag := bags.write(tmp_path / "dive", ticks, "sqlite3")).glob("*.db3"))) as database:
        database.executescript("""
            DROP TABLE message_definitions;
            UPDATE topics SET offered_qos_profiles = '- durability: 1' WHERE name LIKE '%info';
        """)
    database.close()
    written = read(enhance(bag, "--start", 0.5, suffix=".mcap")[0])
    assert "/rov/cam/camera_info" in [topic for topic, _, _ in written]
    assert min(message.log_time for _, message, _ in written) >= (bags.START + 0.5) * SECOND
    assert all(schema.encoding == "ros2msg" and b"uint32 height" in schema.data for _, _, schema in written)
