"""Takes marine snow and noise out of one camera's frames. It uses only the past, and so holds no frame back."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.frame import AnyFrame, Frame
from cluie_ros.correction import cleaning
from cluie_ros.correction.grid import dense_rows, threads_for
from cluie_ros.stream.controls import STILLS_INTERVAL_S, Controls
from cluie_ros.stream.cuts import CutDetector

NO_VIDEO = "snow and noise can only be taken out of video, so these images keep theirs"
_WORK_A_PIXEL = 3  # against applying a correction, so that it is worth a second thread sooner


class _Past(NamedTuple):
    sketch: cleaning.Sketch
    planes: list[Array]  # as they were shown
    stamp: float


class Cleaner:
    def __init__(self) -> None:
        self.notice = ""  # why it does less than it was asked to
        self._cuts = CutDetector()
        self._flow: cleaning.Flow | None = None
        self._past: _Past | None = None
        self._noise = [0.0, 0.0, 0.0]  # of each plane
        self._slow = 0  # frames in a row that came as far apart as stills

    def clean(self, frame: AnyFrame, stamp: float, controls: Controls) -> AnyFrame:
        """A new frame, or this very one if there is nothing to do."""
        snow, denoise = (controls.snow, controls.denoise) if controls.enabled else (0.0, 0.0)
        self.notice = ""
        if not (snow or denoise) or min(frame.shape) < cleaning.SMALLEST:
            self._past = None
            return frame
        past, cut = self._past, self._cuts.check(frame, stamp)
        planes = [dense_rows(each) for each in ([frame.pixels] if isinstance(frame, Frame) else frame.planes)]
        extra_bits = 0 if isinstance(frame, Frame) else frame.peak.bit_length() - 8
        threads = _threads_for(planes[0])
        sketch = cleaning.Sketch.of(planes[0], extra_bits, threads)
        self._slow = self._slow + 1 if past and stamp - past.stamp >= STILLS_INTERVAL_S else 0
        self.notice = NO_VIDEO if self._slow > 1 else self.notice
        if not past or cut or self._slow or _layout(planes) != _layout(past.planes):
            self._past = _Past(sketch, [np.array(each, order="C") for each in planes], stamp)
            self._flow = None  # OpenCV's remembers the size that it last worked on
            return frame
        self._flow = self._flow or cleaning.Flow()
        flow = self._flow.between(sketch, past.sketch)
        if denoise:
            shown = [self._denoised(frame, n, planes[n], past, flow, extra_bits, denoise) for n in range(len(planes))]
        else:
            shown = [np.array(each, order="C") for each in planes]
        if snow:
            ceilings = cleaning.find_snow(sketch, past.sketch, flow, threads)
            if frame.mask:
                ceilings[frame.mask.touched(frame.shape, sketch.factor)] = 255
            cleaning.remove_snow(shown[0], extra_bits, sketch.factor, ceilings, snow, threads)
        self._past = _Past(sketch, shown, stamp)
        if isinstance(frame, Frame):
            return dataclasses.replace(frame, pixels=shown[0])
        return dataclasses.replace(frame, planes=tuple(shown))

    def _denoised(
        self, frame: AnyFrame, number: int, plane: Array, past: _Past, flow: Array, extra_bits: int, amount: float
    ) -> Array:
        block = -(-frame.shape[0] // plane.shape[0]), -(-frame.shape[1] // plane.shape[1])
        kept = frame.mask.runs(frame.shape, block, True) if frame.mask else None
        motions, limits = (
            cleaning.tile_motions(flow, past.sketch, plane.shape),
            cleaning.gate(self._noise[number], amount),
        )
        threads = _threads_for(plane)
        result, noise = cleaning.denoise(plane, past.planes[number], extra_bits, motions, limits, kept, threads)
        self._noise[number] += 0.4 * (noise - self._noise[number])
        return result


def _threads_for(plane: Array) -> int:
    return threads_for((_WORK_A_PIXEL * plane.shape[0], plane.shape[1]))


def _layout(planes: list[Array]) -> list[object]:
    return [(each.shape, each.dtype) for each in planes]


def clean_clip(clip: Sequence[Pixels], snow: float, denoise: float) -> list[Pixels]:
    """Images that are the frames of one video."""
    cleaner, controls = Cleaner(), Controls(snow=snow, denoise=denoise)
    return [cleaner.clean(Frame(each), number / 30, controls).packed().pixels for number, each in enumerate(clip)]
