"""The supervisor's failover by themselves, and then its trial of a benched back end with real workers."""

import contextlib
import os
import signal
import sys

import numpy as np
import psutil
import pytest

from cluie_ros.loopback.waiting import wait_until
from cluie_ros.stream import failover
from cluie_ros.stream.failover import FIRST_RETRY, STEADY, BackendFailover, Failure
from cluie_ros.stream.supervisor import Request, Supervisor, WorkerOptions

from support import tools

CHAIN = ["tensorrt", "cuda", "cpu", "reference"]


def after(*failures):
    chosen = BackendFailover(CHAIN)
    return chosen, [chosen.failed(failure, 0) for failure in failures]


def test_three_failures_bench_a_back_end_even_with_good_corrections_between():
    chosen, pauses = after(*[Failure("it crashed", "cuda", served=0.5)] * 3)
    assert (chosen.backends(), pauses[:2]) == (["tensorrt", "cpu", "reference"], [0, 0.1])
    assert chosen.demotion("cpu") == "cuda kept failing: it crashed"


def test_rare_failures_bench_nothing():
    chosen, pauses = after(*[Failure("it crashed", "cpu", served=STEADY)] * 10)
    assert (chosen.backends(), max(pauses)) == (CHAIN, 0)


def test_kills_from_outside_blame_no_one_but_back_off():
    chosen, pauses = after(*[Failure("signal 9", "cpu", served=1, outside=True)] * 20)
    assert (chosen.backends(), pauses, pauses[-1]) == (CHAIN, sorted(pauses), failover.LONGEST_PAUSE)


def test_a_crash_while_loading_is_that_back_ends_alone():
    chosen, _ = after(Failure("hung", "cpu", 1), *[Failure("signal 11", "tensorrt")] * 3, Failure("no weights"))
    assert chosen.backends() == CHAIN[1:]


def test_when_nothing_else_runs_a_benched_back_end_is_taken_again():
    chosen, pauses = after(*[Failure("it crashed", "cpu", 1)] * 3, Failure("no torch", "reference", exhausted=True))
    assert chosen.backends() == CHAIN
    assert pauses[-1] > 0


def test_trials_come_later_and_later_and_a_relapse_is_benched_at_once():
    chosen, _ = after(*[Failure("it crashed", "cuda", 1)] * 3)
    assert [chosen.trial("cpu", time) for time in (FIRST_RETRY - 1, FIRST_RETRY)] == [[], ["cuda"]]
    chosen.postpone_trial(FIRST_RETRY)
    assert [chosen.trial("cpu", time * FIRST_RETRY) for time in (2.9, 3)] == [[], ["cuda"]]
    chosen.reinstate("cuda", 200)
    assert chosen.backends() == CHAIN
    chosen.failed(Failure("again", "cuda", 1), 201)
    assert "cuda" not in chosen.backends()


def test_the_preferred_back_end_comes_back_with_no_gap_and_kills_do_not_bench_it(small_weights, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    (fault := tmp_path / "fault").write_text("throw")
    monkeypatch.setenv("CLUIE_TEST_FAULT", str(fault))
    monkeypatch.setenv("PYTHONPATH", str(tools.ROOT / "tests/node/faults"), prepend=os.pathsep)
    monkeypatch.setattr(failover, "FIRST_RETRY", 0.1)
    small, answers = np.zeros((16, 16, 3), np.uint8), []
    with contextlib.closing(Supervisor(WorkerOptions("cpu", str(small_weights), 16, 1))) as supervisor:

        def serving(backend):
            supervisor.submit("camera", Request(small, True, answers.append))
            return supervisor.status.ready and supervisor.status.backend == backend

        wait_until(lambda: serving("reference") and answers, "the next back end", 120)
        assert supervisor.status.failures == 3
        assert "cpu kept failing" in supervisor.status.demoted
        fault.write_text("")
        wait_until(lambda: serving("cpu"), "the preferred one", 120)
        assert (supervisor.status.failures, supervisor.status.demoted) == (3, "")
        for kills in range(1, 4):
            for child in psutil.Process().children():
                with contextlib.suppress(psutil.Error):
                    if "cluie_ros.stream.worker" in " ".join(child.cmdline()):
                        child.send_signal(signal.SIGKILL)
            wait_until(lambda: serving("cpu") and supervisor.status.failures == 3 + kills, "a new worker", 60)  # noqa: B023


def test_the_worker_imports_neither_opencv_nor_torch():
    script = "import sys, cluie_ros.stream.worker; print(sorted(sys.modules.keys() & {'cv2', 'torch', 'av'}))"
    assert tools.run(sys.executable, "-c", script) == "[]\n"
