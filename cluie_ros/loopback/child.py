"""A ROS node in a process of its own."""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from cluie_ros.base.errors import CluieError

EXIT_TIMEOUT = 5.0


def ros_arguments(namespace: str, parameters: Mapping[str, object] | None = None) -> list[str]:
    """Values are quoted as JSON, which is YAML too, so that a path stays text."""
    settings = [f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in (parameters or {}).items()]
    return ["--ros-args", "-r", f"__ns:={namespace}", *(word for setting in settings for word in ("-p", setting))]


class Child:
    def __init__(self, module: str, arguments: Sequence[str]) -> None:
        self._module = module
        self._folder = tempfile.TemporaryDirectory(prefix="cluie-log-")
        self._log = Path(self._folder.name) / "output"
        with self._log.open("wb") as log:
            command = [sys.executable, "-m", module, *arguments]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=subprocess.STDOUT)

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def check(self) -> None:
        """Raises if it has failed."""
        if self.process.poll():
            raise CluieError(f"{self._module} stopped: {self.output().strip()}")

    def family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children()]

    def megabytes(self) -> float:
        """Resident memory with that of its children; what they share counts twice."""
        total = 0
        for member in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
        return total / 1e6

    def processor_seconds(self) -> float:
        """So far, with those of its children that are running."""
        total = 0.0
        for member in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                times = member.cpu_times()
                total += times.user + times.system
        return total

    def close(self) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._folder.cleanup()
