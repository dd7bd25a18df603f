"""Colour maps that are settled before a recording is played: one for a whole survey, or one for both cameras."""

import copy
import dataclasses
import logging
import math
from collections.abc import Iterable, Mapping

from cluie_ros.base.by_stamp import ByStamp
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame, Frame, masked
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.grid import IDENTITY, LEVELS_SIZE, shrink
from cluie_ros.enhancer import HELD_IMAGES, Enhancer
from cluie_ros.io.messages import FrameMeta
from cluie_ros.io.recordings import Playback, Recording, Sample
from cluie_ros.stream.cleaner import NO_VIDEO
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.replay import CORRECTION_INTERVAL_S, Replay
from cluie_ros.stream.result import Filtered

log = logging.getLogger(__name__)


class SettledReplay(Replay):
    """Gives each frame of a stereo pair what the first camera's frame of its stamp got, or else the nearest one."""

    def __init__(self, enhancer: Enhancer, settled: ByStamp[Filtered], controls: Controls | None = None) -> None:
        super().__init__(enhancer, controls=controls)
        self._settled = settled

    @property
    def _runs_on_whole_frames(self) -> bool:
        return False

    def _correct(self, frame: AnyFrame, meta: FrameMeta) -> Filtered:
        self._filter.cuts.check(frame, meta.stamp)
        self._move_clock(meta.stamp)
        return self._settled.at(meta.stamp, math.inf) or Filtered()


def _samples(recording: Recording, track: str, playback: Playback, stride: int) -> Iterable[Sample]:
    window = dataclasses.replace(playback.window, stride=stride)
    samples = recording.samples(track, Playback(window, playback.bit_depth, planar=True))
    return progress(samples, f"{track}, surveying", recording.expected(track, window))


def survey_frames(recording: Recording, playbacks: Mapping[str, Playback], enhancer: Enhancer) -> list[Frame]:
    """Small copies of frames from all through these cameras' recording."""
    smalls = []
    for track, playback in playbacks.items():
        stride = max(1, (recording.expected(track, playback.window) or 0) // (2 * HELD_IMAGES))
        kept, every = list[Frame](), 1
        for number, sample in enumerate(_samples(recording, track, playback, stride * playback.window.stride)):
            if number % every == 0:
                kept.append(Frame(shrink(masked(sample.frame, enhancer.mask), enhancer.size or LEVELS_SIZE)))
            if len(kept) > 4 * HELD_IMAGES:  # it holds more than it promised
                kept, every = kept[::2], 2 * every
        smalls += kept
    return smalls


def replays_for(
    recording: Recording, playbacks: Mapping[str, Playback], enhancer: Enhancer, controls: Controls, stereo: bool
) -> dict[str, Replay]:
    """A replay for each camera. With `stereo` the first two are a pair; a lone video holds both cameras itself."""
    interval = 0.0 if recording.stills else CORRECTION_INTERVAL_S
    if recording.stills:
        controls = dataclasses.replace(controls, smoothing=0.0)
    tracks = list(playbacks)
    if recording.stills and (controls.snow or controls.denoise):
        recording.notes.append(f"{NO_VIDEO.capitalize()}.")
        recording.advice.append("Give --fps if the images are one camera's frames.")
        controls = dataclasses.replace(controls, snow=0.0, denoise=0.0)
    if enhancer.held is not None:
        return {track: Replay(enhancer, controls=controls) for track in tracks}
    if stereo and len(tracks) < 2 and not recording.one_image:
        raise CluieError(f"--stereo needs two cameras, and there is only {tracks[0]}; name both with --topic")
    pair = tracks[:2] if stereo else []
    if len(pair) == 2:
        log.info("the stereo pair is %s and %s", *pair)
    replays: dict[str, Replay] = {}
    for group in filter(None, [pair, *([track] for track in tracks if track not in pair)]):
        if controls.hold:
            held = copy.copy(enhancer)
            smalls = survey_frames(recording, {track: playbacks[track] for track in group}, enhancer)
            held.held = ColourMap(enhancer.one_map(smalls) if smalls else IDENTITY)
            replays |= {track: Replay(held, controls=controls) for track in group}
        elif group is pair:
            leader, playback = Replay(enhancer, controls=controls, interval=interval, local=False), playbacks[pair[0]]
            settled = ByStamp[Filtered]()
            for result in map(leader.result, _samples(recording, pair[0], playback, playback.window.stride)):
                settled.add(
                    result.meta.stamp, Filtered(result.correction, result.state, result.correction_age, result.detail)
                )
            replays |= {track: SettledReplay(enhancer, settled, controls) for track in pair}
        else:
            replays[group[0]] = Replay(enhancer, controls=controls, interval=interval)
    return replays
