"""Frames through the real node, over DDS on loopback."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which has no wheels for this Python or system")

from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import SetBool

from cluie_ros import Enhancer
from cluie_ros.base.arrays import LUMA
from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import apply, fit, shrink
from cluie_ros.io.messages import VideoPacket, header_of
from cluie_ros.loopback.probe import to_ros

from support import messages
from support.commands import cluie
from support.images import gap, psnr, scene
from support.messages import BARS, COLOURS, bar_colours
from support.rig import INTERVAL, SCENE, rgb_of


@pytest.mark.parametrize(
    ("qos", "encoding"), [(5, "bgr8"), (qos_profile_sensor_data, "rgb8")], ids=["reliable", "best effort"]
)
def test_the_shipped_weights_enhance_a_camera_with_no_torch(start, qos, encoding):
    rig = start(weights="", backend="auto", size=64)
    camera = rig.camera(qos=qos).connect()
    assert gap(camera.settle(encoding=encoding)[-1], Enhancer("cpu", size=64).enhance(SCENE)) <= 1
    assert (camera.heard[-1].encoding, camera.heard[-1].header.frame_id) == (encoding, "camera")
    if rig.figures("network")["back end"] == "cpu":
        assert "Not tensorrt" in rig.status("network").message
        assert not any("libtorch" in Path(f"/proc/{each.pid}/maps").read_text() for each in rig.child.family())
    camera.show_until(lambda _: rig.status().message == "enhancing", "diagnostics with no complaint")
    assert {"input rate (Hz)", "frames dropped", "frame age (s)", "correction age (s)"} <= rig.figures().keys()


def test_every_encoding_and_1080p_pass_exactly_at_strength_0(start):
    camera = start(strength=0).camera().connect()
    for encoding in messages.ENCODINGS:
        expected = COLOURS[:, [1, 1, 1]] if "mono" in encoding else COLOURS
        assert gap(bar_colours(rgb_of(camera.exchange(messages.image(BARS, encoding, 4)))), expected) <= 2, encoding
    assert gap(camera.show(scene(1920, 1080)), scene(1920, 1080)) == 0


@pytest.mark.parametrize("codec", ["jpeg", "h264"])
def test_a_compressed_camera_is_found_below_the_topic(start, codec):
    camera = start(strength=0).camera("image_raw/compressed", kind=CompressedImage)
    message = messages.compressed(BARS[..., ::-1])
    if codec == "h264":
        message = VideoPacket(message.header, codec, messages.packets([BARS])[0][1])
    assert gap(bar_colours(rgb_of(camera.connect(message).heard[0])), COLOURS) <= 4


def test_malformed_frames_warn_once_each_and_the_next_works(start):
    rig = start()
    camera = rig.camera().connect()
    faults = {"step is 9": {"step": 9}, "data is short": {"data": b"ab"}, "is 0x120": {"width": 0}}
    faults |= {"unknown encoding 'x'": {"encoding": "x"}, "past the limit": {"width": 99999}}
    for cause, fields in faults.items():
        bad = messages.image(SCENE)
        vars(bad).update(fields)
        camera.send(bad)
        rig.await_status(cause)
        camera.send(bad)
        assert camera.show().shape == SCENE.shape
    assert [rig.child.output().count(cause) for cause in faults] == [1] * len(faults)


def test_the_camera_may_start_late_restart_and_change(start):
    rig = start()
    camera = rig.camera()
    rig.probe.node.destroy_publisher(camera.publisher)
    rig.await_status(f"nothing publishes it on domain {os.environ['ROS_DOMAIN_ID']} with rmw_")
    for qos in (5, qos_profile_sensor_data):
        camera.publisher = rig.probe.publisher(Image, "image_raw", qos)
        expected = camera.connect().settle()[-1]
        camera.seconds = 1.0
        assert gap(camera.settle(scene(96, 64), "yuyv")[-1].mean(axis=(0, 1)), expected.mean(axis=(0, 1))) < 25
        rig.probe.node.destroy_publisher(camera.publisher)


def test_live_controls(start):
    rig = start()
    camera = rig.camera().connect()
    whole = camera.settle()[-1]
    assert rig.set("strength", 0).successful
    assert gap(camera.show(), SCENE) == 0
    refused = [rig.set(*change) for change in (("strength", 1.5), ("mode", "magic"), ("size", 64), ("hold", "yes"))]
    assert not any(result.successful for result in refused)
    assert all(result.reason for result in refused)
    assert rig.set("strength", 1).successful

    assert rig.call(SetBool, "enable", data=False).success
    fading = camera.until_raw()
    assert len({each.tobytes() for each in fading}) > 3
    assert rig.call(SetBool, "enable", data=True).success
    assert gap(camera.settle()[-1], whole) <= 1

    assert rig.set("hold", True).successful
    other = 255 - SCENE
    held = [camera.show(other) for _ in range(12)]
    assert gap(held[0], held[-1]) == 0
    assert rig.call(SetBool, "hold", data=False).success
    camera.show_until(lambda answer: gap(answer, held[0]) > 8, "a new correction", other)

    assert rig.set("mode", "levels").successful
    camera.show_until(lambda answer: gap(answer, Enhancer(mode="levels").enhance(SCENE)) <= 1, "levels")
    assert len(rig.child.family()) == 1


def test_a_mono_camera_stays_grey(start):
    grey = SCENE[..., [1, 1, 1]]
    assert np.ptp(start().camera().connect().settle(grey, "mono8")[-1], axis=2).max() == 0


def test_levels_need_no_weights_and_no_worker(start):
    rig = start(mode="levels", weights="/nowhere")
    assert gap(rig.camera().connect().settle()[-1], Enhancer(mode="levels").enhance(SCENE)) <= 1
    assert len(rig.child.family()) == 1


def test_every_output_has_its_camera_info_and_a_jpeg_a_rescaled_one(start):
    rig = start("-r", "image_raw:=rov/cam/image", "-r", "enhanced/image:=out/picture", jpeg_max_width=80)
    infos, jpeg_infos = (rig.listen(CameraInfo, topic) for topic in ("out/camera_info", "out/picture/camera_info"))
    jpegs, splits = rig.listen(CompressedImage, "out/picture/compressed"), rig.listen(Image, "out/split")
    source = rig.probe.publisher(CameraInfo, "rov/cam/camera_info", 10)
    camera = rig.camera("rov/cam/image", "out/picture").connect()
    matrix = [200.0, 0.0, 79.5, 0.0, 200.0, 59.5, 0.0, 0.0, 1.0]

    def send_info(seconds):
        head = to_ros(messages.image(SCENE, seconds=seconds)).header
        source.publish(CameraInfo(header=head, width=160, height=120, k=matrix, d=[seconds]))

    camera.show_until(lambda _: send_info(camera.seconds) or (infos and jpeg_infos and jpegs and splits), "all outputs")
    enhanced, sent = camera.settle()[-1], {}
    for _ in range(8):
        send_info(seconds := camera.seconds + INTERVAL)
        sent[header_of(camera.exchange(messages.image(SCENE)))] = seconds
    for heard in (infos, jpeg_infos, jpegs, splits):
        rig.wait(lambda heard=heard: sent.keys() <= set(map(header_of, heard)), "an exact match for each stamp")
    assert (infos[-1].width, list(infos[-1].k), list(infos[-1].d)) == (160, matrix, [seconds])
    assert (jpeg_infos[-1].width, list(jpeg_infos[-1].k)) == (80, [100, 0, 39.5, 0, 100, 29.5, 0, 0, 1])
    assert jpegs[-1].format == "bgr8; jpeg compressed bgr8"
    assert psnr(rgb_of(jpegs[-1]), enhanced.reshape(60, 2, 80, 2, 3).mean(axis=(1, 3))) > 26
    assert gap(rgb_of(splits[-1])[:, :80], SCENE[:, :80]) == gap(rgb_of(splits[-1])[:, 81:], enhanced[:, 81:]) <= 1

    assert rig.set("jpeg_max_rate", 0.01).successful
    before = len(jpegs)
    for _ in range(10):
        camera.show()
    assert len(jpegs) - before <= 2


def test_nothing_is_computed_while_no_one_listens(start):
    rig = start()
    publisher = rig.probe.publisher(Image, "image_raw")
    rig.wait(rig.probe.network_is_ready, "the worker")
    frame = to_ros(messages.image(SCENE))
    rig.wait(lambda: publisher.publish(frame) or int(rig.figures()["frames received"]) > 20, "frames to arrive")
    assert [rig.figures()[name] for name in ("frames published", "corrections")] == ["0", "0"]
    assert rig.set("lazy", True).successful
    rig.wait(lambda: not publisher.get_subscription_count(), "the node to let go of the camera")


def test_cameras_share_one_network_and_a_stereo_pair_one_map(start, small_weights):
    rig = start(cameras=["left", "right", "down"], stereo=True, correction_rate=1000)
    left, right, down = (rig.camera(f"{n}/image_raw", f"{n}/enhanced/image") for n in ("left", "right", "down"))
    down.connect()
    shifted, enhancer = np.roll(SCENE, 40, axis=1), Enhancer("cpu", small_weights, 32)
    small = shrink(Frame(SCENE), 32)
    expected = apply(Frame(SCENE), fit(small, enhancer.backend.run(small), local=False))

    def all_settled():
        left.send(messages.image(SCENE))
        right.send(messages.image(shifted))
        time.sleep(INTERVAL)
        if not (left.heard and right.heard and header_of(left.heard[-1]) == header_of(right.heard[-1])):
            return False
        answer, twin = rgb_of(left.heard[-1]), rgb_of(right.heard[-1])
        assert gap(twin, np.roll(answer, 40, axis=1)) == 0
        return gap(answer, expected) <= 1 and gap(down.show(255 - SCENE), enhancer.enhance(255 - SCENE)) <= 1

    rig.wait(all_settled, "all three cameras")
    alone = header_of(left.send(messages.image(SCENE)))
    right.seconds = left.seconds
    both = [header_of(each.send(messages.image(SCENE))) for each in (left, right)]
    rig.wait(lambda: all_settled() and header_of(left.heard[-1]) >= both[0], "the frames after a lone one")
    assert alone not in map(header_of, left.heard)
    assert len(rig.child.family()) == 2


def test_qos_mismatches_and_lost_frames_are_diagnosed(start):
    from rclpy.qos import DurabilityPolicy, QoSProfile

    rig = start(reliability="reliable")
    camera = rig.camera(qos=qos_profile_sensor_data)
    rig.await_status("is best effort, and `reliability` is reliable; set it to auto")
    rig.probe.node.destroy_publisher(camera.publisher)
    camera.publisher = rig.probe.publisher(Image, "image_raw")
    camera.connect()

    def diagnosed(_):
        camera.seconds += INTERVAL * (len(camera.heard) % 2)  # every third stamp is left out
        return "lost in transport; start the camera driver with" in rig.status().message

    camera.show_until(diagnosed, "the loss to be noticed")
    assert "can't hear" not in rig.child.output()
    rig.listen(Image, "enhanced/image", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    rig.await_status("can't hear")


def test_the_doctor_hears_the_camera_or_lists_those_there_are(start):
    rig = start(mode="levels")
    publisher, frame = rig.probe.publisher(Image, "image_raw"), to_ros(messages.image(SCENE))
    rig.probe.node.create_timer(INTERVAL, lambda: publisher.publish(frame))
    rig.wait(publisher.get_subscription_count, "the node")
    assert "image_raw: 160x120 at" in cluie(
        "doctor", "--only", "camera", "--topic", publisher.topic_name, "--seconds", 2
    )
    assert publisher.topic_name in cluie("doctor", "--only", "camera", "--topic", "/wrong", status=1)


def test_a_mask_and_contrast_work_as_they_do_in_the_enhancer(start, small_weights):
    rig = start(mask="0,0,1,0.2")
    camera = rig.camera().connect()
    assert rig.set("contrast", 1).successful
    expected = Enhancer("cpu", small_weights, 32, contrast=1, mask="0,0,1,0.2").enhance(SCENE)
    assert gap(camera.show_until(lambda answer: gap(answer, expected) <= 1, "the same image")[-1][:24], SCENE[:24]) == 0


def test_the_output_takes_the_encoding_that_is_asked_for(start):
    rig = start(mode="levels", encoding="mono8")
    camera = rig.camera().connect()
    camera.settle()
    grey = camera.exchange(messages.image(SCENE))
    assert (grey.encoding, grey.step) == ("mono8", SCENE.shape[1])
    rig.set("encoding", "bgr8")
    colour = camera.exchange(messages.image(SCENE))
    assert colour.encoding == "bgr8"
    assert np.abs(rgb_of(grey)[..., 0] - rgb_of(colour) @ LUMA).mean() < 1.5 < gap(rgb_of(colour), SCENE)
