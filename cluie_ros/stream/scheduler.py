"""Decides when the network runs. The worker takes the newest frame, and no frame waits long for it."""

import math
import threading
import time

from cluie_ros.base.by_stamp import ByStamp
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.grid import LEVELS_SIZE
from cluie_ros.correction.light_field import Range
from cluie_ros.stream.controls import STILLS_INTERVAL_S, Controls
from cluie_ros.stream.cuts import SceneSignature
from cluie_ros.stream.easing import Easing
from cluie_ros.stream.result import CorrectionState, Estimate, Filtered, Origin
from cluie_ros.stream.stats import RateWindow
from cluie_ros.stream.status import Activity, CorrectionStatus
from cluie_ros.stream.supervisor import Request, Supervisor, WorkerStatus
from cluie_ros.stream.temporal import AGE_FRAMES, TemporalFilter, auto_levels

MOVING_RATE = 6.0  # corrections a second, at most, while the view changes
STILL_INTERVAL_S = 1.0  # between corrections of a view that doesn't
RENEWALS_PER_AGE = 4  # at least so many within `max_age`, so that a late one doesn't let the last go stale
OWN_CORRECTION_WAIT_S = 0.008  # between cuts, video waits only for a GPU that is usually quicker than this
LEADER_TIMEOUT_S = 0.5  # after which a stereo pair follows its second camera, until the first is back
RECALLED_RENEWAL_S = 0.5  # after which a scene that comes back asks for a correction ahead of its turn
REMEMBERED_STAMPS = 8
RESTLESS_CUTS = 3  # new scenes in a row, after which they are blamed for a stale correction


class InferenceScheduler:
    """For one camera, or for both cameras of a stereo pair. It drives a TemporalFilter by the steady clock."""

    def __init__(self, stereo: bool = False) -> None:
        self.controls = self._asked_controls = Controls()  # as they are eased, and as they were set
        self.easing = Easing()
        self.waited = 0.0  # seconds that the latest frame spent waiting for its correction
        self._stereo = stereo
        self._supervisor: Supervisor | None = None
        self._rate = 0.0
        self._filter = TemporalFilter(Origin.AUTO_LEVELS, stereo=stereo)
        self._corrections = RateWindow()
        self._changed = threading.Condition()
        self._leader = 0  # the camera whose frames the corrections are made from
        self._leader_seen_at = -math.inf
        self._flowing_since = math.inf  # since when frames have come with no pause, and the worker been ready
        self._due_at = -math.inf  # the earliest that the rate allows another request
        self._asked_at = -math.inf
        self._answered_at = -math.inf
        self._asked_scene: SceneSignature | None = None
        self._unserved_cuts = 0  # in a row
        self._urgent = False  # whether the frame in hand shows a scene that has no usable correction
        self._urgent_epoch: int | None = None  # of the request in line, if it was urgent
        self._by_stamp = ByStamp[tuple[int, Filtered]](REMEMBERED_STAMPS)  # with the camera that came first

    def configure(
        self,
        supervisor: Supervisor | None,
        controls: Controls,
        rate: float = 0.0,
        saved_map: ColourMap | None = None,
        origin: Origin = Origin.NETWORK,
    ) -> None:
        """Between two frames. `rate` is in corrections a second, and 0 follows the scene."""
        with self._changed:
            if saved_map is None and self._filter.saved_map is not None:  # what it knew before the map is out of date
                self._reset()
            self._asked_controls = controls
            self.controls = self.easing.eased(controls)
            self._supervisor = supervisor
            self._rate = rate
            self._filter.saved_map = saved_map
            if origin is not self._filter.origin:
                self._filter.switch_origin(origin)
                self._asked_scene = None

    def pace(self, load: float) -> None:
        """`load` is the share of the time between frames that one takes."""
        with self._changed:
            asked = self._asked_controls
            amounts = {"denoise": asked.denoise, "snow": asked.snow, "contrast": self._filter.contrast(asked)}
            self.easing.pace(load, time.monotonic(), [stage for stage in amounts if amounts[stage] and asked.enabled])
            self.controls = self.easing.eased(asked)

    def forget(self) -> None:
        """Every correction, but a saved map."""
        with self._changed:
            self._reset()

    def _reset(self) -> None:
        saved_map = self._filter.saved_map
        self._filter = TemporalFilter(self._filter.origin, stereo=self._stereo)
        self._filter.saved_map = saved_map
        self._due_at = -math.inf
        self._asked_scene = None
        self._by_stamp = ByStamp(REMEMBERED_STAMPS)

    def one_map(self) -> ColourMap | None:
        with self._changed:
            return self._filter.one_map()

    def correct(self, frame: AnyFrame, stamp: float, eye: int = 0, distance: Range = None) -> Filtered:
        """Call `offer` once the frame is on its way."""
        with self._changed:
            now = time.monotonic()
            leader_is_silent = now - self._leader_seen_at > max(LEADER_TIMEOUT_S, 1.5 * self._filter.interval)
            if eye in (0, self._leader) or leader_is_silent:
                self._leader = eye
                self._observe(frame, stamp, now)
            if not self._stereo:
                return self._filter.advance(time.monotonic(), self.controls, distance)
            return self._for_both_eyes(stamp, eye, distance)

    def _for_both_eyes(self, stamp: float, eye: int, distance: Range) -> Filtered:
        """They get the same matrix for one stamp, whichever comes first."""
        first_eye, filtered = self._by_stamp.at(stamp) or (eye, Filtered())
        if first_eye == eye:
            filtered = self._filter.advance(time.monotonic(), self.controls, distance)
            self._by_stamp.add(stamp, (eye, filtered))
        return filtered

    def offer(self, frame: AnyFrame, eye: int = 0) -> None:
        """Hands the frame to the worker, if a correction is due."""
        with self._changed:
            if eye == self._leader and self._wants_correction():
                self._ask(frame)
            if eye == self._leader:
                self._filter.review(frame, self._leader_seen_at, self.controls)

    def _worker(self) -> WorkerStatus:
        """Auto-levels need none, and so are always ready."""
        if self._supervisor:
            return self._supervisor.status
        return WorkerStatus(ready=self._filter.origin is Origin.AUTO_LEVELS, size=LEVELS_SIZE)

    def _observe(self, frame: AnyFrame, stamp: float, now: float) -> None:
        temporal, worker = self._filter, self._worker()
        gap = now - self._leader_seen_at
        self._leader_seen_at = now
        self.waited = 0.0
        if gap > max(LEADER_TIMEOUT_S, AGE_FRAMES * temporal.interval) or not worker.ready:
            self._flowing_since = now
        if worker.ready or worker.failures:
            temporal.expect(now)

        epoch = temporal.epoch
        temporal.observe(frame, stamp, now, self.controls)
        cut = temporal.epoch != epoch
        self._unserved_cuts = self._unserved_cuts + 1 if cut and not temporal.served else 0
        self._urgent = cut and (not temporal.served or temporal.age(now) > RECALLED_RENEWAL_S)

        if not self._wants_correction():
            return
        if wait := self._wait_for_own_correction(min(gap, temporal.interval or gap)):
            self._ask(frame)
            self._changed.wait_for(lambda: self._answered_at >= now, wait)
            self.waited = time.monotonic() - now

    def _wait_for_own_correction(self, interval: float) -> float:
        """The seconds for which a frame may wait."""
        worker = self._worker()
        is_quick = not self._supervisor or (worker.on_gpu and worker.seconds < OWN_CORRECTION_WAIT_S)
        least = OWN_CORRECTION_WAIT_S if is_quick else 0.0
        needs_its_own = interval >= STILLS_INTERVAL_S or self._unserved_cuts > 0
        if needs_its_own and worker.seconds < interval < math.inf:
            return max(least, min(interval, 4 * worker.seconds + 0.2))
        return least

    def _wants_correction(self) -> bool:
        """For the leader's latest frame."""
        is_needed = self.controls.enabled and not self._filter.held(self.controls)
        if not (is_needed and self._worker().ready) or self._asked_at == self._leader_seen_at:
            return False
        if self._urgent:
            return True
        if self._supervisor and self._supervisor.waiting(self):
            # A request in line is kept fresh, unless another scene can't do without it.
            return self._urgent_epoch in (None, self._filter.epoch)
        return self._leader_seen_at >= self._due_at and (bool(self._rate) or self._is_worth_renewing())

    def _is_worth_renewing(self) -> bool:
        scene, since = self._filter.cuts.signature, self._leader_seen_at - self._asked_at
        is_unanswered = self._answered_at < self._asked_at
        if scene is None or self._asked_scene is None or is_unanswered or self._filter.interval >= STILLS_INTERVAL_S:
            return True
        is_old = since >= min(STILL_INTERVAL_S, self.controls.max_age / RENEWALS_PER_AGE)
        return is_old or scene.has_drifted_from(self._asked_scene)

    def _ask(self, frame: AnyFrame) -> None:
        temporal, now, epoch = self._filter, self._leader_seen_at, self._filter.epoch
        self._asked_at = now
        self._asked_scene = temporal.cuts.signature
        self._urgent_epoch = epoch if self._urgent else None
        if self._urgent or now >= self._due_at:
            interval = 1 / (self._rate or max(MOVING_RATE, RENEWALS_PER_AGE / self.controls.max_age))
            self._due_at = max(min(self._due_at, now), now - interval / 2) + interval  # jitter doesn't lower the rate

        def accept(estimate: Estimate) -> None:
            with self._changed:
                temporal.accept(estimate, epoch, self.controls)
                self._answered_at = now
                self._corrections.add()
                self._changed.notify_all()

        small = temporal.scene(frame, self._worker().size, now)
        if self._supervisor:
            # A grid would ignore parallax, so a stereo pair shares one matrix.
            request = Request(small, not self._stereo, lambda made: accept(Estimate(made, Origin.NETWORK, now)))
            self._supervisor.submit(self, request)
        else:
            accept(auto_levels(small, now))

    def status(self) -> CorrectionStatus:
        with self._changed:
            now = time.monotonic()
            return CorrectionStatus(
                activity=self._activity(now),
                state=self._filter.state,
                worker_fault=self._worker().fault,
                age=self._filter.age(now),
                rate=self._corrections.rate(),
                total=self._corrections.total,
                mapped=self._filter.saved_map is not None,
                contrast=self._filter.contrast(self._asked_controls),
            )

    def _activity(self, now: float) -> Activity:
        if not self.controls.enabled:
            return Activity.DISABLED
        if self._filter.held(self.controls):
            return Activity.HELD
        is_fresh = not self._filter.stale(now, self.controls)
        stands_in = self._filter.state is CorrectionState.AUTO_LEVELS and self._filter.origin is Origin.NETWORK
        if is_fresh and not stands_in:
            return Activity.ENHANCING
        worker, limit = self._worker(), self._filter.age_limit(self.controls)
        if worker.fault:
            return Activity.WORKER_FAILED
        if not worker.ready:
            return Activity.WORKER_LOADING
        if is_fresh and self._unserved_cuts < RESTLESS_CUTS:
            return Activity.NEW_SCENE
        none_could_have_come = self._leader_seen_at - self._flowing_since < limit or now - self._leader_seen_at > limit
        if none_could_have_come and not stands_in:
            return Activity.STARTING
        return Activity.TOO_MANY_CUTS if self._unserved_cuts >= RESTLESS_CUTS else Activity.TOO_SLOW
