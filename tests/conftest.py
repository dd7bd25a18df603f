import contextlib
import json
import logging
import os
import socket

import pytest
from hypothesis import HealthCheck, settings

from support import networks, tools

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ.setdefault("OMP_NUM_THREADS", "1")  # test files run side by side
if tools.HEADERS.is_dir():
    os.environ.setdefault("TENSORRT_INCLUDE", str(tools.HEADERS))


@pytest.fixture(autouse=True)
def _own_cache_and_log(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CLUIE_CACHE", str(tmp_path_factory.mktemp("cache")))
    logger = logging.getLogger("cluie_ros")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)


@pytest.fixture(scope="session")
def small_weights(tmp_path_factory):
    """The path of a small network with random weights."""
    from cluie_ros.weights import save_weights

    path = tmp_path_factory.mktemp("weights") / "small.safetensors"
    save_weights(path, networks.small())
    return path


@pytest.fixture
def quick(small_weights):
    return "--weights", small_weights, "--size", 32, "--threads", 1


@pytest.fixture
def evaluate(quick, tmp_path):
    """Gives report.json."""
    from support.commands import cluie

    def evaluate(source, *options):
        cluie("evaluate", source, "-o", tmp_path / "report", "--overwrite", "--paced-seconds", 0, *quick, *options)
        return json.loads((tmp_path / "report" / "report.json").read_text())

    return evaluate


@pytest.fixture
def free_port():
    """One whose neighbour is free too, for UDP and TCP."""

    def find():
        while True:
            with (
                contextlib.suppress(OSError),
                socket.create_server(("127.0.0.1", 0)) as first,
                contextlib.ExitStack() as held,
            ):
                port = first.getsockname()[1]
                for each in (port, port + 1):
                    held.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", each))
                return port

    return find
