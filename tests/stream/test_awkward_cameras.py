"""Cameras whose every frame looks like a cut, and a computer that can't keep up. The clock is the test's own."""

from types import SimpleNamespace

import numpy as np
import pytest

from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import IDENTITY, levels_correction, shrink
from cluie_ros.stream import live as live_module
from cluie_ros.stream.live import Live
from cluie_ros.stream.stream import Controls
from cluie_ros.stream.supervisor import WorkerStatus
from cluie_ros.stream.traffic import Traffic

from support.pictures import gap, noisy, scene

LIT = noisy(scene(), 2)
DARK, OTHER = (LIT * 0.4).astype(np.uint8), 255 - LIT


def answer(small):
    """Tells apart the pictures that it is for, and is unlike any stretch."""
    return (IDENTITY * (10 + round(small.mean() / 20))).astype(np.float32)


class Bench:
    """A Live whose worker takes `seconds` for each correction."""

    def __init__(self, monkeypatch, seconds):
        self.now, self._seconds, self._waiting, self._running = 0.0, seconds, None, None
        self.status = WorkerStatus(ready=True, size=16, seconds=seconds)
        monkeypatch.setattr(live_module, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.live = Live(self)
        monkeypatch.setattr(self.live._changed, "wait_for", lambda met, timeout: self.run(self.now + timeout, met))

    def submit(self, camera, request):
        self._waiting = request

    def waiting(self, camera):
        return self._waiting is not None

    def run(self, until, met=lambda: False):
        while self.now < until and not met():
            if self._waiting and not self._running:
                self._running, self._waiting = (self._waiting, self.now + self._seconds), None
            self.now += 0.001
            if self._running and self.now >= self._running[1]:
                (request, _), self._running = self._running, None
                request.deliver(answer(request.small))

    def play(self, pictures, rate, stamps=None):
        shown = []
        for number, picture in enumerate(pictures):
            began = self.now
            shown.append(self.live.correction(Frame(picture), stamps[number] if stamps else self.now))
            self.live.offer(Frame(picture))
            self.run(began + 1 / rate)
        return shown


@pytest.mark.parametrize(
    ("pictures", "rate", "stamps"),
    [
        ([LIT, OTHER, DARK] * 4, 1, None),
        ([LIT, DARK] * 60, 30, None),
        ([LIT, DARK] * 120, 60, None),
        ([LIT, DARK, DARK, DARK] * 30, 30, None),
        ([LIT] * 90, 30, [number / 30 + 1000 * (number % 2) for number in range(90)]),
        ([LIT] * 90, 30, [(number + 3 * (-1) ** number) / 30 for number in range(90)]),
    ],
    ids=["survey at 1 Hz", "strobe", "strobe in step with the worker", "rare flash", "two clocks", "reordered"],
)
def test_each_frame_gets_the_networks_picture(pictures, rate, stamps, monkeypatch):
    bench = Bench(monkeypatch, 0.099)
    shown = bench.play(pictures, rate, stamps)
    half = len(pictures) // 2
    assert max(gap(each, answer(picture)) for each, picture in zip(shown[half:], pictures[half:], strict=True)) < 0.01
    assert bench.live.state() == ("enhancing", True)


def test_frames_that_never_get_an_answer_are_not_called_enhanced(monkeypatch):
    bench, colours = Bench(monkeypatch, 0.5), np.random.default_rng(0).integers(0, 256, (120, 4, 4, 3), np.uint8)
    bench.play([each.repeat(20, 0).repeat(20, 1) for each in colours], 30)
    assert bench.live.state()[0].startswith("the levels stretch stands in: each frame is a new scene")


@pytest.mark.parametrize("ever_answered", [True, False])
def test_an_overloaded_computer_shows_the_levels_and_says_so(ever_answered, monkeypatch):
    bench = Bench(monkeypatch, 0.05)
    bench.play([LIT] * 30 * ever_answered, 30)
    bench._seconds = 1000
    shown = bench.play([LIT] * 120, 30)
    assert gap(shown[-1], levels_correction(shrink(Frame(LIT), 128))) < 0.01
    assert bench.live.state()[0].startswith("the levels stretch stands in: the last correction is too old")
    bench.live.controls = Controls(enabled=False)
    assert bench.play([LIT] * 30, 30)[-1] is IDENTITY


@pytest.mark.parametrize(("seconds", "least", "most"), [(0.012, 29, 30), (0.08, 9, 13)])
def test_a_cpu_corrects_every_frame_where_it_has_the_time(seconds, least, most, monkeypatch):
    bench = Bench(monkeypatch, seconds)
    bench.play([LIT] * 90, 30)
    assert least <= bench.live.corrections.total / 3 <= most


def heard(stamps, arrivals=None, infos=()):
    traffic = Traffic()
    for stamp, arrival in zip(stamps, np.arange(len(stamps)) / 30 if arrivals is None else arrivals, strict=True):
        traffic.arrive(stamp, arrival)
    for stamp in infos:
        traffic.infos.add(stamp)
    return traffic


@pytest.mark.parametrize("seed", range(20))
def test_jitter_is_no_loss_and_loss_is(seed):
    rng, even = np.random.default_rng(seed), np.arange(90) / 30
    jittered, kept = even + rng.uniform(-0.03, 0.03, 90), rng.random(90) > 0.3
    assert heard(jittered).lost_share() < 0.1
    assert heard(even + 0.03 * rng.integers(0, 2, 90)).lost_share() < 0.1
    assert heard(even[kept]).lost_share() == pytest.approx(1 - kept.mean(), abs=0.05)
    assert heard(jittered[kept], infos=jittered).lost_share() == pytest.approx(1 - kept.mean(), abs=0.05)


def test_a_lag_that_grows_is_told_from_another_clock():
    even = np.arange(300) / 30
    assert heard(even, 1.3 * even).lag() == pytest.approx(2.9, abs=0.1)
    for stamps in (even + 1e9, even - 40 * (even > 5), even + 40 * (even > 5), 0 * even, even * 0.9995):
        assert heard(stamps).lag() < 0.05
