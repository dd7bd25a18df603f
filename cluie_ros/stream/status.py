"""How a camera is doing. The page, the diagnostics and the log are all made from this, in one of two wordings."""

import enum
from dataclasses import dataclass

from cluie_ros.stream.result import CorrectionState


class Activity(enum.Enum):
    """Each value is its wording for an engineer and for a pilot, and whether all is as it should be."""

    INACTIVE = "idle: the node is not active", "paused: the node is not active", True
    UNHEARD = "idle: no one listens", "idle: no one is watching", True
    NO_FRAMES = "waiting for frames", "waiting for the camera", True
    NO_KEY_FRAME = "waiting for a key frame", "waiting for a key frame", True
    DISABLED = "raw frames pass through: enabled is false", "switched off: this is the raw image", True
    STARTING = "starting", "starting", True
    ENHANCING = "enhancing", "enhancing", True
    HELD = "enhancing, with the correction held", "enhancing, with the correction held", True
    WORKER_LOADING = "the back end is loading", "the enhancer is starting", False
    WORKER_FAILED = "the worker failed", "the enhancer is restarting", False
    NEW_SCENE = "the new scene has no correction yet", "the enhancer is catching up", False
    TOO_MANY_CUTS = (
        "each frame is a new scene, and they come faster than corrections; lower size",
        "this computer is too busy",
        False,
    )
    TOO_SLOW = (
        "the last correction is too old; lower size, or raise max_correction_age",
        "this computer is too busy",
        False,
    )

    def __init__(self, for_engineers: str, for_pilots: str, fine: bool) -> None:
        self.for_engineers = for_engineers
        self.for_pilots = for_pilots
        self.fine = fine

    @property
    def has_frames(self) -> bool:
        return self not in (Activity.INACTIVE, Activity.UNHEARD, Activity.NO_FRAMES, Activity.NO_KEY_FRAME)


@dataclass(frozen=True)
class CorrectionStatus:
    activity: Activity
    state: CorrectionState  # of the latest frame
    worker_fault: str
    age: float  # seconds
    rate: float
    total: int
    mapped: bool  # whether a saved map is in use
    contrast: float  # as it was given, or by default


@dataclass(frozen=True)
class InputStatus:
    rate: float
    received: int
    dropped: int
    bad: int
    silence: float  # seconds since the last frame; infinite before the first
    silence_limit: float  # after which this camera counts as silent
    lag: float  # seconds by which frames have fallen behind on their way here
    lost_share: float  # in transport, lately
    overloaded: bool  # whether many were dropped lately
    has_infos: bool  # whether CameraInfo came lately
    fault: str  # of a recent bad frame

    @property
    def silent(self) -> bool:
        return self.silence > self.silence_limit


@dataclass(frozen=True)
class CameraStatus:
    activity: Activity
    input: InputStatus
    correction: CorrectionStatus
    output_rate: float
    published: int
    latency: float  # seconds from a frame's arrival to its last sink, lately
    notice: str  # why less is done to the image than was asked for
    lost_colour: bool  # whether a colour camera's JPEGs are grey
    guessed_bit_depth: int  # of 16-bit frames; 0 if none was guessed

    def for_engineers(self) -> str:
        activity = self.activity
        if activity.fine:
            return activity.for_engineers
        shown = "raw frames pass through" if self._is_raw() else "auto-levels stand in"
        return f"{shown}: {self.correction.worker_fault or activity.for_engineers}"

    def for_pilots(self) -> str:
        if self.activity.fine:
            return self.activity.for_pilots
        shown = "this is the raw image" if self._is_raw() else "the colours are only roughly corrected"
        return f"{shown}: {self.activity.for_pilots}"

    def _is_raw(self) -> bool:
        return self.correction.state is CorrectionState.RAW
