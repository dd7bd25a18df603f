"""The frames that a map is fitted to."""

import dataclasses
import logging
from collections.abc import Iterator

from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.io.recordings import Playback, Recording, Sample, Window
from cluie_ros.io.recordings.base import RangeOf

log = logging.getLogger(__name__)

VIDEO_INTERVAL_S = 0.5  # between the frames that are taken, at least
MOST_FRAMES = 240  # about; all but a folder that is searched for a chart are thinned to so many


class Footage:
    """One camera of the input, in the working space."""

    def __init__(self, recording: Recording, topic: str | None, window: Window, bit_depth: int) -> None:
        self.recording = recording
        self.track, *others = recording.tracks([topic] if topic else None)
        if others:
            raise CluieError(f"a map is of one camera; choose with --topic from {', '.join([self.track, *others])}")
        self.bit_depth = bit_depth or recording.bit_depth(self.track)
        self._window = window

    def samples(self, thinned: bool = False, range_of: RangeOf | None = None) -> Iterator[tuple[str, Sample]]:
        """Every image unless they are `thinned`, or frames from all through a recording. Each has a name to go by."""
        recording, track = self.recording, self.track
        stride = (recording.expected(track, self._window) or 0) // MOST_FRAMES if thinned or not recording.stills else 1
        if not recording.stills:
            stride = max(stride, round(VIDEO_INTERVAL_S * recording.rate(track)))
        window = dataclasses.replace(self._window, stride=max(1, stride))
        playback = Playback(window, self.bit_depth, planar=True, range_of=range_of)
        for sample in progress(recording.samples(track, playback), track, recording.expected(track, window)):
            yield sample.header.frame_id if recording.stills else f"{sample.time:.1f} s", sample
        if not playback.frames:
            raise recording.nothing_read(track, playback)
        for line in (*recording.notes, *recording.losses, *playback.complaints()):
            log.warning("%s", line, extra={"once": True})
