import contextlib
import subprocess
import time
import urllib.request
from json import dumps, loads

import pytest

from cluie_ros.loopback.waiting import wait_until

from support import tools
from support.commands import CLUIE


class Running:
    def __init__(self, command, log, **options):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=subprocess.STDOUT, **options)

    def output(self):
        return self._log.read_text(errors="replace")

    def wait(self, condition, what):
        def check():
            assert self.process.poll() is None, self.output()

        wait_until(lambda: condition() or time.sleep(0.05), what, 40, check)

    def ask(self, path, changes=None):
        data, headers = (dumps(changes).encode(), {"Content-Type": "application/json"}) if changes else (None, {})
        request = urllib.request.Request(f"http://127.0.0.1:{self.page}{path}", data, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20) as reply:
            return reply.read() if "frame" in path else loads(reply.read())

    def await_state(self, words):
        self.wait(lambda: self.ask("/frame.jpg") is not None and words in self.ask("/state")["state"], f"'{words}'")

    def close(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def spawn(tmp_path):
    with contextlib.ExitStack() as stack:

        def spawn(*command, **options):
            log = tmp_path / f"{time.monotonic_ns()}.log"
            return stack.enter_context(contextlib.closing(Running(command, log, **options)))

        yield spawn


@pytest.fixture
def stream(spawn, free_port, small_weights):
    """Starts `cluie stream`, with its page."""

    def stream(source, *arguments, **options):
        page = free_port()
        quick = "--weights", small_weights, "--size", 32, "--threads", 1
        running = spawn(*CLUIE, "stream", source, "--view", page, *quick, *arguments, **options)
        running.page = page
        running.wait(lambda: "the page is at" in running.output(), "the page")
        return running

    return stream


@pytest.fixture
def camera(spawn):
    """GStreamer, sending green water as a BlueROV2 would."""

    def camera(port, codec="h264", size=(320, 240), pattern="smpte"):
        encoder = {"h264": "x264enc", "h265": "x265enc"}[codec]
        pipeline = f"""videotestsrc is-live=true pattern={pattern} foreground-color=0xff207860
            background-color=0xff104030 !
            video/x-raw,format=I420,framerate=15/1,width={size[0]},height={size[1]} !
            {encoder} tune=zerolatency speed-preset=ultrafast key-int-max=10 !
            rtp{codec}pay config-interval=-1 pt=96 ! udpsink host=127.0.0.1 port={port} bind-address=127.0.0.1"""
        return spawn(tools.program("gst-launch-1.0"), "-q", *pipeline.split())

    return camera


@pytest.fixture(scope="module")
def chromium():
    playwright, program = pytest.importorskip("playwright.sync_api"), tools.program("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(chromium):
    with contextlib.closing(chromium.new_context()) as context:
        yield context.new_page()
