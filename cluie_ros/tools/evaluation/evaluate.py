"""Runs both passes over every camera of a recording."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import cluie_ros
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Playback, Recording, Window
from cluie_ros.kernels.native.machine import describe_machine
from cluie_ros.metrics.quality import VARIANTS
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.survey import replays_for
from cluie_ros.tools.evaluation.comparison import WIDTH, Comparison
from cluie_ros.tools.evaluation.references import open_references, reference_topic
from cluie_ros.tools.evaluation.timing import time_in_process, time_over_dds
from cluie_ros.tools.evaluation.verdict import verdict

REPORT_VERSION = 1


@dataclass(frozen=True)
class Assignment:
    topics: list[str] | None
    reference: str | None
    window: Window
    parameters: Parameters  # the node's, for the paced pass
    paced_seconds: float
    live: bool
    stereo: bool = False


def _timing(recording: Recording, track: str, request: Assignment) -> dict[str, Any]:
    """Of every frame, whatever the stride."""
    window = Window(request.window.start, min(request.window.duration, request.paced_seconds))
    within = ((time, message) for time, message in recording.messages(track, window) if time >= window.start)
    messages = progress(within, f"{track}, paced", recording.expected(track, window))
    if request.live:
        return time_over_dds(messages, request.parameters)
    return time_in_process(messages, track, request.parameters)


def _camera(
    recording: Recording, track: str, playback: Playback, replay: Replay, request: Assignment
) -> dict[str, Any] | CluieError:
    notes = []
    references = open_references(recording, request.reference, request.window) if request.reference else None
    comparison = Comparison(replay, references, recording.stills)
    for sample in progress(recording.samples(track, playback), track, recording.expected(track, request.window)):
        comparison.add(sample)
    if not playback.frames:
        return recording.nothing_read(track, playback)
    notes += [f"{complaint}." for complaint in playback.complaints()]
    if comparison.unreferenced:
        notes.append(f"{comparison.unreferenced} of {playback.frames} frames had no reference of their own size.")
    timing = None
    if recording.stills:
        notes.append("The pictures were taken as stills; give --fps to measure steadiness, tracking and time.")
    elif replay.native:
        notes.append("The node doesn't run at native size, so time was not measured.")
    elif request.paced_seconds:
        timing = _timing(recording, track, request)
    figures = comparison.figures()
    counts = {"frames": playback.frames, "bad_frames": playback.faults.total()}
    summary = {"verdict": verdict(figures["methods"], timing, figures["differences"]), "notes": notes, "timing": timing}
    return counts | summary | figures | {"snapshots": comparison.snapshots()}


def evaluate(recording: Recording, enhancer: Enhancer, request: Assignment) -> dict[str, Any]:
    """The report; each camera's `snapshots` are for the page alone."""
    reference = reference_topic(recording, request.reference) if request.reference else None
    tracks = [track for track in recording.tracks(request.topics) if track != reference]
    if request.reference and len(tracks) != 1:
        raise CluieError(f"a reference goes with one other camera; choose with --topic from: {', '.join(tracks)}")
    parameters = request.parameters
    playbacks = {track: Playback(request.window, parameters.bit_depth, planar=True) for track in tracks}
    replays = replays_for(recording, playbacks, enhancer, parameters.controls(), request.stereo)
    results = {track: _camera(recording, track, playbacks[track], replays[track], request) for track in tracks}
    cameras = {track: result for track, result in results.items() if not isinstance(result, CluieError)}
    failures = [str(result) for result in results.values() if isinstance(result, CluieError)]
    if not cameras:
        raise CluieError("; ".join(failures))
    window = {key: value if math.isfinite(value) else None for key, value in dataclasses.asdict(request.window).items()}
    return {
        "version": REPORT_VERSION,
        "cluie_ros": cluie_ros.__version__,
        "input": recording.path.resolve().name,
        "frames": sum(camera["frames"] for camera in cameras.values()),
        "bad_frames": sum(camera["bad_frames"] for camera in cameras.values()),
        "truncated": bool(recording.losses),
        "losses": recording.losses,
        "notes": recording.notes + failures,
        "window": window,
        "enhancer": enhancer.summary,
        "weights": enhancer.weights,
        "strength": enhancer.strength,
        "contrast": enhancer.contrast,
        "mask": enhancer.mask is not None,
        "hold": parameters.hold,
        "stereo": request.stereo,
        "measured_width": WIDTH,
        "variants": VARIANTS,
        "machine": describe_machine(),
        "topics": cameras,
    }
