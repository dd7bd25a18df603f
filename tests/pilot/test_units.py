"""The systemd units. No service manager runs here, so the tests start and stop their command lines as one would."""

import configparser
import os
import re
import shlex
import signal
import sys

import pytest

from support import tools
from support.videos import frame_times

UNITS = {name: tools.ROOT / f"config/cluie-{name}@.service" for name in ("node", "stream")}


def service(name):
    """Its settings, and its variables."""
    text = UNITS[name].read_text().replace("\\\n", " ")
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(text)
    variables = dict(shlex.split(each)[0].split("=", 1) for each in re.findall(r"^Environment=(.*)", text, re.M))
    return unit["Service"], variables


def start(spawn, settings, variables, home):
    command = []
    for word in shlex.split(settings["ExecStart"]):
        if re.fullmatch(r"\$\w+", word):
            command += variables[word[1:]].split()
        else:
            command.append(re.sub(r"\$\{(\w+)}", lambda name: variables[name[1]], word).replace("$$", "$"))
    return spawn(*command, cwd=home, env=os.environ | variables)


def stop(running, settings):
    running.process.send_signal(signal.Signals[settings["KillSignal"]])
    assert running.process.wait(int(settings["TimeoutStopSec"])) == 0, running.output()


@pytest.mark.parametrize("name", UNITS)
def test_systemd_accepts_the_unit(name):
    instance = str(UNITS[name]).replace("@.", "@root.")
    assert tools.run(tools.program("systemd-analyze"), "verify", instance) == ""
    assert service(name)[0]["Restart"] == "always"


def test_the_streams_unit_records_and_finishes_its_files(spawn, camera, free_port, tmp_path):
    settings, variables = service("stream")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    port, page = free_port(), free_port()
    for theirs, ours in (("0.0.0.0:5600", f"127.0.0.1:{port}"), ("5601", free_port()), ("8090", page)):
        variables["CLUIE_ARGUMENTS"] = variables["CLUIE_ARGUMENTS"].replace(theirs, str(ours))
    running = start(spawn, settings, variables, tmp_path)
    running.page = page
    running.wait(lambda: "the page is at" in running.output(), "the page")
    camera(port)
    running.wait(lambda: running.ask("/state")["recording"]["seconds"] > 1, "a second of video")
    stop(running, settings)
    assert [len(frame_times(file)) > 5 for file in (tmp_path / "dives").glob("*.mkv")] == [True, True]


def test_the_nodes_unit_sources_the_workspace_and_hands_on_its_signal(spawn, tmp_path):
    """`ros2 launch` has no wheels, so a script stands in for it."""
    (install := tmp_path / "ws/install").mkdir(parents=True)
    (install / "setup.bash").write_text(f'PATH="{install}:$PATH"')
    (install / "ros2").write_text("#!/bin/bash\ntrap 'exit 0' INT\necho ros2 \"$@\"\nwhile sleep 0.1; do :; done\n")
    (install / "ros2").chmod(0o755)
    settings, variables = service("node")
    running = start(spawn, settings, variables, tmp_path)
    running.wait(lambda: "ros2 launch cluie_ros enhance.launch.py image:=/image_raw" in running.output(), "the launch")
    stop(running, settings)
