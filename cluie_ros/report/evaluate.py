"""Runs both ignores every camera of a recording."""

import dataclasses
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cluie_ros
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.correction.detail import contrast_in_effect
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Playback, Recording, Window
from cluie_ros.io.whereabouts import Given, Whereabouts
from cluie_ros.kernels.native.machine import describe_machine
from cluie_ros.metrics.quality import VARIANTS
from cluie_ros.report.comparison import WIDTH, Comparison
from cluie_ros.report.losses import Losses
from cluie_ros.report.references import open_references, reference_topic
from cluie_ros.report.timing import Messages, time_over_dds, time_together
from cluie_ros.report.verdict import answer, verdict
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.survey import replays_for
from cluie_ros.weights.file import weights_label

REPORT_VERSION = 1
# Without --all, a long recording is measured in stretches: so many, or fewer where there isn't room for them.
STRETCHES, STRETCH_FRAMES, LEAD_IN_S, ROOM = 24, 20, 0.6, 2
MOST_STILLS = 500


@dataclass(frozen=True)
class EvaluationRequest:
    topics: list[str] | None
    reference: str | None
    window: Window
    parameters: Parameters  # the node's, for the paced pass
    paced_seconds: float
    live: bool
    stereo: bool = False
    measures_all: bool = False
    given: Given = field(default_factory=Given)


class _Stretches(NamedTuple):
    """Which frames are measured. Each period has `length` of them in its middle."""

    period: int = 1
    length: int = 1
    lead_in: int = 0

    @classmethod
    def over(cls, frames: int, rate: float, stills: bool, measures_all: bool) -> "_Stretches":
        if measures_all or frames <= (MOST_STILLS if stills else ROOM * STRETCHES * STRETCH_FRAMES):
            return cls()
        if stills:
            return cls(-(-frames // MOST_STILLS))
        return cls(frames // STRETCHES, STRETCH_FRAMES, math.ceil(LEAD_IN_S * rate))

    def _place(self, number: int) -> int:
        return number % self.period - (self.period - self.length) // 2

    def measures(self, number: int) -> bool:
        return 0 <= self._place(number) < self.length

    def leads_in(self, number: int) -> bool:
        return -self.lead_in <= self._place(number) < 0


def _timings(recording: Recording, tracks: list[str], request: EvaluationRequest) -> dict[str, dict[str, Any]]:
    """Of every frame, whatever the stride."""
    window = Window(request.window.start, min(request.window.duration, request.paced_seconds))

    def messages(track: str) -> Messages:
        within = ((time, message) for time, message in recording.messages(track, window) if time >= window.start)
        return progress(within, f"{track}, paced", recording.expected(track, window))

    is_held = bool(request.parameters.hold or request.parameters.map)
    if request.live:
        timings = {track: time_over_dds(messages(track), request.parameters) for track in tracks}
    else:
        timings = time_together({track: messages(track) for track in tracks}, request.parameters)
    return {
        track: timing | {"cameras": len(tracks), "held": is_held}
        for track, timing in timings.items()
        if timing["frames_sent"]
    }


def _camera(
    recording: Recording,
    track: str,
    playback: Playback,
    replays: tuple[Replay, Replay | None],
    request: EvaluationRequest,
) -> dict[str, Any] | CluieError:
    (replay, uncleaned), unreadable = replays, list[str]()
    window, references = request.window, None
    if request.reference:
        references = open_references(recording, request.reference, window, track, unreadable)
    comparison = Comparison(replay, references, recording.stills, uncleaned)
    expected, losses = recording.expected(track, window), Losses()
    plan = _Stretches.over(expected or 0, recording.rate(track) / window.stride, recording.stills, request.measures_all)
    for number, sample in enumerate(progress(recording.samples(track, playback), track, expected)):
        losses.add(sample.time, sample.frame)
        if plan.measures(number):
            comparison.add(sample)
        elif plan.leads_in(number):
            comparison.lead_in(sample)
    if not playback.frames:
        return recording.nothing_read(track, playback)
    notes = [f"{complaint}." for complaint in filter(None, [*playback.complaints(), replay.notice])]
    lacking = {
        "had no reference": comparison.unreferenced - comparison.misfitting - len(unreadable),
        "had a reference of another size": comparison.misfitting,
        "had a reference that can't be read": len(unreadable),
    }
    notes += [f"{count} of {comparison.frames} frames {why}." for why, count in lacking.items() if count]
    stretches = None if comparison.frames == playback.frames else -(-comparison.frames // plan.length)
    if stretches:
        spread = "all through" if recording.stills else f"in {stretches} stretches all through the recording"
        notes.append(
            f"{comparison.frames} of {playback.frames} frames were measured, {spread}; losses were sought in all."
        )
        recording.advice.append("--all measures every frame.")
    if recording.stills:
        notes.append("The images were taken as stills.")
        recording.advice.append("Give --fps to measure steadiness, tracking and time.")
    elif replay.native:
        notes.append("The node doesn't run at native size, so time was not measured.")
    counts = {"frames": playback.frames, "bad_frames": playback.faults.total(), "notes": notes, "timing": None}
    bounds = recording.bounds()
    if bounds:
        bounds = window.start or bounds[0], min(window.end, bounds[1])
    lost = {"seconds": None, "dropouts": [], "outage": ""} if recording.stills else losses.figures(bounds)
    return counts | comparison.figures() | lost | {"stretches": stretches, "snapshots": comparison.snapshots()}


def _name(enhancer: Enhancer) -> str:
    return "the saved map" if enhancer.held is not None else "CLUIE" if enhancer.backend else "auto-levels"


def _weights(enhancer: Enhancer, parameters: Parameters) -> str | None:
    if not (terms := enhancer.method.get("terms")):
        return None
    made_by = "a map made by weights" if parameters.map else f"weights {Path(weights_label(parameters.weights)).name}"
    return f"{made_by} (terms: {terms})"


def evaluate(recording: Recording, enhancer: Enhancer, request: EvaluationRequest) -> dict[str, Any]:
    """The report; each camera's `snapshots` are for the page alone."""
    reference = reference_topic(recording, request.reference) if request.reference else None
    tracks = [track for track in recording.tracks(request.topics) if track != reference]
    if request.reference and len(tracks) != 1:
        raise CluieError(f"a reference goes with one other camera; choose with --topic from: {', '.join(tracks)}")
    parameters, name = request.parameters, _name(enhancer)
    whereabouts, held = Whereabouts(request.given, recording.dates), enhancer.held
    playbacks = {
        track: Playback(
            request.window,
            parameters.bit_depth or enhancer.bit_depth or recording.bit_depth(track),
            planar=True,
            range_of=whereabouts.ranges(recording) if held and held.needs_range else None,
        )
        for track in tracks
    }
    replays, uncleaned = replays_for(recording, playbacks, enhancer, parameters.controls(), request.stereo), {}
    if any(each.cleans for each in replays.values()):
        controls = dataclasses.replace(parameters.controls(), snow=0.0, denoise=0.0)
        uncleaned = replays_for(recording, playbacks, enhancer, controls, request.stereo)
    results = {t: _camera(recording, t, playbacks[t], (replays[t], uncleaned.get(t)), request) for t in tracks}
    cameras = {track: result for track, result in results.items() if not isinstance(result, CluieError)}
    failures = {track: str(result) for track, result in results.items() if isinstance(result, CluieError)}
    if not cameras:
        raise CluieError("; ".join(failures.values()))
    if not request.topics:
        failures |= {track: f"the recording holds no frame of {track}" for track in recording.empty_tracks()}
    if held and held.light and (complaint := whereabouts.complaint(held.light.usual_range)):
        recording.notes.append(f"{complaint}.")
    timed = request.paced_seconds and not recording.stills and not any(each.native for each in replays.values())
    timings = _timings(recording, list(cameras), request) if timed else {}
    for track, camera in cameras.items():
        camera["timing"] = timings.get(track)
        camera["verdict"] = verdict(camera["methods"], camera["timing"], camera["differences"], name)
        camera["answer"] = answer(camera["verdict"], name)
    window = {key: value if math.isfinite(value) else None for key, value in dataclasses.asdict(request.window).items()}
    return {
        "version": REPORT_VERSION,
        "cluie_ros": cluie_ros.__version__,
        "input": recording.path.resolve().name,
        "frames": sum(camera["frames"] for camera in cameras.values()),
        "bad_frames": sum(playback.faults.total() for playback in playbacks.values()),
        "unread_cameras": failures,
        "name": name,
        "stills": recording.stills,
        "truncated": bool(recording.losses),
        "losses": recording.losses,
        "notes": [*recording.notes, *failures.values()],
        "advice": list(dict.fromkeys(recording.advice)),
        "window": window,
        "enhancer": enhancer.summary,
        "weights": _weights(enhancer, parameters),
        "strength": enhancer.strength,
        "contrast": contrast_in_effect(enhancer.contrast, parameters.hold or request.stereo or enhancer.is_bare),
        "snow": parameters.snow,
        "denoise": parameters.denoise,
        "mask": enhancer.mask is not None,
        "hold": parameters.hold,
        "stereo": request.stereo,
        "measured_width": WIDTH,
        "variants": VARIANTS,
        "machine": describe_machine(),
        "topics": cameras,
    }
