"""The files that belong to an image or a video by their name: telemetry subtitles, world files and XMP."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

SUBTITLES = (".srt", ".ass", ".ssa", ".vtt")
_WORLD_FILES = {".tif": ".tfw", ".tiff": ".tfw", ".jpg": ".jgw", ".jpeg": ".jgw", ".png": ".pgw", ".bmp": ".bpw"}
_WORLD_SUFFIXES = {*_WORLD_FILES.values(), *(f"{suffix}w" for suffix in _WORLD_FILES)}
# What follows the owner's stem or its whole name. Subtitles may name their language.
_TAIL = re.compile(
    r"(?i)(\.[a-z]{2,3}(?<!mp4|mov|mkv|avi))?\.(srt|ass|ssa|vtt)$|\.(xmp|prj|wld|aux\.xml|"
    + "|".join(suffix[1:] for suffix in sorted(_WORLD_SUFFIXES))
    + ")$"
)
_CUE = re.compile(rb"(?m)^Dialogue:[^,\n]*,[^,\n]*,[^,\n]*|^.*-->.*")
_TIME = re.compile(rb"(?:(\d+):)?(\d\d):(\d\d)([.,])(\d+)")


def find_sidecars(owners: Iterable[Path], candidates: Iterable[Path]) -> dict[Path, list[Path]]:
    """By owner, for those that have any."""
    by_name = defaultdict(list)
    for file in candidates:
        if tail := _TAIL.search(file.name):
            by_name[file.parent, file.name[: tail.start()]].append(file)
    found = {owner: by_name[owner.parent, owner.stem] + by_name[owner.parent, owner.name] for owner in owners}
    return {owner: files for owner, files in found.items() if files}


def sidecar_name(sidecar: Path, owner: Path, output: Path) -> Path:
    """Under the output's name. A world file's suffix follows the image's format."""
    if sidecar.name.startswith(f"{owner.name}."):
        return output.with_name(output.name + sidecar.name.removeprefix(owner.name))
    if sidecar.suffix.lower() in _WORLD_SUFFIXES and output.suffix.lower() != owner.suffix.lower():
        return output.with_suffix(_WORLD_FILES.get(output.suffix.lower(), ".wld"))
    return output.with_name(output.stem + sidecar.name.removeprefix(owner.stem))


def subtitles_from(data: bytes, start: float) -> bytes:
    """For a video that begins `start` seconds into its source. The cues before that are left with no length."""

    def earlier(time: re.Match[bytes]) -> bytes:
        hours, minutes, seconds, mark, fraction = time.groups(b"0")
        scale = 10 ** len(fraction)
        ticks = (3600 * int(hours) + 60 * int(minutes) + int(seconds)) * scale + int(fraction)
        whole, part = divmod(max(0, ticks - round(start * scale)), scale)
        clock = b"%0*d:%02d:%02d" % (len(time[1] or b"00"), whole // 3600, whole // 60 % 60, whole % 60)
        return clock + mark + b"%0*d" % (len(fraction), part)

    return _CUE.sub(lambda cue: _TIME.sub(earlier, cue[0]), data)
