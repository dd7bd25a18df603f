"""Every control, as one row. The node's parameter, the launch argument, the flag and the page all come from that."""

import array
import dataclasses
import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from cluie_ros.backends import CHOICES
from cluie_ros.base.errors import CluieError
from cluie_ros.base.limits import MAX_SIDE, MAX_SIZE, MIN_SIZE
from cluie_ros.base.schema import KINDS, expect, suggestion
from cluie_ros.correction.detail import DEFAULT_CONTRAST
from cluie_ros.enhancer import MODES
from cluie_ros.io.messages import IMAGE_TYPES
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.supervisor import WorkerOptions

ROS_OWNED = ("use_sim_time", "start_type_description_service", "qos_overrides")  # prefixes of parameters not ours
MAX_CAMERAS = 16
PER_CAMERA = ("mask", "map", "strength", "hold")
_PER_CAMERA = (
    "name it as `cameras` does, with dots for slashes. A stereo pair's second camera has only a mask of its own"
)
BITRATE = 10_000_000
NAMESPACE = re.compile(r"/?[A-Za-z]\w*(/[A-Za-z]\w*)*", re.ASCII)


# Which commands have a flag for a parameter: all that enhance, those that enhance video, or `cluie stream` alone.
Flags = Literal["", "image", "video", "stream"]


@dataclass(frozen=True)
class Rule:
    description: str
    live: bool  # whether it can change while the node runs
    limits: tuple[float, float] | None
    choices: tuple[str, ...]
    flags: Flags = ""
    label: str = ""  # on the pilot's page, which has only those with one


def _parameter(
    default: Any,
    description: str,
    flags: Flags = "",
    *,
    live: bool = False,
    limits: tuple[float, float] | None = None,
    of: tuple[str, ...] = (),
    label: str = "",
) -> Any:
    return dataclasses.field(default=default, metadata={"rule": Rule(description, live, limits, of, flags, label)})


def _share(default: float, description: str, flags: Flags, label: str) -> Any:
    return _parameter(default, description, flags, live=True, limits=(0, 1), label=label)


@dataclass(frozen=True)
class Parameters:
    # The image.
    enabled: bool = _parameter(Controls.enabled, "False fades to the raw image.", live=True, label="On")
    mode: str = _parameter("cluie", "The network, or auto-levels, which read no weights.", "image", live=True, of=MODES)
    strength: float = _share(
        Controls.strength, "0 gives the input exactly, 1 the whole correction.", "image", "Strength"
    )
    contrast: float = _share(
        DEFAULT_CONTRAST,
        "Raises faint detail, to see further into haze. Under hold, stereo or a map it is 0 unless it is given.",
        "image",
        "Contrast",
    )
    smoothing: float = _parameter(
        Controls.smoothing, "Seconds over which the correction follows the scene.", "video", live=True, limits=(0, 10)
    )
    hold: bool = _parameter(
        Controls.hold,
        "One colour matrix for every frame, for SLAM and photogrammetry.",
        "video",
        live=True,
        label="Hold",
    )
    map: str = _parameter("", "A saved colour matrix to give every frame; it needs no network.", "image", live=True)
    mask: str = _parameter(
        "", "What isn't the scene: an image that is white on the scene, or rectangles as X,Y,W,H.", "image", live=True
    )
    snow: float = _share(Controls.snow, "Takes out marine snow; 0 leaves it.", "video", "Snow")
    denoise: float = _share(Controls.denoise, "Takes out the camera's noise; 0 leaves it.", "video", "Denoise")

    # Inference.
    backend: str = _parameter(WorkerOptions.backend, "The back end to try first.", "image", of=CHOICES)
    weights: str = _parameter(
        "", "open (for any use), research or photo (non-commercial), or a file; empty is open.", "image"
    )
    size: int = _parameter(
        0,
        f"Side of the square that the network sees, from {MIN_SIZE}; 0 suits the back end.",
        "image",
        limits=(0, MAX_SIZE),
    )
    threads: int = _parameter(0, "CPU threads for the network; 0 is one a core.", "image", limits=(0, 256))
    correction_rate: float = _parameter(
        0.0, "Corrections a second; 0 runs the network when the scene changes.", "stream", live=True, limits=(0, 1000)
    )
    max_correction_age: float = _parameter(
        Controls.max_age,
        "Seconds after which a correction gives way to auto-levels.",
        "stream",
        live=True,
        limits=(0.1, 600),
    )
    worker_timeout: float = _parameter(
        WorkerOptions.timeout, "Seconds of silence after which the worker counts as hung.", "stream", limits=(0.1, 600)
    )

    # The cameras.
    cameras: tuple[str, ...] = _parameter((), "The namespaces of several cameras; unset for one.")
    stereo: bool = _parameter(False, "The first two cameras are a pair, and share one colour matrix.")
    transport: str = _parameter(
        "auto", "Which form of the camera's topic to read.", of=("auto", "prefer_compressed", *IMAGE_TYPES.values())
    )
    reliability: str = _parameter(
        "auto", "Of the subscription; auto matches the camera.", of=("auto", "reliable", "best_effort")
    )
    bit_depth: int = _parameter(
        0, "Bits that 16-bit data fills, from 8; 0 judges by the frames.", "video", limits=(0, 16)
    )
    lazy: bool = _parameter(False, "Subscribes to the camera only while someone listens.", live=True)

    # The node's outputs.
    encoding: str = _parameter(
        "auto",
        "Of enhanced/image; auto keeps the camera's channel order.",
        live=True,
        of=("auto", "mono8", "bgr8", "rgb8"),
    )
    fallback: str = _parameter(
        "show", "What becomes of a frame that lacks the network's whole correction.", live=True, of=("show", "drop")
    )
    lifecycle: bool = _parameter(False, "Makes it a managed node, which waits to be configured and activated.")
    jpeg_quality: int = _parameter(80, "Of the JPEG output.", live=True, limits=(1, 100))
    jpeg_max_width: int = _parameter(0, "Wider JPEGs are scaled down; 0 is no limit.", live=True, limits=(0, MAX_SIDE))
    jpeg_max_rate: float = _parameter(0.0, "The most JPEGs a second; 0 is no limit.", live=True, limits=(0, 1000))

    # The video link.
    source: str = _parameter(
        "", "Video to read in place of a topic: udp://ADDRESS:PORT, rtsp://..., /dev/videoN or a file."
    )
    send_to: str = _parameter(
        "", "Where to send the enhanced video: udp://HOST:PORT or rtsp://HOST:PORT/PATH, split by commas.", "stream"
    )
    bitrate: int = _parameter(
        BITRATE, "The most bits a second of the enhanced video.", "stream", limits=(100_000, 200_000_000)
    )
    save_to: str = _parameter(
        "", "A folder for the raw and the enhanced video, and stills, under dated names.", "stream"
    )
    view_port: str = _parameter("", "Serves the pilot's page: PORT on 127.0.0.1, or HOST:PORT.", "stream")
    allow_origin: str = _parameter("", "Sites that may frame the page and use its routes, split by commas.", "stream")

    contrast_is_given: bool = False
    own: tuple[tuple[str, Any], ...] = ()  # what single cameras have in the place of the above, as (CAMERA.NAME, value)

    def __post_init__(self) -> None:
        expect(not 0 < self.size < MIN_SIZE, "parameter size", self.size, f"0, or {MIN_SIZE} to {MAX_SIZE}")
        expect(not 0 < self.bit_depth < 8, "parameter bit_depth", self.bit_depth, "0, or 8 to 16")
        names = list(self.cameras)
        fit = all(map(NAMESPACE.fullmatch, names)) and len(set(names)) == len(names) <= MAX_CAMERAS
        expect(fit, "parameter cameras", names, f"up to {MAX_CAMERAS} different namespaces, such as [front, /rov/down]")
        expect(not self.stereo or len(names) >= 2, "parameter cameras", names, "[left, right], since stereo is true")
        for name, _ in self.own:
            if name not in self.own_names():
                raise CluieError(f"parameter {name} is for no camera of {names}; {_PER_CAMERA}")
        if self.fallback == "drop" and self.mode == "levels" and not self.map:
            raise CluieError("fallback drop would publish nothing in mode levels, which has no network; change one")

    def own_names(self) -> list[str]:
        """Both cameras of a stereo pair go by the first one's, but for their masks."""
        return [
            f"{camera.strip('/').replace('/', '.')}.{name}"
            for number, camera in enumerate(self.cameras)
            for name in (["mask"] if self.stereo and number == 1 else PER_CAMERA)
        ]

    def own_name(self, number: int, name: str) -> str:
        """The parameter that sets `name` for the camera of that place."""
        if not self.own:
            return name
        if self.stereo and number == 1 and name != "mask":
            number = 0
        own = f"{self.cameras[number].strip('/').replace('/', '.')}.{name}"
        return own if own in dict(self.own) else name

    def of_camera(self, number: int) -> "Parameters":
        if not self.own:
            return self
        return dataclasses.replace(self, **{name: self.value(self.own_name(number, name)) for name in PER_CAMERA})

    def of_cameras(self) -> list["Parameters"]:
        return [self.of_camera(number) for number in range(max(1, len(self.cameras)))]

    def value(self, name: str) -> Any:
        """Empty for what a camera doesn't have of its own."""
        return getattr(self, name) if name in RULES else dict(self.own).get(name, "")

    def changed(self, values: Mapping[str, object]) -> "Parameters":
        """A copy with these values, each checked."""
        own = dict(self.own) | {name: value for name, value in values.items() if is_a_cameras(name)}
        checked = {name: _checked(name, value) for name, value in values.items() if name not in own}
        kept = tuple((name, _checked(name, value)) for name, value in sorted(own.items()) if value != "")
        is_given = self.contrast_is_given or "contrast" in values
        return dataclasses.replace(self, **checked, own=kept, contrast_is_given=is_given)

    @property
    def linked(self) -> bool:
        """Whether any part of the video link is asked for."""
        return bool(self.source or self.send_to or self.view_port or self.save_to or self.allow_origin)

    def controls(self) -> Controls:
        alike = {field.name: getattr(self, field.name) for field in dataclasses.fields(Controls) if field.name in RULES}
        if not self.contrast_is_given:
            alike["contrast"] = None
        return Controls(max_age=self.max_correction_age, **alike)

    def notes(self) -> list[str]:
        """The settings that others leave with no effect."""
        cameras, found = self.of_cameras(), []
        if self.mode == "levels" or all(each.map for each in cameras):
            cause = "mode is levels" if self.mode == "levels" else "a saved map is in use"
            for name in ("backend", "weights", "size", "threads"):
                if getattr(self, name) != getattr(Parameters, name):
                    found.append(f"{name} is ignored, since {cause} and no network runs")
        if any(each.map and each.hold for each in cameras):
            found.append("hold is ignored, since a saved map is held already")
        if not (self.send_to or self.save_to) and self.bitrate != BITRATE:
            found.append("bitrate is ignored, since the enhanced video is neither sent nor saved")
        return found

    def worker_options(self) -> WorkerOptions:
        return WorkerOptions(self.backend, self.weights, self.size, self.threads, self.worker_timeout)


RULES: dict[str, Rule] = {
    field.name: field.metadata["rule"] for field in dataclasses.fields(Parameters) if field.metadata
}


def is_a_cameras(name: str) -> bool:
    return "." in name and name.rpartition(".")[2] in PER_CAMERA


def row_of(name: str) -> str:
    return name.rpartition(".")[2] if is_a_cameras(name) else name


def is_ours(name: str) -> bool:
    return name in RULES or name.startswith(ROS_OWNED)


def near_miss(name: str) -> str:
    """A warning, if a name that is none of ours looks like one of them misspelt."""
    close = difflib.get_close_matches(name.lower(), RULES, n=1, cutoff=0.8)
    return f"there is no parameter '{name}', so it is ignored; did you mean '{close[0]}'?" if close else ""


def _checked(given: str, value: Any) -> Any:
    if (name := row_of(given)) not in RULES:
        raise CluieError(f"there is no parameter '{name}'; {suggestion(name, RULES)}")
    rule, kind, where = RULES[name], type(getattr(Parameters, name)), f"parameter {given}"
    if kind is tuple:
        items = re.split(r"[\s,]+", value.strip("[] ")) if isinstance(value, str) else value or []
        expect(isinstance(items, list | tuple) and all(type(i) is str for i in items), where, value, "a list of names")
        return tuple(item.rstrip("/") for item in items if item)
    if name == "view_port" and type(value) is int:
        value = str(value or "")
    if name == "mask" and isinstance(value, list | tuple | array.array):  # YAML's way to write rectangles
        value = " ".join(map(str, value))
    if name in ("send_to", "allow_origin") and isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    # ROS tells 1 from 1.0, and people don't.
    if (kind is float and type(value) is int) or (kind is int and type(value) is float and value.is_integer()):
        value = kind(value)
    expect(type(value) is kind, where, value, KINDS[kind])
    if rule.limits:
        expect(rule.limits[0] <= value <= rule.limits[1], where, value, "{:g} to {:g}".format(*rule.limits))
    if rule.choices:
        value = value.strip().lower()
        if value not in rule.choices:
            raise CluieError(f"{where} is {value!r}; {suggestion(value, rule.choices)}")
    return value
