"""Whatever goes wrong in the real node, each frame still gets its answer."""

import contextlib
import itertools
import signal
import sys

import psutil
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which has no wheels for this Python or system")

from cluie_ros import Enhancer
from cluie_ros.loopback.child import Child, ros_arguments

from support import messages, tools
from support.images import gap, scene
from support.rig import SCENE


@pytest.mark.parametrize(
    ("name", "reason"), [("throw", "planted"), ("hang", "hung"), ("die", "exit status 9"), ("nan", "gave NaN")]
)
def test_no_frame_goes_missing_when_the_worker_fails(start, fault, name, reason):
    rig = start(max_correction_age=0.5, worker_timeout=1.0)
    camera = rig.camera().connect()
    shown = camera.settle()[-1:]
    fault(name)
    levels = Enhancer(mode="levels").enhance(SCENE)
    shown += camera.show_until(lambda answer: gap(answer, levels) <= 1, "the levels stretch")
    rig.await_status("auto-levels stand in")
    shown += camera.show_until(lambda _: reason in rig.status("network").message, "the reason in the diagnostics")
    assert reason in rig.child.output()
    fault("")
    if name == "hang":  # the next worker may be inside its first run, which has a minute
        for worker in rig.child.family()[1:]:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()
    shown += camera.show_until(lambda answer: gap(answer, shown[0]) <= 2, "the network's image")
    assert gap(shown[0], levels) > 8
    assert int(rig.figures("network")["worker failures"]) > 0
    assert max(itertools.starmap(gap, itertools.pairwise(shown))) < 0.4 * gap(shown[0], levels)  # fades, no jumps


def test_raw_frames_pass_while_it_loads_and_it_moves_on_from_a_failing_back_end(start, fault):
    pytest.importorskip("torch")
    fault("load")
    rig = start()
    camera = rig.camera().connect()
    camera.show_until(
        lambda _: "raw frames pass through: the back end is loading" in rig.status().message, "the reason"
    )
    assert gap(camera.show(), SCENE) == 0
    fault("throw")
    camera.show_until(lambda _: "cpu kept failing" in rig.status("network").message, "the next back end")
    assert rig.figures("network")["back end"] == "reference"


def test_a_stalled_reliable_subscriber_holds_up_no_other(start):
    rig = start(mode="levels")
    camera = rig.camera().connect()
    remaps = ["-r", "image_raw:=enhanced/image", "-r", "enhanced/image:=echo"]
    with contextlib.closing(Child("cluie_ros.loopback.relay", [*ros_arguments(rig.probe.namespace), *remaps])) as other:
        echoes = rig.listen(type(camera.heard[0]), "echo")
        camera.show_until(lambda _: echoes, "the other subscriber")
        other.process.send_signal(signal.SIGSTOP)
        try:
            large = messages.image(scene(1920, 1080))
            assert [camera.exchange(large).width for _ in range(40)] == [1920] * 40
        finally:
            other.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("moment", ["idle", "mid-frame", "loading"])
def test_a_signal_ends_it_cleanly(start, fault, number, moment):
    fault("load" if moment == "loading" else "")
    rig = start()
    rig.await_status("loading" if moment == "loading" else "back end cpu", "network")
    if moment == "mid-frame":
        camera = rig.camera().connect()
        fault("hang")
        camera.show()
        camera.send(messages.image(scene(1920, 1080)))
    workers = rig.child.family()[1:]
    rig.child.process.send_signal(number)
    assert rig.child.process.wait(10) == 0
    assert "Traceback" not in rig.child.output()
    assert len(workers) == 1
    assert not psutil.wait_procs(workers, 10)[1]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["-p", "weights:=/nowhere"], "does not exist; copy it again"),
        (["-p", f"weights:={tools.ROOT}/LICENSE"], "is damaged"),
        (["-p", "strength:=7"], "expected 0 to 1"),
        (["-p", "strenght:=1"], "did you mean 'strength'?"),
        (["-r", "enhanced/image:=image_raw"], "would feed back"),
        (["--params-file", "/nowhere.yaml"], "can't read the parameter file"),
    ],
)
def test_a_bad_start_gives_the_remedy_and_no_traceback(start, arguments, remedy):
    printed = tools.run(sys.executable, "-m", "cluie_ros.node", "--ros-args", *arguments, status=1, timeout=60)
    assert remedy in printed
    assert "Traceback" not in printed


def test_a_parameter_file_as_people_type_it(start, tmp_path):
    typed = (
        b"\xef\xbb\xbf/**:\r\n  ros__parameters:\r\n    strength: 0\r\n    jpeg_quality: 70.0\r\n    mode: Levels\r\n"
    )
    (tmp_path / "my.yaml").write_bytes(typed)
    rig = start("--params-file", str(tmp_path / "my.yaml"), use_sim_time=True)
    camera = rig.camera().connect()
    rig.await_status("levels mode", "network")
    assert all(gap(camera.show(), SCENE) == 0 for _ in range(5))
