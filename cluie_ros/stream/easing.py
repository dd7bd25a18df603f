"""A computer that can't keep up gives up `denoise`, then `snow`, and then the detail stage, and says so."""

import dataclasses
import math

from cluie_ros.stream.controls import Controls

STAGES = {"denoise": "take out noise", "snow": "take out snow", "contrast": "raise detail"}  # in the order they go
BUSY, FREE = 0.85, 0.65  # shares of the time between frames
SETTLING_S, REST_S = 0.5, 5.0  # after a change of effort, before it is lowered again; and raised


@dataclasses.dataclass
class _Step:
    stage: str
    load_before: float
    saved: float = 0.0  # of that load


class Easing:
    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._changed_at = -math.inf

    @property
    def notice(self) -> str:
        if not self._steps:
            return ""
        return f"this computer is too busy to {' or '.join(STAGES[step.stage] for step in self._steps)}"

    def eased(self, controls: Controls) -> Controls:
        for step in self._steps:
            controls = dataclasses.replace(controls, **{step.stage: 0.0})  # type: ignore[arg-type]
        return controls

    def pace(self, load: float, now: float, wanted: list[str]) -> None:
        """`load` is the share of the time between frames that one takes. `wanted` are the stages that are asked for."""
        self._steps = [step for step in self._steps if step.stage in wanted]
        given_up = {step.stage for step in self._steps}
        running = [stage for stage in STAGES if stage in wanted and stage not in given_up]
        since = now - self._changed_at
        if since < SETTLING_S:
            if self._steps:
                self._steps[-1].saved = self._steps[-1].load_before - load
        elif load > BUSY and running:
            self._steps = [*self._steps, _Step(running[0], load)]
            self._changed_at = now
        elif self._steps and since > REST_S and self._has_room(load, since):
            self._steps = self._steps[:-1]
            self._changed_at = now

    def _has_room(self, load: float, since: float) -> bool:
        """For what the last step saved; or, after a long rest, at all, since that figure may be out of date."""
        saved = 0.0 if since > 6 * REST_S else max(self._steps[-1].saved, 0)
        return load + saved < FREE
