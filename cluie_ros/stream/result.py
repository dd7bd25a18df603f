"""What flows out of a camera's pipeline, and what takes it."""

import enum
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import cv2

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.correction.colour_map import Curves, toned
from cluie_ros.correction.detail import Detail, rendered
from cluie_ros.correction.grid import IDENTITY, Correction
from cluie_ros.io.messages import FrameMeta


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
    detail: Detail | None = None
    curves: Curves | None = None  # of a saved map, which come before the correction


@dataclass(frozen=True)
class FrameResult:
    """The enhanced pixels are made when a sink first asks, on that sink's thread."""

    raw: AnyFrame  # as the camera gave it
    frame: AnyFrame  # with snow and noise taken out, and its colours still raw
    meta: FrameMeta
    correction: Correction = field(default_factory=lambda: IDENTITY)
    state: CorrectionState = CorrectionState.RAW
    correction_age: float = math.inf
    detail: Detail | None = None
    curves: Curves | None = None
    live_until: float = math.inf  # by the steady clock; from then on it shows the past
    _made: list[AnyFrame] = field(default_factory=list, init=False, repr=False)
    _making: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    def enhanced(self, memory: Sequence[Array] | None = None) -> AnyFrame:
        """In the frame's own form, made once. The first to ask may give planes to make it in, and never change them."""
        with self._making:
            if not self._made:
                self._made.append(rendered(toned(self.frame, self.curves), self.correction, self.detail, memory))
            return self._made[0]

    def draw(self, canvas: Pixels) -> Frame:
        """As packed pixels, straight into memory that the sink uses again."""
        return rendered(toned(self.frame.packed(), self.curves), self.correction, self.detail, [canvas]).packed()

    def draw_luma(self, canvas: Array) -> None:
        """Likewise, with one byte a pixel."""
        if isinstance(self.frame, Planes) and not self.frame.is_rgb:
            luma = cast(Planes, self.enhanced()).planes[0]
            black, span = self.frame.matrix[0, 3], self.frame.matrix[0, :3].sum()
            cv2.addWeighted(luma, 255 / span, luma, 0, -255 * black / span, canvas, cv2.CV_8U)
        else:
            self.draw(canvas)


class Sink:
    seconds = 0.0  # that a frame usually takes on a thread of the sink's own

    def listening(self) -> bool:
        """Whether it may want a frame soon. While no sink is listening, nothing is decoded."""
        return self.wanted()

    def wanted(self) -> bool:
        """Whether it wants the frame in hand."""
        return True

    def publish(self, result: FrameResult) -> None:
        """Called on the camera's thread, so it must wait for no disk, encoder or viewer."""
