"""What becomes of each file of the input."""

import functools
import math
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cluie_ros.backends import Size
from cluie_ros.base.errors import CluieError
from cluie_ros.base.file_set import FileSet
from cluie_ros.io.bags.files import METADATA, storage_name
from cluie_ros.io.dive_folder import describe_files, walk
from cluie_ros.io.image_files.images import SUFFIXES, check_suffix, list_files
from cluie_ros.io.recordings import Window, kind_of
from cluie_ros.io.sidecars import find_sidecars, sidecar_name
from cluie_ros.io.video_files.videos import WRITABLE
from cluie_ros.io.whereabouts import Given
from cluie_ros.stream.parameters import Parameters


class Stretch(NamedTuple):
    length: float
    unit: str  # s of time, or m of track


@dataclass(frozen=True)
class EnhanceRequest:
    source: Path
    target: Path
    parameters: Parameters
    size: Size
    window: Window
    topics: list[str] | None
    fps: float | None
    stereo: bool
    side_by_side: bool
    pictures: str | None  # the suffix of the stills to take from a recording
    save_map: Path | None
    overwrite: bool
    every: Stretch | None = None
    given: Given = field(default_factory=Given)

    @property
    def holds(self) -> bool:
        """Whether one colour matrix is to be made for all of the input."""
        return (self.parameters.hold or bool(self.save_map)) and not self.parameters.map

    @property
    def one_transform(self) -> bool:
        return self.holds or self.stereo

    @functools.cached_property
    def settings(self) -> dict[str, object]:
        """For the record: every option that can change an output, but for the enhancer's own."""
        window = self.window
        return {
            **{name: getattr(self.parameters, name) for name in ("smoothing", "snow", "denoise", "bit_depth")},
            **{name: getattr(self, name) for name in ("holds", "stereo", "side_by_side", "topics", "fps")},
            "window": [window.start, window.duration if math.isfinite(window.duration) else None, window.stride],
            **({"every": "{:g}{}".format(*self.every)} if self.every else {}),
            **self.given.settings(),
        }


@dataclass
class Plan:
    images: dict[Path, Path] = field(default_factory=dict)  # each one's output
    recordings: dict[Path, Path] = field(default_factory=dict)  # likewise; with --pictures, the stills' folder
    copies: dict[Path, Path] = field(default_factory=dict)  # each output's source
    ignored: dict[Path, str] = field(default_factory=dict)  # with the reason
    doubtful: list[Path] = field(default_factory=list)  # images that are copied for their names alone
    clashes: list[str] = field(default_factory=list)  # for each input that is left out, as its output is another's


def is_video_name(path: Path) -> bool:
    return path.suffix.lower() in WRITABLE


def make_plan(request: EnhanceRequest) -> Plan:
    source, target, kind = request.source, request.target, kind_of(request.source)
    if request.every and not request.pictures:
        raise CluieError("--every chooses the frames that become stills; add --pictures jpg")
    if request.pictures and (is_video_name(target) or target.is_file()):
        raise CluieError(f"--pictures writes a folder, and {target} is a file's name; give a folder's")
    if kind == "folder" and not is_video_name(target):
        plan = _plan_folder(request)
    else:
        plan = Plan()
        if kind == "image":
            plan.images[source] = target / source.name if target.is_dir() else target
            check_suffix(plan.images[source])
        else:
            plan.recordings[source] = target
        if kind in ("image", "video"):
            _add_sidecars(plan, find_sidecars([source], list_files(source.parent)), request)
    if not plan.recordings and (request.topics or (request.fps and kind == "image")):
        raise CluieError("images are enhanced one by one; --topic is for bags, and --fps for a folder of frames")
    if not plan.recordings and request.pictures:
        raise CluieError(f"--pictures takes stills from a video or a bag, and {source} is neither")
    _protect_inputs(plan, request)
    _drop_clashes(plan, request)
    return plan


def _plan_folder(request: EnhanceRequest) -> Plan:
    source, target, window = request.source, request.target, request.window
    if target.is_file():
        raise CluieError(f"{target} is a file; a folder needs a folder, or a video, as its output")
    contents = walk(source, target)
    plan = Plan(ignored=contents.ignored)
    rate = request.fps or 1  # stills count as one a second
    chosen = [file for number, file in enumerate(contents.images) if window.start <= number / rate < window.end]
    plan.images = {file: target / file.relative_to(source) for file in chosen[:: window.stride]}
    unchosen = [file for file in contents.images if file not in plan.images]
    plan.ignored |= dict.fromkeys(unchosen, "left out by --start, --duration or --stride")
    plan.recordings = _video_outputs(contents.videos, request)
    plan.recordings |= {bag: _bag_output(bag, request) for bag in contents.bags}
    if not (plan.images or plan.recordings):
        notes = describe_files(source, contents.unused_by_a_reader() | plan.ignored)
        raise CluieError(
            " ".join([f"{source} holds no images to enhance ({', '.join(SUFFIXES)}), and no video or bag.", *notes])
        )
    if request.side_by_side:
        plan.ignored |= dict.fromkeys(contents.annotations, "ignored, as they don't fit a side-by-side image")
    else:
        plan.copies = {target / file.relative_to(source): file for file in contents.annotations}
        plan.doubtful = contents.doubtful
    _add_sidecars(plan, contents.sidecars, request)
    return plan


def _video_outputs(videos: list[Path], request: EnhanceRequest) -> dict[Path, Path]:
    """Each keeps its name. One of a kind that isn't written becomes .mp4, or gains that where the name is taken."""
    mirrored = {file: request.target / file.relative_to(request.source) for file in videos}
    if request.pictures:
        stems = Counter(output.with_suffix("") for output in mirrored.values())
        return {file: each if stems[each.with_suffix("")] > 1 else each.parent for file, each in mirrored.items()}
    outputs = {file: each if is_video_name(each) else each.with_suffix(".mp4") for file, each in mirrored.items()}
    wanted = Counter(outputs.values())
    for file, output in outputs.items():
        if wanted[output] > 1 and output != mirrored[file]:
            outputs[file] = Path(f"{mirrored[file]}.mp4")
    return outputs


def _bag_output(bag: Path, request: EnhanceRequest) -> Path:
    mirrored = request.target / bag.relative_to(request.source)
    if bag.name == METADATA:  # other files share its folder, so the copy gets one of its own
        return mirrored.with_name(Path(os.path.abspath(bag)).parent.name)
    return storage_name(mirrored).with_suffix("") if request.pictures and bag.is_file() else storage_name(mirrored)


def _add_sidecars(plan: Plan, sidecars: dict[Path, list[Path]], request: EnhanceRequest) -> None:
    outputs = plan.images if request.pictures else plan.images | plan.recordings
    for owner, files in sidecars.items():
        if owner in outputs and not (request.side_by_side and owner in plan.images):
            plan.copies |= {sidecar_name(file, owner, outputs[owner]): file for file in files}
    copied = set(plan.copies.values())
    left = [file for files in sidecars.values() for file in files if file not in copied]
    plan.ignored |= dict.fromkeys(left, "ignored, as they describe no output")
    # Beside its source, an output of the same stem has the sidecar already.
    plan.copies = {output: file for output, file in plan.copies.items() if not FileSet([file]).find(output)}


def _protect_inputs(plan: Plan, request: EnhanceRequest) -> None:
    """Not even --overwrite lets an output take an input's place."""
    depths = list_files(folder, recursive=True) if (folder := request.given.depth_folder) else []
    inputs = FileSet([*plan.images, *plan.recordings, *plan.copies.values(), *request.given.telemetry, *depths])
    outputs = [*plan.images.values(), *plan.recordings.values(), *plan.copies]
    for output in outputs:
        if inputs.find(output):
            raise CluieError(f"writing {output} would overwrite an input; choose another output")
    if request.save_map and (inputs.find(request.save_map) or FileSet(outputs).find(request.save_map)):
        raise CluieError(f"{request.save_map} is an input or another output; give the map its own name")


def _drop_clashes(plan: Plan, request: EnhanceRequest) -> None:
    """The first input to want an output gets it. Videos may share a folder of stills, whose names differ."""
    taken = FileSet()

    def is_free(source: Path, output: Path) -> bool:
        if request.pictures and source in plan.recordings and kind_of(source) == "video":
            output = output / f"{source.stem}_"
        if other := taken.add(output):
            plan.clashes.append(f"{source} was left out, as its output would be the same file as {other}; rename it")
        return not other

    plan.images = {source: output for source, output in plan.images.items() if is_free(source, output)}
    plan.recordings = {source: output for source, output in plan.recordings.items() if is_free(source, output)}
    plan.copies = {output: source for output, source in plan.copies.items() if is_free(source, output)}
