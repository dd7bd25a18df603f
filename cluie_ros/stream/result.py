"""What flows out of a camera's pipeline, and what takes it."""

import enum
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.grid import IDENTITY, Correction
from cluie_ros.io.messages import Header


class Origin(enum.Enum):
    NETWORK = enum.auto()
    AUTO_LEVELS = enum.auto()
    SAVED_MAP = enum.auto()


class Estimate(NamedTuple):
    """A correction, with where it came from."""

    correction: Correction
    origin: Origin
    made_at: float  # the time of the frame that it was made from


class CorrectionState(enum.Enum):
    """What was done to a frame's colours. The values are those of the topic enhanced/status."""

    RAW = "raw"
    FADING = "fading"
    AUTO_LEVELS = "stretch"
    NETWORK = "network"
    HELD = "held"

    @property
    def is_whole(self) -> bool:
        """Whether the frame has the network's correction, or a saved one, in full."""
        return self in (CorrectionState.NETWORK, CorrectionState.HELD)


class Filtered(NamedTuple):
    """What the temporal filter gives for one frame."""

    correction: Correction = IDENTITY
    state: CorrectionState = CorrectionState.RAW
    age: float = math.inf  # seconds since the frame that it was made from; infinite if there was none


@dataclass(frozen=True)
class FrameResult:
    """The frame is not corrected yet: each sink applies the correction straight into its own buffer."""

    frame: AnyFrame
    header: Header
    correction: Correction
    state: CorrectionState
    correction_age: float
    aspect: Fraction  # a pixel's width over its height
    arrived_at: float  # by the steady clock


class Sink:
    def listening(self) -> bool:
        """Whether it may want a frame soon. While no sink is listening, nothing is decoded."""
        return self.wanted()

    def wanted(self) -> bool:
        """Whether it wants the frame in hand."""
        return True

    def publish(self, result: FrameResult) -> None:
        """Called on the camera's thread, so it must wait for no disk, encoder or viewer."""
