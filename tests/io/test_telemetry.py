"""Telemetry as people have it, and the stills that it places."""

import csv
import json
import math
import struct
from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import pytest
from PIL import Image

from cluie_ros import CluieError
from cluie_ros.io.image_files.exif import dated_exif, placed
from cluie_ros.io.image_files.images import list_images
from cluie_ros.io.telemetry import Reading, Telemetry, read_telemetry

from support import tools
from support.commands import cluie
from support.images import noisy, scene
from support.videos import draw

PACIFIC = timezone(timedelta(hours=-7))
START = datetime(2024, 10, 8, 13, 30, tzinfo=PACIFIC)
LEVELS = "--mode", "levels"
LOGS = {
    "the transect's": """Date,Time,Latitude,Longitude,DVLlat,DVLlon,Altitude,Depth,Heading
2024-10-08,13:30:00,47.5,-122.25,1,1,1.0,-4,350
2024-10-08,13:30:02,47.7,-122.75,1,1,2.0,-6,20
""",
    "QGroundControl's": """Timestamp,heading,altitudeRelative,apmSubInfo.rangefinderDistance,gps.lat,gps.lon
2024-10-08 13:30:00.000,350,-4.0,1.0,47.5,-122.25
2024-10-08 13:30:01.000,--.--,--.--,--.--,0.0000000,0.0000000
2024-10-08 13:30:02.000,20,-6.0,2.0,47.7,-122.75
""",
    "a German spreadsheet's": """\ufeffDate;Time;Latitude;Longitude;Altitude;Depth;Heading\r
08.10.2024;13:30:00;47,5;-122,25;1;-4;350\r
08.10.2024;13:30:02;47,7;-122,75;2;-6;20\r
;;;;;;\r
""",
    "an American spreadsheet's": """"Date","Time", Lat, Long,Altitude (m),Depth (m),Heading (deg)
10/8/24,1:30:02 PM,47.7,-122.75,2,6,20
10/8/24,1:30:00 PM,47.5,-122.25,1,4,350""",
    "under a title, with an accountant's minus signs": """sep=;
Dive 3;;;;;
Timestamp;lat;lon;depth;altitude;heading
2024-10-08 13:30:00;47,5;\u2212122,25;(4);1;350
2024-10-08 13:30:02;47,7;122,75-;(6);2;20
""",
    "with zones": """time,latitude,longitude,depth_m,altitude_m,heading_deg
2024-10-08T20:30:00Z,47.5,-122.25,4,1,350
2024-10-08T22:30:02+02:00,47.7,-122.75,6,2,20
""",
    "in milliseconds": """timestamp,lat,lon,depth,altitude,heading
1728419400000,47.5,-122.25,4,1,-10
1728419402000,47.7,-122.75,6,2,20
""",
}


def telemetry_of(path, text=None, **options):
    if text is not None:
        path.write_bytes(text.encode())
    return Telemetry(read_telemetry(path, START.timestamp()), **options)


def at(telemetry, seconds):
    return telemetry.at(START + timedelta(seconds=seconds))


def numbers(reading):
    return [*reading.position, reading.depth, reading.altitude, reading.heading]


def table(folder):
    with (folder / "stills.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def still(path, seconds, reading=None):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(scene(48, 32)).save(path, exif=placed(dated_exif(START + timedelta(seconds=seconds)), reading))


@pytest.mark.parametrize("kind", LOGS)
def test_every_way_of_writing_a_log_gives_the_same_place(kind, tmp_path):
    telemetry = telemetry_of(tmp_path / "log.csv", LOGS[kind])
    assert numbers(at(telemetry, 1)) == pytest.approx([47.6, -122.5, 5, 1.5, 5])
    assert at(telemetry, -0.1) == at(telemetry, 2.1) == Reading()


def test_gaps_the_date_line_a_choice_and_an_offset(tmp_path):
    log = "Timestamp,lat,lon,DVLlat,DVLlon\n" + "".join(
        f"2024-10-08 13:30:{second:02},1,{lon},2,3\n" for second, lon in ((0, 179.5), (4, -179.5), (10, -179))
    )
    telemetry = telemetry_of(tmp_path / "log.csv", log)
    assert [at(telemetry, second).position for second in (3, 4, 7)] == [(1, -179.75), (1, -179.5), None]
    assert "from lat+lon; --telemetry-source position=NAME chooses from DVLlat+DVLlon" in telemetry.describe()[0]
    assert at(telemetry_of(tmp_path / "log.csv", choices={"position": "dvl"}, offset=-100), 101).position == (2, 3)
    with pytest.raises(CluieError, match="no depth from sonar"):
        telemetry_of(tmp_path / "log.csv", choices={"depth": "sonar"})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Timestamp,depth\n30:00.0,1\n30:01.0,2", "a spreadsheet may have cut them"),
        ("Timestamp,depth\n10/8/2024 13:30,1\n10/8/2024 13:30,2", "have no seconds"),
        ("depth\n1", "no column of times"),
        ("Timestamp,volts\n2024-10-08 13:30:01,1", "no column called latitude"),
        ("Timestamp,lat,lon\n2024-10-08 13:30:01,0,0", "holds no position"),
        ("T\0i\0m\0e\0", "not UTF-8"),
        ("", "no column of times"),
    ],
)
def test_a_log_that_cannot_be_used_says_why(text, complaint, tmp_path):
    with pytest.raises(CluieError, match=complaint):
        telemetry_of(tmp_path / "log.csv", text)


def test_a_number_that_cannot_be_read_is_named(tmp_path, caplog):
    rows = "Timestamp,depth\n2024-10-08 13:30:00,4\n2024-10-08 13:30:01,about 5\n2024-10-08 13:30:02,--.--"
    assert at(telemetry_of(tmp_path / "log.csv", rows), 0).depth == 4
    assert "log.csv has 1 values that are no plain numbers, such as 'about 5'" in caplog.text


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_stills_get_gps_tags_and_a_table_and_keep_their_own_position(suffix, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    for name, seconds, own in (("=a", 1, None), ("b", 1, Reading((-10.5, 20.25))), ("c", 9, None)):
        still(source / f"{name}.{suffix}", seconds, own)
    (log := tmp_path / "log.csv").write_text(LOGS["the transect's"] + "2024-10-08,13:3\0\0\0")
    printed = cluie("enhance", source, "-o", out, "--telemetry", log, *LEVELS)
    assert "2 of 3 stills are placed" in printed
    assert "1 stills are unplaced" in printed
    assert "1 of its rows" in printed
    assert [",".join(row.values()) for row in table(out)] == [
        f"'=a.{suffix},2024-10-08T13:30:01.000-07:00,47.60000000,-122.50000000,5.000,1.500,5.00",
        f"b.{suffix},2024-10-08T13:30:01.000-07:00,-10.50000000,20.25000000,5.000,1.500,5.00",
        f"c.{suffix},2024-10-08T13:30:09.000-07:00,,,,,",
    ]
    names = "GPSLatitude", "GPSLongitude", "GPSAltitude", "GPSImgDirection", "DateTimeOriginal"
    read = json.loads(tools.run(tools.program("exiftool"), "-j", "-n", "-q", *list_images(out)))
    taken = "2024:10:08 13:30:0"
    assert [[tags.get(name) for name in names] for tags in read] == [
        [47.6, -122.5, -5, 5, taken + "1"],
        [-10.5, 20.25, -5, 5, taken + "1"],
        [None, None, None, None, taken + "9"],
    ]
    before = (out / "stills.csv").read_bytes()
    assert "3 skipped" in cluie("enhance", source, "-o", out, "--telemetry", log, *LEVELS)
    assert (out / "stills.csv").read_bytes() == before
    assert "other settings" in cluie(
        "enhance", source, "-o", out, "--telemetry", log, "--telemetry-offset", -0.5, *LEVELS, status=1
    )


def test_clocks_that_do_not_overlap_are_refused_with_the_offset(tmp_path):
    still(tmp_path / "in/a.jpg", -7200)
    (log := tmp_path / "log.csv").write_text(LOGS["the transect's"])
    command = "enhance", tmp_path / "in", "-o", tmp_path / "out", "--telemetry", log, *LEVELS
    printed = cluie(*command, status=1)
    assert "7,200 s (2.0 hours) after the images" in printed
    assert "or 7200 if" in printed
    assert not (tmp_path / "out").exists()
    assert "1 of 1 stills are placed" in cluie(*command, "--telemetry-offset", 7200)


def tlog(seconds):
    """The vehicle goes north at 0.5 m a second."""
    dialect = pytest.importorskip("pymavlink.dialects.v20.ardupilotmega")
    link, data = dialect.MAVLink(None, 1, 1), b""
    for step in range(10 * seconds + 1):
        latitude = round(475_000_000 + step * 0.05 / 111_320 * 1e7)
        for message in (
            link.heartbeat_encode(12, 3, 0, 0, 0),
            link.global_position_int_encode(0, latitude, -1222500000, 0, -4000, 0, 0, 0, 9000),
            link.rangefinder_encode(1.25, 0),
        ):
            data += struct.pack(">Q", round((START.timestamp() + step / 10) * 1e6)) + message.pack(link, step % 2 == 0)
    return data


@pytest.mark.parametrize(("every", "chosen"), [("1s", [7, 40, 85]), ("0.48m", [7, 40, 85]), ("2s", [40, 85])])
def test_a_video_and_its_damaged_tlog_give_the_sharpest_placed_stills(every, chosen, tmp_path):
    data = tlog(3)
    (log := tmp_path / "dive.tlog").write_bytes(data[:500] + bytes(range(200)) + data[700:-5])
    sharp, blur = noisy(scene(96, 64), 20), {7: 0.8, 40: 0.3, 85: 0.6}
    frames = [cv2.GaussianBlur(sharp, (0, 0), blur.get(number, 1.5)) for number in range(87)]
    video = draw(
        tmp_path / "dive.mkv", "-c:v", "ffv1", "-metadata", "creation_time=2024-10-08T20:30:00Z", images=frames
    )
    printed = cluie(
        "enhance", video, "-o", tmp_path / "out", "--pictures", "jpg", "--every", every, "--telemetry", log, *LEVELS
    )
    rows = table(tmp_path / "out")
    assert [row["file"] for row in rows] == [f"dive_00-00-{number / 30:06.3f}.jpg" for number in chosen]
    assert [(float(row["latitude"]) - 47.5) * 111_320 for row in rows] == pytest.approx(np.divide(chosen, 60), abs=0.02)
    assert {(row["depth_m"], row["altitude_m"], row["heading_deg"]) for row in rows} == {("4.000", "1.250", "90.00")}
    assert "dive.tlog is damaged" in printed
    assert "the altitude is from 1/1/RANGEFINDER" in printed


def test_a_bags_own_topics_place_its_stills(tmp_path):
    pytest.importorskip("rosbags")
    from support import bags

    types, nine = bags.typestore().types, np.zeros(9)
    still_vector = types["geometry_msgs/msg/Vector3"](0, 0, 0)
    thirty = types["geometry_msgs/msg/Quaternion"](0, 0, math.sin(math.pi / 12), math.cos(math.pi / 12))
    imu = {"orientation": thirty, "angular_velocity": still_vector, "linear_acceleration": still_vector}
    imu |= {f"{name}_covariance": nine for name in imu}
    ticks = bags.dive(bags.frames(3))
    for number, tick in enumerate(ticks):
        fix = {
            "status": types["sensor_msgs/msg/NavSatStatus"](-1 if number == 2 else 0, 1),
            "latitude": 60.0,
            "longitude": 5.0,
        }
        fix |= {"altitude": 0.0, "position_covariance": nine, "position_covariance_type": 0}
        tick += [("/fix", "sensor_msgs/msg/NavSatFix", fix), ("/imu", "sensor_msgs/msg/Imu", imu)]
        for topic, pascals in (("/hull", 100_000), ("/water", 101_325 + 10_052 * (number + 1))):
            tick.append((topic, "sensor_msgs/msg/FluidPressure", {"fluid_pressure": pascals, "variance": 0.0}))
    printed = cluie(
        "enhance", bags.write(tmp_path / "dive", ticks), "-o", tmp_path / "out", "--pictures", "jpg", *LEVELS
    )
    assert [[row[name] for name in ("latitude", "depth_m", "heading_deg")] for row in table(tmp_path / "out")] == [
        ["60.00000000", "1.000", "60.00"],
        ["60.00000000", "2.000", "60.00"],
        ["", "3.000", "60.00"],
    ]
    assert "the depth is from /water; --telemetry-source depth=NAME chooses from /hull" in printed


def test_a_blueos_recording(tmp_path):
    writer = pytest.importorskip("mcap.writer")
    messages = {
        "GLOBAL_POSITION_INT": {"lat": 475000000, "lon": -1222500000, "relative_alt": -4000, "hdg": 9000},
        "DISTANCE_SENSOR": {"current_distance": 125, "orientation": {"type": "MAV_SENSOR_ROTATION_PITCH_270"}},
    }
    with (tmp_path / "recorder.mcap").open("wb") as file:
        (recorder := writer.Writer(file)).start()
        for name, fields in messages.items():
            schema = recorder.register_schema(f"mavlink.1.1.{name}", "jsonschema", b"{}")
            channel = recorder.register_channel(f"mavlink/1/1/{name}", "json", schema)
            data = json.dumps({"header": {"system_id": 1}, "message": {"type": name, **fields}}).encode()
            for second in range(2):
                recorder.add_message(channel, int(START.timestamp() + second) * 10**9, data, 0)
        recorder.finish()
    pytest.importorskip("rosbags")
    assert numbers(at(telemetry_of(tmp_path / "recorder.mcap"), 0.5)) == [47.5, -122.25, 4, 1.25, 90]


def test_real_logs(tmp_path):
    pytest.importorskip("pymavlink")
    folder = tools.data("survey/telemetry")
    sub = telemetry_of(folder / "ardusub.tlog").at(datetime.fromtimestamp(1683220740, timezone.utc))
    assert sub.position == pytest.approx((48.38614, -124.63057), abs=1e-4)
    assert telemetry_of(folder / "qgroundcontrol.csv").at(datetime(2022, 8, 15, 10, 11, 1, 182000)).depth == 7.3
    cluie("enhance", folder / "stills", "-o", tmp_path, "--telemetry", folder / "transect.csv", *LEVELS)
    assert [row["depth_m"] for row in table(tmp_path)] == ["4.412", "4.390"]
