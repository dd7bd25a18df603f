"""The stream, on a clock of the test's own."""

import contextlib
import json
import math
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from cluie_ros import Enhancer
from cluie_ros.base.frame import Frame
from cluie_ros.correction.grid import IDENTITY
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.cuts import CutDetector
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.result import CorrectionState
from cluie_ros.stream.status import Activity
from cluie_ros.stream.supervisor import WorkerStatus
from cluie_ros.stream.temporal import TemporalFilter

from support.images import noisy, scene
from support.streams import accept, scheduler_of

FRAME, PLAIN = Frame(scene()), Controls()


def gain(correction):
    return float(correction[0, 0, 0, 0])


def started(controls=PLAIN):
    stream = TemporalFilter(fade_in=False)
    stream.observe(FRAME, 0, 0, controls)
    accept(stream, 2 * IDENTITY, stream.epoch, 0, controls)
    stream.advance(0, controls)
    return stream


@pytest.mark.parametrize(
    ("image", "stamp", "reason"),
    [
        (noisy(scene(time=0.1), 3), 10.1, None),
        (scene(), 9.99, None),
        (255 - scene(), 10.03, "scene cut"),
        (noisy(scene() * [1, 1.25, 1.25], 0), 10.03, "change of light"),
        (scene(80, 60), 10.03, "new frame size"),
        (scene(), 3.0, "jump in time"),
        (scene(), 12.0, "jump in time"),
    ],
)
def test_what_starts_the_stream_afresh(image, stamp, reason):
    cuts = CutDetector()
    cuts.check(FRAME, 10.0)
    assert cuts.check(Frame(image), stamp) == reason


def test_a_slow_camera_is_no_jump_in_time():
    cuts = CutDetector()
    assert [cuts.check(FRAME, 3.0 * number) for number in range(5)][2:] == [None] * 3


@pytest.mark.parametrize("rate", [10, 60])
def test_smoothing_is_a_time_constant_at_any_rate(rate):
    stream = started()
    accept(stream, 3 * IDENTITY, stream.epoch, 0, PLAIN)
    shown = [stream.advance(number / rate, PLAIN).correction for number in range(1, round(0.3 * rate) + 1)]
    assert gain(shown[-1]) == pytest.approx(3 - 1 / math.e, abs=1e-3)


def test_after_a_cut_the_old_scenes_correction_is_dropped_and_the_new_one_taken_whole():
    stream = started()
    old = stream.epoch
    stream.observe(Frame(255 - scene()), 0.03, 0.03, PLAIN)
    accept(stream, 9 * IDENTITY, old, 0, PLAIN)
    assert gain(stream.advance(0.06, PLAIN).correction) < 7
    accept(stream, 1.5 * IDENTITY, stream.epoch, 0.03, PLAIN)
    assert gain(stream.advance(0.09, PLAIN).correction) == 1.5


def test_it_fades_in_and_gives_way_to_auto_levels_when_the_correction_is_too_old():
    stream = TemporalFilter()
    stream.observe(FRAME, 0, 0, PLAIN)
    assert stream.advance(0, PLAIN).correction is IDENTITY
    accept(stream, 2 * IDENTITY, stream.epoch, 0, PLAIN)
    shown = []
    for time in np.arange(90) / 30:
        stream.observe(FRAME, time, time, PLAIN)
        shown.append(stream.advance(time, PLAIN))
    gains = [gain(each.correction) for each in shown]
    assert (gains[0], gains[20], gains[59]) == (1, 2, 2)
    assert shown[-1].state is CorrectionState.AUTO_LEVELS
    assert np.abs(np.diff(gains)).max() < 0.1 * max(1, abs(gains[-1] - 2))


def test_a_correction_that_goes_stale_within_a_frame_does_not_dip_toward_raw():
    stream = started()
    for time in (1.7, 1.8, 1.9, 1.999):
        stream.observe(FRAME, time, time, PLAIN)
        shown = stream.advance(time + 0.002, PLAIN)
    assert (gain(shown.correction), shown.state) == (2, CorrectionState.NETWORK)


def test_hold_outlasts_cuts_age_and_new_corrections():
    stream, hold = started(), Controls(hold=True)
    assert stream.observe(Frame(255 - scene()), 99, 99, hold) is None
    accept(stream, 5 * IDENTITY, stream.epoch, 99, hold)
    assert gain(stream.advance(500, hold).correction) == 2


def test_a_replay_takes_keyframes_by_the_stamps_and_repeats_itself(small_weights):
    enhancer, asked = Enhancer("cpu", small_weights, 32), []
    correction = enhancer.correction
    enhancer.correction = lambda frame: asked.append(frame) or correction(frame)
    first, second = (
        [replay.enhance(Frame(scene(time=n / 30)), n / 30) for n in range(30)]
        for replay in (Replay(enhancer), Replay(enhancer))
    )
    assert np.array_equal(first, second)
    assert len(asked) == 2 * 5


def test_with_a_quick_worker_a_frame_gets_its_own_correction():
    status = WorkerStatus(ready=True, size=16, on_gpu=True, seconds=0.002)
    worker = SimpleNamespace(status=status, submit=lambda camera, request: request.deliver(2 * IDENTITY))
    assert gain(scheduler_of(worker).correct(FRAME, 0).correction) > 1


@pytest.mark.parametrize(("seconds", "waits"), [(0.002, True), (60.0, False)])
def test_a_frame_waits_for_a_quick_worker_on_another_thread_and_not_for_a_slow_one(seconds, waits, monkeypatch):
    monkeypatch.setattr(
        "cluie_ros.stream.scheduler.OWN_CORRECTION_WAIT_S", 30.0
    )  # so that a busy machine changes nothing
    status = WorkerStatus(ready=True, size=16, on_gpu=True, seconds=seconds)

    def submit(camera, request):
        threading.Timer(0.05, request.deliver, [2 * IDENTITY]).start()

    assert (
        gain(scheduler_of(SimpleNamespace(status=status, submit=submit)).correct(FRAME, 0).correction) == 1.25
    ) == waits


@pytest.mark.parametrize("change", [{"smoothing": 0.0}, {"strength": 0.5}, {"contrast": 0.1}])
@pytest.mark.parametrize("size", [32, None])
def test_a_replay_acts_on_its_controls(change, size, small_weights):
    def last(enhancer, **controls):
        replay = Replay(enhancer, controls=Controls(**controls))
        return [replay.enhance(Frame(scene(64, 48, n / 5)), n / 5) for n in range(3)][-1]

    enhancer = Enhancer("cpu", small_weights, size)
    if "smoothing" in change:  # at native size every frame is corrected on its own
        assert np.array_equal(last(enhancer, **change), last(enhancer)) == (size is None)
    else:
        assert np.array_equal(last(enhancer, **change), last(Enhancer("cpu", small_weights, size, **change)))
        assert not np.array_equal(last(enhancer, **change), last(enhancer))


def test_while_auto_levels_stand_in_after_a_cut_nothing_says_that_all_is_fine():
    requests, status = [], WorkerStatus(ready=True, size=16, seconds=60.0)
    worker = SimpleNamespace(status=status, submit=lambda _, request: requests.append(request), waiting=lambda _: False)
    scheduler = scheduler_of(worker)

    def show(frame):
        state = scheduler.correct(frame, 0).state
        scheduler.offer(frame)
        return state

    show(FRAME)
    requests[0].deliver(2 * IDENTITY)
    wait_until(lambda: show(FRAME) is CorrectionState.NETWORK, "the fade")
    assert scheduler.status().activity is Activity.ENHANCING
    assert show(Frame(255 - scene())) is CorrectionState.AUTO_LEVELS
    assert not scheduler.status().activity.fine


@pytest.mark.parametrize(
    ("state", "method"),
    [
        (CorrectionState.NETWORK, {"weights": True}),
        (CorrectionState.AUTO_LEVELS, {"correction": "auto-levels"}),
        (CorrectionState.RAW, {"correction": "none"}),
        (CorrectionState.FADING, {"weights": True, "correction": "fading"}),
    ],
)
def test_a_frames_record_names_what_made_it(state, method, small_weights):
    with contextlib.closing(Pipeline(Parameters(weights=str(small_weights)))) as pipeline:
        pipeline.load()
        record = json.loads(pipeline.record("the camera", state=state))
    assert ("weights" in record, record.get("correction")) == ("weights" in method, method.get("correction"))
