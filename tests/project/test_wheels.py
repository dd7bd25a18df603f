"""The wheels: Windows' under Wine, and the kernels of Arm's under qemu-user. Neither is the real thing."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import zipfile

import psutil
import pytest
from kernels.test_builds import in_another_process

from cluie_ros import __version__
from cluie_ros.io.image_files.images import read_image, write_image
from cluie_ros.loopback.waiting import wait_until

from support import rtp, tools
from support.images import gap, noisy, scene
from support.videos import draw, probe

WINDOWS = tools.ROOT / ".venv/sources/windows"


def unpacked(tag, folder):
    wheel = tools.ROOT / f"dist/cluie_ros-{__version__}-py3-none-{tag}.whl"
    if not (os.environ.get("CLUIE_TEST_WHEELS") and wheel.exists()):
        pytest.skip(f"needs a fresh {tag} wheel; `make test-wheels` builds one and runs this")
    zipfile.ZipFile(wheel).extractall(folder)
    return folder


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """The command that runs Windows' Python with the wheel, and its environment."""
    site = unpacked("win_amd64", tmp_path_factory.mktemp("site"))
    env = {"WINEPREFIX": str(WINDOWS / "wine"), "WINEDLLOVERRIDES": "ucrtbase=n;mscoree,mshtml=", "WINEDEBUG": "-all"}
    env |= {"PYTHONPATH": f"Z:{site}", "WINEPATH": f"Z:{WINDOWS}/Library/bin"}
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL) | {
        "env": os.environ | env | {"WINEDLLOVERRIDES": "mscoree,mshtml="}
    }
    subprocess.run([tools.program("wine"), "winecfg", "-v", "win10"], check=True, **quiet)
    yield ("wine", str(WINDOWS / "python.exe")), env
    subprocess.run([tools.program("wineserver"), "-k"], check=False, **quiet)  # that of our own prefix


@pytest.fixture
def cluie(wine, tmp_path):
    return lambda *arguments: tools.run(
        *wine[0], "-m", "cluie_ros", *arguments, env=wine[1], cwd=tmp_path, stdin=subprocess.PIPE
    )


def test_an_image_is_within_one_level_of_linuxs(cluie, tmp_path):
    write_image(tmp_path / "plongée/in.png", noisy(scene(1920, 1080), 2))
    (used,) = re.findall(r"back end cpu \((avx\w+)", cluie("enhance", "plongée", "-o", "out"))
    # Another instruction set rounds otherwise, which can move a token to another cluster.
    tools.run(
        sys.executable, "-m", "cluie_ros", "enhance", "plongée", "-o", "linux", env={"CLUIE_ISA": used}, cwd=tmp_path
    )
    assert gap(read_image(tmp_path / "out/in.png"), read_image(tmp_path / "linux/in.png")) <= 1
    assert "failures: 0" in cluie("doctor")
    assert "UIQM" in cluie("score", "out")


def test_a_video_is_enhanced_and_evaluated(cluie, tmp_path):
    draw(tmp_path / "in.mp4", "-f", "lavfi", "-i", "sine=duration=1", "-pix_fmt", "yuv420p")
    cluie("enhance", "in.mp4", "-o", "out.mp4", "--snow", 1, "--denoise", 1)
    assert [each["codec_type"] for each in probe(tmp_path / "out.mp4")] == ["video", "audio"]
    cluie("evaluate", "out.mp4", "-o", "report")
    assert json.loads((tmp_path / "report/report.json").read_text())["topics"]["out.mp4"]["timing"]["frames_sent"] == 30


def workers(folder):
    """Wine's processes are no children of ours, so they are known by the folder that they run in."""
    found = psutil.process_iter(["cmdline", "cwd"])
    return [p for p in found if p.info["cwd"] == str(folder) and "stream.worker" in " ".join(p.info["cmdline"] or ())]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_rtp_is_relayed_through_a_killed_worker_and_none_is_left_behind(ending, wine, free_port, tmp_path):
    port, page = free_port(), free_port()
    with contextlib.ExitStack() as stack:
        viewer, camera = (stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
        viewer.bind(("127.0.0.1", 0))
        viewer.setblocking(False)
        options = "--to", f"udp://127.0.0.1:{viewer.getsockname()[1]}", "--view", str(page), "--save", "dive"
        command = *wine[0], "-m", "cluie_ros", "stream", f"udp://127.0.0.1:{port}", *options
        log = stack.enter_context((tmp_path / "log").open("wb"))
        process = subprocess.Popen(
            command,
            env=os.environ | wine[1],
            cwd=tmp_path,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        stack.callback(subprocess.Popen("cat", stdin=process.stdout, stdout=log).kill)  # Wine takes no file for this
        stack.callback(process.kill)
        wait_until(
            lambda: b"back end" in (tmp_path / "log").read_bytes() or process.poll() is not None, "the worker", 60
        )
        assert "back end cpu" in (tmp_path / "log").read_text()

        def lap(number):
            """Gives the frames that came back, of 60, and the state."""
            began, shown = time.monotonic(), 0
            for frame, datagram in rtp.datagrams("h264", name=number):
                time.sleep(max(0, began + frame / 15 - time.monotonic()))
                camera.sendto(datagram, ("127.0.0.1", port))
                with contextlib.suppress(BlockingIOError):
                    shown += viewer.recv(2000)[1] >> 7
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"http://127.0.0.1:{page}/state", timeout=20) as reply:
                return shown, json.load(reply)["state"]

        assert lap(1)[1] == "enhancing; recording"
        (first,) = workers(tmp_path)
        first.kill()
        assert lap(2)[0] > 40
        assert any(lap(number)[1] == "enhancing; recording" for number in range(3, 20))
        assert workers(tmp_path) not in ([], [first])
        process.send_signal(ending)
        assert process.wait(30) == (0 if ending == signal.SIGINT else -ending), (tmp_path / "log").read_text()
    wait_until(lambda: not workers(tmp_path), "the worker to go", 20)
    assert [len(probe(file, "frames")) > 100 for file in (tmp_path / "dive").iterdir()] == [True, True]


def test_the_arm_wheels_kernels_give_this_builds_results(tmp_path, monkeypatch):
    library = unpacked("manylinux_2_28_aarch64", tmp_path) / "cluie_ros/kernels/native/libcluie_neon.so"
    source, remote = tools.ROOT / "tests/kernels/remote.cpp", tmp_path / "remote"
    tools.run(tools.program("aarch64-linux-gnu-g++"), source, "-Wl,--no-as-needed", library, "-ldl", "-o", remote)
    emulator = tools.program("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_LIBRARY_PATH={library.parent}"
    in_another_process([*emulator, remote], monkeypatch)
