"""Drives a stream by the wall clock: the worker takes the newest frame, and no frame waits long for it."""

import math
import threading
import time
from collections import OrderedDict

from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.mask import Mask
from cluie_ros.correction.grid import IDENTITY, LEVELS_SIZE, Correction, levels_correction
from cluie_ros.stream.events import Events
from cluie_ros.stream.stream import AGE_FRAMES, SLOW, Controls, Stream, Treatment
from cluie_ros.stream.supervisor import Request, Supervisor, WorkerStatus

OWN_CORRECTION_WAIT = 0.008  # seconds; a frame of video waits only for a GPU that is usually quicker than this
CPU_RATE = 10.0  # corrections a second where they cost next to nothing, as the levels' do
LEAST_RATE = 2.0  # that a CPU's worker is always asked for
CPU_SHARE = 0.7  # of the time that frames leave free, which the worker may fill with more of them
LEADER_SILENCE = 0.5  # seconds, after which a stereo pair follows its other eye
REMEMBERED_STAMPS = 8
RESTLESS = 3  # new scenes in a row, after which the next is expected to be new too
RENEWAL = 0.5  # seconds, after which a scene that comes back asks for a correction ahead of its turn


class Live:
    """For one camera, or for both eyes of a stereo pair. With no supervisor it makes levels corrections."""

    def __init__(self, supervisor: Supervisor | None, stereo: bool = False) -> None:
        self.supervisor = supervisor
        self.controls = Controls()
        self.mask: Mask | None = None  # for whoever decodes the frames to put on them
        self.rate = 0.0  # the most corrections a second; 0 suits the back end
        self.frame_seconds = self.sending_seconds = 0.0  # that its driver usually spends on a frame, and its encoder
        self.stream = Stream()
        self.corrections = Events()
        self.treatments = [Treatment(), Treatment()]  # of each eye's latest frame
        self._stereo = stereo
        self._changed = threading.Condition()
        self._due = self._leader_seen = self._asked = self._answered = -math.inf
        self._flowing_since = math.inf  # since when frames have come with no pause, and the worker been ready
        self._leader = self._strangers = 0
        self._urgent_epoch: int | None = None  # of the request in line, if its scene can't do without it
        self._urgent = False
        self._shown: OrderedDict[float, tuple[int, Correction, Treatment]] = OrderedDict()

    def configure(self, supervisor: Supervisor | None, controls: Controls, rate: float) -> None:
        """Between two frames."""
        with self._changed:
            self.supervisor, self.controls, self.rate = supervisor, controls, rate

    def forget(self) -> None:
        """Every correction, but a loaded map."""
        with self._changed:
            fixed, self.stream = self.stream.fixed, Stream()
            self.stream.fixed, self._due = fixed, -math.inf
            self._shown.clear()

    def one_map(self) -> Correction | None:
        with self._changed:
            return self.stream.one_map()

    def correction(self, frame: AnyFrame, stamp: float, eye: int = 0) -> Correction:
        """The correction for this frame. Call `offer` once the frame is on its way."""
        with self._changed:
            now = time.monotonic()
            if eye == self._leader or now - self._leader_seen > max(LEADER_SILENCE, 1.5 * self.stream.interval):
                gap, self._leader, self._leader_seen = now - self._leader_seen, eye, now
                paused = gap > max(LEADER_SILENCE, AGE_FRAMES * self.stream.interval)
                if paused or (self.supervisor and not self.supervisor.status.ready):
                    self._flowing_since = now
                self._observe(frame, stamp, now)
                self._ask_ahead(frame, now, min(gap, self.stream.interval or gap))
            # Both eyes get the same map for one stamp, whichever comes first.
            first_eye, correction, treatment = self._shown.pop(stamp, (eye, IDENTITY, Treatment()))
            if first_eye == eye:
                correction = self.stream.advance(time.monotonic(), self.controls, None if self._stereo else frame)
                treatment = self.stream.treatment
                if treatment.whole and not self.supervisor and self.stream.fixed is None:
                    treatment = treatment._replace(kind="stretch")
                if self._stereo:
                    self._shown[stamp] = eye, correction, treatment
                    if len(self._shown) > REMEMBERED_STAMPS:
                        self._shown.popitem(last=False)
            self.treatments[eye] = treatment
            return correction

    def offer(self, frame: AnyFrame, eye: int = 0) -> None:
        """Hands the frame to the worker, if a correction is due."""
        with self._changed:
            if eye == self._leader:
                self._ask(frame, self._leader_seen)

    def state(self, plain: bool = False) -> tuple[str, bool]:
        """What is being done to the picture, and whether that is as it should be. `plain` words are a pilot's."""
        status = supervisor.status if (supervisor := self.supervisor) else WorkerStatus(ready=True)
        if not self.controls.enabled:
            return (
                "switched off: this is the raw picture" if plain else "raw frames pass through: enabled is false",
                True,
            )
        if self.stream.held(self.controls):
            return "enhancing, with the correction held" + " and so no contrast" * bool(self.controls.contrast), True
        now, patience = time.monotonic(), max(self.controls.max_age, AGE_FRAMES * self.stream.interval)
        if not self.stream.stale(now, self.controls):
            return "enhancing", True
        shown = "the levels stretch stands in" if self.stream.presence else "raw frames pass through"
        if plain:
            shown = "the colours are only roughly corrected" if self.stream.presence else "this is the raw picture"
        if status.fault or not status.ready:
            pilots = "the enhancer is restarting" if status.fault else "the enhancer is starting"
            return f"{shown}: {pilots if plain else status.fault or 'the back end is loading'}", False
        if self._leader_seen - self._flowing_since < patience or now - self._leader_seen > patience:
            return "starting", True  # no correction could have come yet
        if plain:
            return f"{shown}: this computer is too busy", False
        if self._strangers >= RESTLESS:
            return f"{shown}: each frame is a new scene, and they come faster than corrections; lower size", False
        return f"{shown}: the last correction is too old; lower size, or raise max_correction_age", False

    def _observe(self, frame: AnyFrame, stamp: float, now: float) -> None:
        stream, epoch = self.stream, self.stream.epoch
        if self.supervisor and (self.supervisor.status.ready or self.supervisor.status.failures):
            stream.expect(now)
        stream.observe(frame, stamp, now, self.controls)
        cut = stream.epoch != epoch
        self._strangers = self._strangers + 1 if cut and not stream.served else 0
        self._urgent = cut and stream.age(now) > RENEWAL * stream.served
        if self._urgent:
            self._due = -math.inf

    def _patience(self, interval: float) -> float:
        """The seconds for which a frame may wait for its own correction."""
        status = self.supervisor.status if self.supervisor else None
        least = OWN_CORRECTION_WAIT * (not status or (status.on_gpu and status.seconds < OWN_CORRECTION_WAIT))
        if status and status.seconds < interval < math.inf and (interval >= SLOW or self._strangers >= RESTLESS):
            return max(least, min(interval, 4 * status.seconds + 0.2))
        return least

    def _ask_ahead(self, frame: AnyFrame, now: float, interval: float) -> None:
        if (patience := self._patience(interval)) and self._ask(frame, now):
            self._changed.wait_for(lambda: self._answered >= now, patience)
        elif self.supervisor and frame.copies is not None and self._wants(now):
            frame.copies.setdefault(self.supervisor.status.size, None)

    def _wants(self, now: float) -> bool:
        supervisor = self.supervisor
        if not self.controls.enabled or self.stream.held(self.controls) or (supervisor and not supervisor.status.ready):
            return False
        if supervisor and self._urgent_epoch not in (None, self.stream.epoch) and not self._urgent:
            return now >= self._due and not supervisor.waiting(self)
        return now >= self._due or bool(supervisor and supervisor.waiting(self))  # a request in line is kept fresh

    def _ask(self, frame: AnyFrame, now: float) -> bool:
        supervisor, epoch = self.supervisor, self.stream.epoch
        if now == self._asked or not self._wants(now):
            return False
        self._asked = now
        if now >= self._due:
            rate = self.rate or self._usual_rate()
            self._due = max(self._due, now - 0.5 / rate) + 1 / rate  # jitter doesn't lower the rate
        self._urgent_epoch = epoch if self._urgent else None

        def deliver(correction: Correction) -> None:
            with self._changed:
                self.stream.accept(correction, epoch, now, self.controls)
                self._answered = now
                self.corrections.add()
                self._changed.notify_all()

        if supervisor:
            # A grid would ignore parallax, so a stereo pair shares one global map.
            small = self.stream.scene(frame, supervisor.status.size, now)
            supervisor.submit(self, Request(small, not self._stereo, deliver))
        else:
            deliver(levels_correction(self.stream.scene(frame, LEVELS_SIZE, now)))
        return True

    def _usual_rate(self) -> float:
        """A worker at any priority slows the frames that it runs beside, since they share caches and memory."""
        if not self.supervisor:
            return CPU_RATE
        status, interval = self.supervisor.status, self.stream.interval
        free = 1 - (self.frame_seconds + self.sending_seconds) / interval if interval else 1.0
        return 1000.0 if status.on_gpu else max(LEAST_RATE, CPU_SHARE * free / max(status.seconds, 1e-3))
