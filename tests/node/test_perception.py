"""What a detector or SLAM relies on: the status, `fallback`, saved maps, each camera's own controls, the lifecycle."""

import importlib.util
import time
from pathlib import Path

import psutil
import pytest

from cluie_ros.loopback.probe import to_ros

pytest.importorskip("rclpy", reason="needs ROS 2, which has no wheels for this Python or system")

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Range
from std_srvs.srv import Trigger

from cluie_ros import Enhancer
from cluie_ros.base.provenance import read_record
from cluie_ros.io.image_files.images import read_image, write_image
from cluie_ros.io.messages import header_of

from support import messages
from support.commands import cluie
from support.images import gap, noisy
from support.rig import SCENE, rgb_of
from support.videos import draw


@pytest.mark.parametrize("fallback", ["show", "drop"])
def test_every_frame_has_its_status_from_a_cold_start_and_through_a_dying_worker(fallback, start, fault):
    fault("load")
    rig = start(fallback=fallback, max_correction_age=0.3, smoothing=0.0)
    statuses, split, camera = (
        rig.listen(DiagnosticArray, "enhanced/status", 999),
        rig.listen(Image, "enhanced/split"),
        rig.camera(),
    )

    def fly(condition, what):
        rig.wait(lambda: (camera.send(messages.image(SCENE)) and time.sleep(0.03)) or condition(), what)

    def latest():
        return statuses[-1].status[0].message if statuses else ""

    fly(lambda: len(split) > 5, "the pilot's frames")
    for planted in ("", "die", ""):
        fault(planted)
        if planted:
            fly(lambda: "auto-levels stand in" in rig.status().message, "the stretch")
            fly(lambda: fallback == "drop" or latest() == "stretch", "the end of the fade")
        else:
            count = len(statuses)
            fly(lambda count=count: len(statuses) > count + 3 and latest() == "network", "the network")
    images = list(camera.heard)
    rig.wait(lambda: header_of(statuses[-1]) >= header_of(images[-1]), "the last image's status")
    kinds = {header_of(each): each.status[0].message for each in statuses}
    corrected = next(image for image in reversed(images) if kinds[header_of(image)] == "network")
    looks = {"raw": SCENE, "stretch": Enhancer(mode="levels").enhance(SCENE), "network": rgb_of(corrected)}
    for image in images:
        kind = kinds[header_of(image)]
        assert kind == "fading" or gap(rgb_of(image), looks[kind]) <= 1, kind
    assert set(kinds.values()) == ({"network"} if fallback == "drop" else {"raw", "fading", "network", "stretch"})
    assert (len(split) > len(camera.heard) + 5) == (fallback == "drop")


def test_one_saved_map_gives_the_same_pixels_in_the_node_a_bag_a_video_and_a_folder(start, tmp_path):
    first, raw = start(save_to=str(tmp_path / "dive")), noisy(SCENE, 20)
    assert not first.call(Trigger, "save_map").success
    first.camera().connect().settle()
    saved = first.call(Trigger, "save_map").message
    rig = start(map=saved, weights="none.safetensors")
    camera = rig.camera().connect()
    wanted = camera.show(raw, "bgr8")
    assert gap(rgb_of(camera.heard[0]), SCENE) > 8
    assert len(rig.child.family()) == 1
    write_image(tmp_path / "folder/a.png", raw)
    inputs = {tmp_path / "folder": [], draw(tmp_path / "a.mov", "-c:v", "png", images=[raw]): ["--pictures", "png"]}
    if importlib.util.find_spec("rosbags"):
        from support import bags

        inputs[bags.write(tmp_path / "bag", bags.dive([raw]))] = ["--pictures", "png"]
    for source, options in inputs.items():
        cluie("enhance", source, "-o", out := tmp_path / f"from {source.stem}", "--map", saved, *options)
        assert gap(read_image(*out.iterdir()), wanted) == 0


def test_each_camera_has_its_own_controls(start, tmp_path):
    (survey := Enhancer(mode="levels")).hold([SCENE])
    survey.save_map(tmp_path / "survey.yaml")
    own = f"{{cameras: [front, rov/down], front: {{mask: '0,0,1,0.5'}}, rov.down.map: {tmp_path}/survey.yaml}}"
    (tmp_path / "my.yaml").write_text(f"/**:\n  ros__parameters: {own}")
    rig = start("--params-file", str(tmp_path / "my.yaml"))
    front, down = (
        rig.camera(f"{name}/image_raw", f"{name}/enhanced/image").connect() for name in ("front", "rov/down")
    )
    assert (gap(front.settle()[-1][:60], SCENE[:60]), gap(down.show(), survey.enhance(SCENE))) == (0, 0)
    assert [rig.set(name, value).successful for name, value in (("front.strength", 0), ("front.strength", 2))] == [
        True,
        False,
    ]
    assert (gap(front.show(), SCENE), gap(down.show(), survey.enhance(SCENE))) == (0, 0)
    assert rig.set("front.strength", "").successful
    assert gap(front.show(), SCENE) > 8


def test_a_map_and_a_mask_can_be_set_while_it_runs_for_each_camera(start, tmp_path):
    (survey := Enhancer(mode="levels")).hold([SCENE])
    survey.save_map(file := tmp_path / "survey.yaml")
    rig = start(cameras=["front", "down"])
    front, down = (rig.camera(f"{name}/image_raw", f"{name}/enhanced/image").connect() for name in ("front", "down"))
    own = front.settle()[-1]
    down.settle()
    assert [rig.set("front.map", str(each)).successful for each in (tmp_path / "none.yaml", file)] == [False, True]
    assert rig.set("down.mask", "0,0,1,0.5").successful
    assert (gap(front.show(), survey.enhance(SCENE)), gap(down.show()[:60], SCENE[:60])) == (0, 0)
    assert rig.set("map", str(file)).successful
    assert len(rig.child.family()) == 1
    assert [rig.set(name, "").successful for name in ("map", "front.map")] == [True, True]
    front.show_until(lambda answer: gap(answer, own) <= 1, "the network's correction again")


def test_a_map_is_saved_with_no_recording_and_a_stalled_disk_stops_no_frame(start, fault, tmp_path):
    rig = start(mode="levels")
    camera = rig.camera().connect()
    camera.settle()
    saved = Path(rig.call(Trigger, "save_map").message)
    assert (read_record(saved)["correction"], list(saved.parent.glob("*.mkv"))) == ("auto-levels", [])
    fault("stall")
    client = rig.probe.node.create_client(Trigger, "enhancer/save_map")
    rig.wait(client.service_is_ready, "the service")
    asked, shown = client.call_async(Trigger.Request()), 0
    while not asked.done():
        shown += camera.show().any()
    assert shown > 10
    assert not (asked.result().success)
    assert "stalled" in asked.result().message


def change(rig, *labels):
    replies = [rig.call(ChangeState, "change_state", transition=Transition(label=label)) for label in labels]
    return [each.success for each in replies], rig.call(GetState, "get_state").current_state.label


def test_all_the_transitions_ten_times_with_flat_memory(start):
    rig, sizes = start(lifecycle=True), []
    camera = rig.camera()
    assert change(rig, "activate") == ([False], "unconfigured")
    for _ in range(10):
        assert (change(rig, "configure"), len(rig.child.family())) == (([True], "inactive"), 2)
        rig.wait(lambda: not camera.publisher.get_subscription_count(), "no subscription")
        assert change(rig, "activate") == ([True], "active")
        camera.connect().show_until(lambda answer: gap(answer, SCENE) > 2, "an enhanced frame")
        assert change(rig, "deactivate") == ([True], "inactive")
        rig.wait(lambda: not camera.publisher.get_subscription_count(), "the end of the subscription")
        assert (change(rig, "cleanup"), len(rig.child.family())) == (([True], "unconfigured"), 1)
        sizes.append(psutil.Process(rig.child.process.pid).memory_info().rss)
    assert max(sizes[5:]) - max(sizes[:5]) < 4 << 20
    assert (change(rig, "configure", "activate", "shutdown"), len(rig.child.family())) == (([True] * 3, "finalized"), 1)


@pytest.mark.parametrize("parameters", [{"weights": "none.safetensors"}, {}])
def test_configuring_fails_if_the_network_cannot_be_loaded(parameters, start, fault):
    fault("die")
    rig = start(lifecycle=True, **parameters)
    assert (change(rig, "configure"), len(rig.child.family())) == (([False], "unconfigured"), 1)


def test_a_reader_of_the_scaled_jpeg_with_the_full_sizes_intrinsics_is_warned(start):
    rig = start(jpeg_max_width=80, mode="levels")
    jpegs, _ = rig.listen(CompressedImage, "enhanced/image/compressed"), rig.listen(CameraInfo, "enhanced/camera_info")
    camera = rig.probe.publisher(Image, "image_raw", 5)
    rig.wait(lambda: camera.publish(to_ros(messages.image(SCENE))) or time.sleep(0.03) or jpegs, "a JPEG")
    rig.await_status("with the full size's intrinsics; remap")


def test_a_survey_map_follows_the_range_topic_and_says_when_that_is_stale(start, tmp_path):
    (saved := tmp_path / "dive.yaml").write_text(
        "{format: cluie_ros colour map, version: 2, red: [1, 0, 0, 0], green: [0, 1, 0, 0], blue: [0, 0, 1, 0], "
        "light: [{range: 1, gain: ['1 1 1'], backscatter: ['0 0 0']}, "
        "{range: 2, gain: ['2 1 1'], backscatter: ['0 0 0']}]}"
    )
    rig, survey = start(map=str(saved)), Enhancer(map=saved)
    camera = rig.camera().connect()
    assert gap(camera.show(), SCENE) == 0
    altimeter = rig.probe.node.create_publisher(Range, "range", 1)
    far = survey.enhance(SCENE, 2)
    camera.show_until(lambda answer: altimeter.publish(Range(range=2.0)) or gap(answer, far) == 0, "the far correction")
    camera.show_until(lambda answer: gap(answer, SCENE) == 0, "the near correction, once the range is stale")
    rig.await_status("range is stale")
