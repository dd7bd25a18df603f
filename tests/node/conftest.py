import contextlib
import os
from pathlib import Path

import pytest

from cluie_ros.loopback.environment import private_graph


@pytest.fixture
def fault(tmp_path, monkeypatch):
    """Sets what the workers of the nodes started from here on do wrong."""
    file = tmp_path / "fault"
    file.touch()
    monkeypatch.setenv("CLUIE_TEST_FAULT", str(file))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "faults"), prepend=os.pathsep)

    def plant(name):
        file.with_suffix(".new").write_text(name)
        file.with_suffix(".new").replace(file)

    return plant


@pytest.fixture
def start(fault, small_weights):
    """Starts the real node in a process of its own, on loopback."""
    pytest.importorskip("rclpy", reason="needs ROS 2, which has no wheels for this Python or system")
    from support.rig import Rig

    with private_graph(), contextlib.ExitStack() as stack:

        def start(*arguments, **parameters):
            usual = {"backend": "cpu", "size": 32, "threads": 1, "weights": str(small_weights)}
            return stack.enter_context(contextlib.closing(Rig(arguments, usual | parameters)))

        yield start
