"""Cameras whose every frame looks like a cut, and a computer that can't keep up. The clock is the test's own."""

from types import SimpleNamespace

import numpy as np
import pytest

from cluie_ros import Enhancer
from cluie_ros.base.frame import Frame
from cluie_ros.base.pixels import resize_area
from cluie_ros.correction.grid import IDENTITY, apply, levels_correction, shrink
from cluie_ros.io.video_files.reader import VideoReader
from cluie_ros.stream import scheduler as scheduler_module
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.result import CorrectionState, Origin
from cluie_ros.stream.stats import FrameStats
from cluie_ros.stream.status import Activity
from cluie_ros.stream.stream import Controls
from cluie_ros.stream.supervisor import WorkerStatus

from support import tools
from support.images import gap, noisy, scene
from support.streams import scheduler_of

LIT = noisy(scene(), 2)
DARK, OTHER = (LIT * 0.4).astype(np.uint8), 255 - LIT


def answer(small):
    """Tells apart the images that it is for, and is unlike any stretch."""
    return (IDENTITY * (10 + round(small.mean() / 20))).astype(np.float32)


class Bench:
    """A scheduler whose worker takes `seconds` for each correction."""

    def __init__(self, monkeypatch, seconds, network=answer, size=16):
        self.now, self._seconds, self._waiting, self._running = 0.0, seconds, None, None
        self._network = network
        self.status = WorkerStatus(ready=True, size=size, seconds=seconds)
        monkeypatch.setattr(scheduler_module, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.scheduler = scheduler_of(self)
        monkeypatch.setattr(self.scheduler._changed, "wait_for", lambda met, timeout: self.run(self.now + timeout, met))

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
                request.deliver(self._network(request.small))

    def play(self, images, rate, stamps=None):
        shown = []
        for number, image in enumerate(images):
            began = self.now
            shown.append(self.scheduler.correct(Frame(image), stamps[number] if stamps else self.now))
            self.scheduler.offer(Frame(image))
            self.run(began + 1 / rate)
        self.states = [each.state for each in shown]
        return [each.correction for each in shown]


@pytest.mark.parametrize(
    ("images", "rate", "stamps"),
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
def test_each_frame_gets_the_networks_image(images, rate, stamps, monkeypatch):
    bench = Bench(monkeypatch, 0.099)
    shown = bench.play(images, rate, stamps)
    half = len(images) // 2
    assert max(gap(each, answer(image)) for each, image in zip(shown[half:], images[half:], strict=True)) < 0.01
    assert bench.scheduler.status().activity is Activity.ENHANCING


def test_frames_that_never_get_an_answer_are_not_called_enhanced(monkeypatch):
    bench, colours = Bench(monkeypatch, 0.5), np.random.default_rng(0).integers(0, 256, (120, 4, 4, 3), np.uint8)
    bench.play([each.repeat(20, 0).repeat(20, 1) for each in colours], 30)
    assert (bench.scheduler.status().activity, bench.states[-1]) == (
        Activity.TOO_MANY_CUTS,
        CorrectionState.AUTO_LEVELS,
    )


@pytest.mark.parametrize("ever_answered", [True, False])
def test_an_overloaded_computer_shows_the_levels_and_says_so(ever_answered, monkeypatch):
    bench = Bench(monkeypatch, 0.05)
    bench.play([LIT] * 30 * ever_answered, 30)
    bench._seconds = 1000
    shown = bench.play([LIT] * 120, 30)
    assert gap(shown[-1], levels_correction(shrink(Frame(LIT), 128))) < 0.01
    assert (bench.scheduler.status().activity, bench.states[-1]) == (Activity.TOO_SLOW, CorrectionState.AUTO_LEVELS)
    bench.scheduler.controls = Controls(enabled=False)
    assert bench.play([LIT] * 30, 30)[-1] is IDENTITY


MOVING = [noisy(scene(time=number / 10), 2, number) for number in range(90)]
STILL = [noisy(scene(640, 360), 2, number % 10) for number in range(90)]


@pytest.mark.parametrize(
    ("images", "rate", "expected"), [(MOVING, 0, 6), (STILL, 0, 2), (STILL, 30, 30), (MOVING, 3, 3)]
)
def test_the_network_runs_when_the_view_changes_or_at_the_rate_that_is_set(images, rate, expected, monkeypatch):
    bench = Bench(monkeypatch, 0.012)
    bench.scheduler.configure(bench, Controls(), rate)
    bench.play(images, 30)
    assert bench.scheduler.status().total / 3 == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize(("seconds", "stand_ins"), [(0.012, 0), (0.05, 2)])
def test_a_cut_is_corrected_at_once_whatever_the_rate(seconds, stand_ins, monkeypatch):
    """Auto-levels look unlike the network, so they flash only where waiting would cost a frame."""
    bench = Bench(monkeypatch, seconds)
    bench.scheduler.configure(bench, Controls(), 0.6)
    bench.play([LIT] * 20 + [OTHER] * 3, 30)
    assert bench.states[-3:] == [CorrectionState.AUTO_LEVELS] * stand_ins + [CorrectionState.NETWORK] * (3 - stand_ins)


def test_a_real_clip_stays_near_a_correction_for_every_frame(monkeypatch):
    """A still view with a lamp, through which silt passes in six cuts."""
    reader, enhancer = VideoReader(tools.data("vehicle/clips/brackish_lamp.avi")), Enhancer("cpu", size=128, threads=1)
    images = [resize_area(each[..., ::-1], 320, 180) for _, each in reader.frames()]
    live = Bench(monkeypatch, 0.012, lambda small: enhancer.correction(Frame(small)), 128).play(images, 15)
    every_frame = Replay(enhancer, controls=Controls(contrast=0), interval=1 / 15)
    gaps = [
        np.abs(1.0 * apply(Frame(image), correction) - every_frame.enhance(Frame(image), number / 15)).mean()
        for number, (image, correction) in enumerate(zip(images, live, strict=True))
    ]
    assert np.mean(gaps[8:]) <= 3.5  # after the opening fade


@pytest.mark.parametrize("hold", [False, True])
def test_auto_levels_are_never_labelled_as_the_network_after_a_change_of_mode(hold, monkeypatch):
    bench, controls = Bench(monkeypatch, 0.5), Controls(hold=hold)
    levels = levels_correction(shrink(Frame(LIT), 128))
    for _ in range(2):
        bench.scheduler.configure(None, controls, origin=Origin.AUTO_LEVELS)
        assert gap(bench.play([LIT] * 30, 30)[-1], levels) < 0.01
        assert bench.states[-1] is CorrectionState.AUTO_LEVELS
        bench.scheduler.configure(bench, controls)
        shown = bench.play([LIT] * 60, 30)
        assert [state.is_whole for state in bench.states] == [gap(each, answer(LIT)) < 0.01 for each in shown]
        assert bench.states[5] == CorrectionState.AUTO_LEVELS
        assert bench.states[-1].is_whole


def test_hold_waits_for_a_real_correction_while_auto_levels_stand_in(monkeypatch):
    bench = Bench(monkeypatch, 0.05)
    bench.play([LIT] * 30, 30)
    bench._seconds = 5
    bench.play([LIT] * 100, 30)
    bench.scheduler.configure(bench, Controls(hold=True))
    bench._seconds = 0.05
    bench.play([LIT] * 10, 30)
    assert (bench.scheduler.status().activity, bench.scheduler.one_map()) == (Activity.TOO_SLOW, None)
    assert gap(bench.play([LIT] * 120, 30)[-1], answer(LIT)) < 0.01
    assert (bench.scheduler.status().activity, bench.states[-1]) == (Activity.HELD, CorrectionState.HELD)


def test_a_camera_at_one_frame_in_two_seconds_is_never_silent(monkeypatch):
    clock, stats = SimpleNamespace(now=0.0), FrameStats()
    monkeypatch.setattr("cluie_ros.stream.stats.time", SimpleNamespace(monotonic=lambda: clock.now))
    for number in range(8):
        stats.arrive(2.0 * number)
        for clock.now in 2.05 * number + np.linspace(0, 2.05, 9):
            assert number < 2 or (stats.status().silent, round(stats.status().rate, 1)) == (False, 0.5)
    clock.now += 4
    assert stats.status().silent


def heard(stamps, arrivals=None, infos=()):
    traffic = FrameStats()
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
