"""The stages that every frame of one camera goes through, live or from a file."""

from collections.abc import Callable

from cluie_ros.base.frame import AnyFrame, masked
from cluie_ros.base.mask import Mask
from cluie_ros.io.messages import FrameMeta
from cluie_ros.stream.cleaner import Cleaner
from cluie_ros.stream.controls import Controls as Controls
from cluie_ros.stream.result import Filtered, FrameResult

Corrector = Callable[[AnyFrame, FrameMeta], Filtered]


class Stream:
    """Drivers differ only in their corrector: live it takes what a worker has ready, and for files it runs inline."""

    def __init__(self, correct: Corrector, mask: Mask | None = None) -> None:
        self.mask = mask
        self.cleaner = Cleaner()
        self._correct = correct

    def run(self, frame: AnyFrame, meta: FrameMeta, controls: Controls) -> FrameResult:
        raw = masked(frame, frame.mask or self.mask)
        cleaned = self.cleaner.clean(raw, meta.stamp, controls)
        return FrameResult(raw, cleaned, meta, *self._correct(cleaned, meta))
