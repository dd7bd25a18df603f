"""What GET /state gives. docs/streaming.md lists the fields."""

import secrets

from cluie_ros.pilot.status import LinkStatus
from cluie_ros.stream.parameters import RULES, Parameters
from cluie_ros.stream.status import Activity, CameraStatus

CONTROLS = tuple(name for name, rule in RULES.items() if rule.label)
RUN = secrets.token_hex(4)  # by which the page tells that the program was restarted


def describe(camera: CameraStatus, link: LinkStatus, parameters: Parameters) -> dict[str, object]:
    source_trouble = "" if camera.activity is Activity.INACTIVE else link.source_trouble
    activity = source_trouble or camera.for_pilots()
    is_starved = not camera.activity.has_frames and camera.activity is not Activity.UNHEARD
    troubles = link.recording_troubles()
    is_recording = link.recording is not None and link.recording.state == "recording"
    return {
        "state": "; ".join([activity, *troubles, *(["recording"] if is_recording else [])]),
        "fine": camera.activity.fine and not (source_trouble or is_starved or troubles),
        "activity": activity,
        "warnings": [*link.warnings(), *filter(None, [camera.notice])],
        "rate": camera.input.rate,
        "delay_ms": 1e3 * (camera.latency + link.encoding_seconds),
        "lost_packets": link.source.lost_packets if link.source else 0,
        "recording": link.recording._asdict() if link.recording else None,
        "stills": bool(parameters.save_to),
        "mapped": camera.correction.mapped,
        "ended": bool(link.source and link.source.ended),
        "run": RUN,
        **{name: getattr(parameters, name) for name in CONTROLS},
        "contrast": camera.correction.contrast,
    }
