"""Runs both passes over every camera of a recording."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cluie_ros
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.correction.detail import contrast_in_effect
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Playback, Recording, Window
from cluie_ros.kernels.native.machine import describe_machine
from cluie_ros.metrics.quality import VARIANTS
from cluie_ros.report.comparison import WIDTH, Comparison
from cluie_ros.report.references import open_references, reference_topic
from cluie_ros.report.timing import Messages, time_over_dds, time_together
from cluie_ros.report.verdict import answer, verdict
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.survey import replays_for
from cluie_ros.weights.file import weights_label

REPORT_VERSION = 1
NAMED_DROPOUTS = 5


@dataclass(frozen=True)
class EvaluationRequest:
    topics: list[str] | None
    reference: str | None
    window: Window
    parameters: Parameters  # the node's, for the paced pass
    paced_seconds: float
    live: bool
    stereo: bool = False


def _timings(recording: Recording, tracks: list[str], request: EvaluationRequest) -> dict[str, dict[str, Any]]:
    """Of every frame, whatever the stride."""
    window = Window(request.window.start, min(request.window.duration, request.paced_seconds))

    def messages(track: str) -> Messages:
        within = ((time, message) for time, message in recording.messages(track, window) if time >= window.start)
        return progress(within, f"{track}, paced", recording.expected(track, window))

    if request.live:
        timings = {track: time_over_dds(messages(track), request.parameters) for track in tracks}
    else:
        timings = time_together({track: messages(track) for track in tracks}, request.parameters)
    return {track: timing | {"cameras": len(tracks)} for track, timing in timings.items()}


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
    for sample in progress(recording.samples(track, playback), track, recording.expected(track, request.window)):
        comparison.add(sample)
    if not playback.frames:
        return recording.nothing_read(track, playback)
    notes = [f"{complaint}." for complaint in filter(None, [*playback.complaints(), replay.notice])]
    lacking = {
        "had no reference": comparison.unreferenced - comparison.misfitting - len(unreadable),
        "had a reference of another size": comparison.misfitting,
        "had a reference that can't be read": len(unreadable),
    }
    notes += [f"{count} of {playback.frames} frames {why}." for why, count in lacking.items() if count]
    if recording.stills:
        notes.append("The images were taken as stills.")
        recording.advice.append("Give --fps to measure steadiness, tracking and time.")
    elif replay.native:
        notes.append("The node doesn't run at native size, so time was not measured.")
    counts = {"frames": playback.frames, "bad_frames": playback.faults.total(), "notes": notes, "timing": None}
    bounds = recording.bounds()
    if bounds:
        bounds = window.start or bounds[0], min(window.end, bounds[1])
    figures = comparison.figures(bounds)
    return counts | figures | {"outage": _outage(figures["dropouts"]), "snapshots": comparison.snapshots()}


def _outage(dropouts: list[tuple[float, float]]) -> str:
    """Times count from the recording's first image."""
    places = [
        f"for the first {end - start:.1f} s" if start < 0 else f"from {start:.1f} to {end:.1f} s"
        for start, end in dropouts[:NAMED_DROPOUTS]
    ]
    if len(dropouts) > NAMED_DROPOUTS:
        places.append(f"and in {len(dropouts) - NAMED_DROPOUTS} more places")
    return f"There is no image {', '.join(places)}." if places else ""


def _name(enhancer: Enhancer) -> str:
    return "the saved colour map" if enhancer.held is not None else "CLUIE" if enhancer.backend else "auto-levels"


def evaluate(recording: Recording, enhancer: Enhancer, request: EvaluationRequest) -> dict[str, Any]:
    """The report; each camera's `snapshots` are for the page alone."""
    reference = reference_topic(recording, request.reference) if request.reference else None
    tracks = [track for track in recording.tracks(request.topics) if track != reference]
    if request.reference and len(tracks) != 1:
        raise CluieError(f"a reference goes with one other camera; choose with --topic from: {', '.join(tracks)}")
    parameters, name = request.parameters, _name(enhancer)
    playbacks = {
        track: Playback(request.window, parameters.bit_depth or recording.bit_depth(track), planar=True)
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
        "weights": enhancer.weights
        and f"weights {Path(weights_label(parameters.weights)).name} (terms: {enhancer.method['terms']})",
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
