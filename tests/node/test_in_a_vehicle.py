"""The real node among other nodes, parameters and networks that are not its own."""

import contextlib
import os
import socket
import subprocess
import sys
import sysconfig
import urllib.request
from pathlib import Path

import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2, which has no wheels for this Python or system")

from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from cluie_ros.base.frame import Frame
from cluie_ros.node.camera_info import rescaled
from cluie_ros.pilot.addresses import Address
from cluie_ros.pilot.destinations import UdpViewer
from cluie_ros.pilot.encoder import H264Encoder

from support import messages, tools
from support.images import gap, psnr
from support.rig import SCENE, rgb_of
from support.streams import result_of

# Fast DDS's defaults would listen on every interface.
LOOPBACK_UDP = """<profiles xmlns="http://www.eprosima.com"><transport_descriptors><transport_descriptor>
<transport_id>lo</transport_id><type>UDPv4</type><interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
</transport_descriptor></transport_descriptors><participant profile_name="lo" is_default_profile="true"><rtps>
<userTransports><transport_id>lo</transport_id></userTransports><useBuiltinTransports>false</useBuiltinTransports>
</rtps></participant></profiles>"""


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def test_frames_come_through_a_real_discovery_server(start, monkeypatch, tmp_path, request):
    site = Path(sysconfig.get_path("purelib"))
    found = [
        *Path(sys.prefix).glob("bin/fast-discovery-server*"),
        *Path("/opt/ros").glob("*/bin/fast-discovery-server"),
    ]
    if not (program := next((each for each in found if os.access(each, os.X_OK)), None)):
        pytest.skip("needs fast-discovery-server")
    if "CLUIE_TEST_ALONE" not in os.environ:  # Fast DDS keeps the first profile that a process gives it
        alone = sys.executable, "-m", "pytest", "-q", request.node.nodeid
        assert "1 passed" in tools.run(*alone, cwd=tools.ROOT, env={"CLUIE_TEST_ALONE": 1})
        return
    (tmp_path / "lo.xml").write_text(LOOPBACK_UDP)
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "lo.xml"))
    monkeypatch.delenv("ROS_AUTOMATIC_DISCOVERY_RANGE")
    folders = [Path(sys.prefix) / "lib", *site.glob("ros_*.libs"), os.environ.get("LD_LIBRARY_PATH", "")]
    serve = ["42"] if (program.parents[1] / "share/fastdds").is_dir() else ["-i", "0"]  # version 3 numbers its commands
    command = [program, *serve, "-l", "127.0.0.1", "-p", str(port := free_port())]
    with subprocess.Popen(command, env=os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, folders))}) as server:
        try:
            monkeypatch.setenv("ROS_DISCOVERY_SERVER", f"127.0.0.1:{port}")
            rig = start(mode="levels")
            camera = rig.camera("image_raw/compressed", kind=CompressedImage)
            camera.connect(messages.compressed(SCENE))
            rig.wait(
                lambda: "image_raw/compressed (sensor_msgs/msg/CompressedImage, reliable)" in rig.child.output(),
                "its QoS",
            )
            compressed = camera.publisher.topic_name
            rig.probe.node.destroy_publisher(camera.publisher)
            # It ends only once the probe's executor lets go. After the new one's start, the server might drop that.
            rig.wait(lambda: not rig.probe.node.count_publishers(compressed), "the first publisher to end")
            camera.publisher = rig.probe.publisher(Image, "image_raw", 5)
            rig.wait(lambda: "image_raw (sensor_msgs/msg/Image, reliable)" in rig.child.output(), "the raw topic")
            assert gap(camera.connect().settle()[-1], SCENE) > 8
        finally:
            server.kill()


def test_names_that_a_fleet_shares_are_passed_over(start, tmp_path):
    (file := tmp_path / "fleet.yaml").write_text(
        "/**:\n  ros__parameters:\n    vehicle_id: 2\n    smothing: 1.0\n    strength: 0.0\n"
        "sonar:\n  ros__parameters:\n    gain: null\n"
    )
    rig = start("--params-file", str(file), "-p", "depth_limit:=40", "-p", "contrst:=1", "-r", "__node:=enhancer")
    assert gap(rig.camera().connect().show(), SCENE) == 0
    assert [words in rig.child.output() for words in ("'smoothing'?", "'contrast'?", "vehicle_id")] == [
        True,
        True,
        False,
    ]
    file.write_text("/**/enhancer:\n  ros__parameters:\n    vehicle_id: 2\n")
    command = sys.executable, "-m", "cluie_ros.node", "--ros-args", "--params-file", file
    assert "no parameter 'vehicle_id'" in tools.run(*command, status=1, timeout=60)


def test_lists_are_taken_as_launch_ros_writes_them(start, tmp_path):
    given = {"cameras": ("front", "down"), "front.mask": (0.0, 0.0, 1.0, 0.1), "thrusters": (1, 2), "strength": 0.0}
    (file := tmp_path / "launch_params").write_text(yaml.dump({"/**": {"ros__parameters": given}}))
    assert "!!python/tuple" in file.read_text()
    rig = start("--params-file", str(file))
    assert gap(rig.camera("down/image_raw", "down/enhanced/image").connect().show(), SCENE) == 0


@pytest.mark.parametrize("home", [None, "/proc/nowhere"])
def test_it_starts_with_no_home_to_write_in(home, start, monkeypatch):
    from support import rig as rigs

    def child(*arguments, make=rigs.Child):
        with monkeypatch.context() as only_there:
            only_there.delenv("ROS_HOME")
            only_there.delenv("CLUIE_CACHE")
            only_there.setenv("HOME", home) if home else only_there.delenv("HOME")
            return make(*arguments)

    monkeypatch.setattr(rigs, "Child", child)
    start(backend="auto").await_status("back end", "network")


def test_topside_leaves_the_raw_topic_alone_and_grey_jpegs_and_rivals_are_diagnosed(start):
    rig = start(mode="levels", transport="prefer_compressed")
    camera, raw = rig.camera("image_raw/compressed", kind=CompressedImage), rig.probe.publisher(Image, "image_raw")
    camera.connect(messages.compressed(SCENE[..., 1], "bayer_rggb8; jpeg compressed mono8"))
    rig.await_status("its JPEGs are grey")
    rig.wait(lambda: not raw.get_subscription_count(), "the raw topic to be left")
    rig.probe.publisher(CompressedImage, "image_raw/compressed")
    rig.await_status("2 publishers share")


def test_a_twin_that_is_not_read_is_named(start):
    rig = start(mode="levels")
    rig.probe.publisher(CompressedImage, "image_raw/zstd")
    rig.await_status("image_raw/zstd is published, which is not read")


def test_rtp_becomes_topics_and_the_page_sets_the_parameters(start):
    port, page = free_port(), free_port(socket.SOCK_STREAM)
    rig = start(source=f"udp://127.0.0.1:{port}", view_port=page)
    raws, enhanced = rig.listen(Image, "image_raw"), rig.listen(Image, "enhanced/image")
    rig.await_status("waiting for")
    with contextlib.closing(UdpViewer(Address("127.0.0.1", port))) as link:
        vehicle = H264Encoder([link.put], 8_000_000)

        def changed():
            vehicle.send(result_of(Frame(SCENE)))
            return raws and enhanced and gap(rgb_of(enhanced[-1]), SCENE) > 30 and psnr(rgb_of(raws[-1]), SCENE) > 33

        rig.wait(changed, "raw and enhanced frames")
    request = urllib.request.Request(
        f"http://127.0.0.1:{page}/controls", b'{"strength": 0.5}', {"Content-Type": "application/json"}
    )
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20).close()
    assert rig.call(GetParameters, "get_parameters", names=["strength"]).values[0].double_value == 0.5


def test_a_ros_camera_reaches_the_pilots_screen(start):
    with socket.socket(type=socket.SOCK_DGRAM) as viewer:
        viewer.bind(("127.0.0.1", 0))
        viewer.settimeout(20)
        start(mode="levels", send_to=f"udp://127.0.0.1:{viewer.getsockname()[1]}").camera().connect()
        assert viewer.recv(2000)[:2] == bytes([0x80, 96])


def test_a_password_stays_out_of_the_parameters_and_the_diagnostics(start):
    rig = start(mode="levels", source=f"rtsp://pilot:hunter2@127.0.0.1:{free_port(socket.SOCK_STREAM)}/video")
    rig.await_status("Connection refused")
    said = rig.call(GetParameters, "get_parameters", names=["source"]), rig.probe.diagnostics, rig.child.output()
    assert "hunter2" not in str(said)


@pytest.mark.parametrize("binning", [0, 2])
def test_a_scaled_camera_info_puts_a_ray_where_the_scaled_image_has_it(binning):
    def column(info):
        """As image_geometry finds it."""
        return (info.k[0] * 0.1 + info.k[2] - info.roi.x_offset) / max(info.binning_x, 1)

    info = CameraInfo(width=1920, height=1080, k=[900.0, 0, 950.0, 0, 900.0, 530.0, 0, 0, 1.0], binning_x=binning)
    info.roi.x_offset, info.roi.width = 101, 1200
    assert column(rescaled(info, 0.4, 0.4)) == pytest.approx((column(info) + 0.5) * 0.4 - 0.5)
