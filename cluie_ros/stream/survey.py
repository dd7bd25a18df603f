"""Colour maps that are settled before a recording is played: one for a whole survey, or one for both eyes."""

import bisect
import dataclasses
import logging
from collections.abc import Iterable, Mapping

from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame, Frame, prepared
from cluie_ros.correction.grid import IDENTITY, LEVELS_SIZE, Correction, blend, shrink
from cluie_ros.enhancer import HELD_PICTURES, Enhancer
from cluie_ros.io.recordings import Playback, Recording, Sample
from cluie_ros.stream.cleaner import NO_VIDEO
from cluie_ros.stream.replay import CORRECTION_INTERVAL_S, Replay
from cluie_ros.stream.stream import Controls

log = logging.getLogger(__name__)

NEIGHBOURS = 16  # frames on each side among which the other eye's frame of the same stamp is sought


class SettledReplay(Replay):
    """Gives each sample the map of the leading camera's frame of its stamp, or else of the nearest one."""

    def __init__(
        self, enhancer: Enhancer, maps: list[tuple[float, int, Correction]], controls: Controls | None = None
    ) -> None:
        super().__init__(enhancer, controls=controls)
        self._maps = maps  # by time, with each frame's stamp; at the enhancer's strength already
        self._controls = dataclasses.replace(self._controls, strength=1.0)

    def play(self, sample: Sample, packed: bool = False) -> AnyFrame:
        place = bisect.bisect(self._maps, sample.time, key=lambda entry: entry[0])
        near = self._maps[max(0, place - NEIGHBOURS) : place + NEIGHBOURS]
        nearest = min(near, key=lambda entry: (entry[1] != sample.header.nanoseconds, abs(entry[0] - sample.time)))
        self._filter.saved_map = nearest[2]
        return super().play(sample, packed)


def _samples(recording: Recording, track: str, playback: Playback, stride: int) -> Iterable[Sample]:
    window = dataclasses.replace(playback.window, stride=stride)
    samples = recording.samples(track, Playback(window, playback.bit_depth, planar=True))
    return progress(samples, f"{track}, surveying", recording.expected(track, window))


def survey_frames(recording: Recording, playbacks: Mapping[str, Playback], enhancer: Enhancer) -> list[Frame]:
    """Small copies of frames from all through these cameras' recording."""
    smalls = []
    for track, playback in playbacks.items():
        stride = max(1, (recording.expected(track, playback.window) or 0) // (2 * HELD_PICTURES))
        kept, every = list[Frame](), 1
        for number, sample in enumerate(_samples(recording, track, playback, stride * playback.window.stride)):
            if number % every == 0:
                kept.append(Frame(shrink(prepared(sample.frame, enhancer.mask), enhancer.size or LEVELS_SIZE)))
            if len(kept) > 4 * HELD_PICTURES:  # it holds more than it promised
                kept, every = kept[::2], 2 * every
        smalls += kept
    return smalls


def replays_for(
    recording: Recording, playbacks: Mapping[str, Playback], enhancer: Enhancer, controls: Controls, stereo: bool
) -> dict[str, Replay]:
    """A replay for each camera. With `stereo` the first two are a pair; a lone video holds both eyes itself."""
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
    if stereo and len(tracks) < 2 and not recording.one_picture:
        raise CluieError(f"--stereo needs two cameras, and there is only {tracks[0]}; name both with --topic")
    pair = tracks[:2] if stereo else []
    if len(pair) == 2:
        log.info("the stereo pair is %s and %s", *pair)
    replays: dict[str, Replay] = {}
    for group in filter(None, [pair, *([track] for track in tracks if track not in pair)]):
        if controls.hold:
            smalls = survey_frames(recording, {track: playbacks[track] for track in group}, enhancer)
            maps = [(0.0, 0, blend(IDENTITY, enhancer.one_map(smalls), enhancer.strength) if smalls else IDENTITY)]
        elif group is pair:
            leader, playback = Replay(enhancer, controls=controls, interval=interval, local=False), playbacks[pair[0]]
            maps = [
                (each.time, each.header.nanoseconds, leader.correction(prepared(each.frame, enhancer.mask), each.stamp))
                for each in _samples(recording, pair[0], playback, playback.window.stride)
            ] or [(0.0, 0, IDENTITY)]
        else:
            replays[group[0]] = Replay(enhancer, controls=controls, interval=interval)
            continue
        replays |= {
            track: SettledReplay(enhancer, sorted(maps, key=lambda entry: entry[0]), controls) for track in group
        }
    return replays
