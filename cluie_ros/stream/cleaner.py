"""Takes marine snow and noise out of one camera's frames. It uses only the past, and so holds no frame back."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluie_ros.base.arrays import Array, Picture
from cluie_ros.base.frame import AnyFrame, Frame
from cluie_ros.correction import cleaning
from cluie_ros.correction.grid import dense_rows, threads_for
from cluie_ros.stream.controls import STILLS_INTERVAL_S, Controls
from cluie_ros.stream.cuts import CutDetector

NO_VIDEO = "snow and noise can only be taken out of video, so these pictures keep theirs"
_EASED = (
    "",
    "this computer is too busy to take out noise as well as snow",
    "this computer is too busy to clean the picture",
)
_WORK_A_PIXEL = 3  # against applying a correction, so that it is worth a second thread sooner
_BUSY, _FREE = 0.85, 0.65  # shares of the time between frames
_SETTLING, _REST = 0.5, 5.0  # seconds after a change of effort, before it is lowered again; and raised


class _Past(NamedTuple):
    sketch: cleaning.Sketch
    planes: list[Array]  # as they were shown
    stamp: float


class Cleaner:
    def __init__(self) -> None:
        self.notice = ""  # why it does less than it was asked to
        self._eased, self._eased_at = 0, -math.inf  # 1 leaves the noise, and 2 the snow too
        self._loads, self._saved = [0.0] * 3, [0.0] * 3  # for each step of easing: the load before it, and its gain
        self._cuts = CutDetector()
        self._flow: cleaning.Flow | None = None
        self._past: _Past | None = None
        self._noise = [0.0, 0.0, 0.0]  # of each plane
        self._slow = 0  # frames in a row that came as far apart as stills

    def pace(self, load: float, now: float) -> None:
        """A live driver says what share of the time between frames it spends on one."""
        since = now - self._eased_at
        if since < _SETTLING:
            self._saved[self._eased] = self._loads[self._eased] - load
        elif load > _BUSY and self._eased < 2:
            self._eased += 1
            self._eased_at = now
            self._loads[self._eased] = load
        elif self._eased and since > _REST and self._has_room(load, since):
            self._eased -= 1
            self._eased_at = now

    def _has_room(self, load: float, since: float) -> bool:
        """For what the last easing saved; or, after a long rest, at all, since that figure may be out of date."""
        saved = 0.0 if since > 6 * _REST else max(self._saved[self._eased], 0)
        return load + saved < _FREE

    def clean(self, frame: AnyFrame, stamp: float, controls: Controls) -> AnyFrame:
        """A new frame, or this very one if there is nothing to do."""
        snow, denoise = (controls.snow, controls.denoise) if controls.enabled else (0.0, 0.0)
        eased = self._eased if self._eased == 2 or (snow and denoise) else 0
        self.notice = _EASED[eased] if snow or denoise else ""
        if not (snow or denoise) or eased == 2 or min(frame.shape) < cleaning.SMALLEST:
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
        if denoise and not eased:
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


def clean_clip(clip: Sequence[Picture], snow: float, denoise: float) -> list[Picture]:
    """Pictures that are the frames of one video."""
    cleaner, controls = Cleaner(), Controls(snow=snow, denoise=denoise)
    return [cleaner.clean(Frame(each), number / 30, controls).packed().pixels for number, each in enumerate(clip)]
