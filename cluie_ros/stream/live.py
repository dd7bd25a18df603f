"""Drives a stream by the wall clock: the worker takes the newest frame, and no frame waits long for it."""

import math
import threading
import time
from collections import OrderedDict

from cluie_ros.correction.grid import LEVELS_SIZE, Correction, levels_correction, shrink
from cluie_ros.frame import Frame
from cluie_ros.stream.events import Events
from cluie_ros.stream.stream import Controls, Stream
from cluie_ros.stream.supervisor import Request, Supervisor

OWN_CORRECTION_WAIT = 0.008  # seconds; a frame waits only for a worker that is usually quicker than this
CPU_RATE = 10.0  # corrections a second, which leaves a CPU time for other work
LEADER_SILENCE = 0.5  # seconds, after which a stereo pair follows its other eye
REMEMBERED_STAMPS = 8


class Live:
    """For one camera, or for both eyes of a stereo pair. With no supervisor it makes levels corrections."""

    def __init__(self, supervisor: Supervisor | None, stereo: bool = False) -> None:
        self.supervisor = supervisor
        self.controls = Controls()
        self.rate = 0.0  # the most corrections a second; 0 suits the back end
        self.stream = Stream()
        self.corrections = Events()
        self._stereo = stereo
        self._changed = threading.Condition()
        self._due = self._leader_seen = -math.inf
        self._leader = 0
        self._shown: OrderedDict[float, tuple[int, Correction]] = OrderedDict()

    def correction(self, frame: Frame, stamp: float, eye: int = 0) -> Correction:
        """The correction for this frame. Call `offer` once the frame is on its way."""
        with self._changed:
            now = time.monotonic()
            if eye == self._leader or now - self._leader_seen > LEADER_SILENCE:
                self._leader, self._leader_seen = eye, now
                if self.stream.observe(frame, stamp, now, self.controls):
                    self._due = -math.inf
                self._ask_ahead(frame, now)
            # Both eyes get the same map for one stamp, whichever comes first.
            first_eye, correction = self._shown.pop(stamp, (eye, None))
            if correction is None or first_eye == eye:
                correction = self.stream.advance(time.monotonic(), self.controls)
                if self._stereo:
                    self._shown[stamp] = eye, correction
                    if len(self._shown) > REMEMBERED_STAMPS:
                        self._shown.popitem(last=False)
            return correction

    def offer(self, frame: Frame, eye: int = 0) -> None:
        """Hands the frame to the worker, if a correction is due."""
        with self._changed:
            if eye == self._leader:
                self._ask(frame, self._leader_seen)

    def _ask_ahead(self, frame: Frame, now: float) -> None:
        """Where a correction takes next to no time, the frame gets its own."""
        if not self.supervisor or self.supervisor.status.seconds < OWN_CORRECTION_WAIT:
            before = self.corrections.total
            if self._ask(frame, now):
                self._changed.wait_for(lambda: self.corrections.total != before, OWN_CORRECTION_WAIT)

    def _ask(self, frame: Frame, now: float) -> bool:
        supervisor, epoch = self.supervisor, self.stream.epoch
        status = supervisor.status if supervisor else None
        if not self.controls.enabled or self.stream.held(self.controls) or (status and not status.ready):
            return False
        if now >= self._due:
            rate = self.rate or (1000.0 if status and status.on_gpu else CPU_RATE)
            self._due = max(self._due, now - 0.5 / rate) + 1 / rate  # jitter doesn't lower the rate
        elif not (supervisor and supervisor.waiting(self)):  # a request still in line is kept fresh
            return False

        def deliver(correction: Correction) -> None:
            with self._changed:
                self.stream.accept(correction, epoch, now, self.controls)
                self.corrections.add()
                self._changed.notify_all()

        if supervisor and status:
            # A grid would ignore parallax, so a stereo pair shares one global map.
            supervisor.submit(self, Request(shrink(frame, status.size), not self._stereo, deliver))
        else:
            deliver(levels_correction(shrink(frame, LEVELS_SIZE)))
        return True
