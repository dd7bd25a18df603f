"""One walk of a folder, which accounts for every file in it. `cluie enhance` and `cluie evaluate` share it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cluie_ros.base.provenance import is_enhanced
from cluie_ros.io.bags.files import (
    BAG_SUFFIXES,
    METADATA,
    ROS2_SUFFIXES,
    bag_files,
    holds_one_recording,
    storage_suffix,
)
from cluie_ros.io.image_files.annotations import Content, content_of
from cluie_ros.io.image_files.images import SUFFIXES, list_files, natural_key
from cluie_ros.io.sidecars import find_sidecars
from cluie_ros.io.video_files.videos import READABLE

NAMED_FILES = 20  # for each reason
UNKNOWN = "ignored, as no image, video or bag that can be read"
UNREADABLE = "left out, as a folder that can't be read"
ENHANCED = "ignored, as already enhanced by cluie_ros"

_LABEL_SUFFIXES = (".txt", ".xml", ".json", ".yaml", ".yml", ".csv", ".names", ".data")


@dataclass
class Contents:
    images: list[Path] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)
    bags: list[Path] = field(default_factory=list)  # each a bare file, a folder, or a folder's metadata.yaml
    annotations: list[Path] = field(default_factory=list)  # labels, masks and depth maps
    doubtful: list[Path] = field(default_factory=list)  # those of them that are known by their names alone
    sidecars: dict[Path, list[Path]] = field(default_factory=dict)  # by the image or video that they belong to
    ignored: dict[Path, str] = field(default_factory=dict)  # with the reason

    def unused_by_a_reader(self) -> dict[Path, str]:
        """Every file but the images, for whoever reads only those."""
        companions = [*self.annotations, *(file for files in self.sidecars.values() for file in files)]
        return (
            self.ignored
            | dict.fromkeys(companions, "ignored, as no photograph")
            | dict.fromkeys([*self.videos, *self.bags], "left out, as a recording of its own")
        )


def _is_media(file: Path) -> bool:
    return file.suffix.lower() in (*SUFFIXES, *READABLE) or storage_suffix(file) in BAG_SUFFIXES


def strays_in_bag(path: Path) -> list[Path]:
    """The files in a bag's folder that aren't the bag's."""
    if not path.is_dir():
        return []
    own = re.compile(r".*\.(mcap|db3)(\.zstd|-wal|-shm|-journal)?|metadata\.yaml")
    return [file for file in list_files(path, recursive=True) if file.parent != path or not own.fullmatch(file.name)]


def is_bag_folder(folder: Path) -> bool:
    """Whether it holds one bag, and no image, video or other bag."""
    lost_its_files = (folder / METADATA).is_file() and not bag_files(folder)
    return (lost_its_files or holds_one_recording(folder)) and not any(map(_is_media, strays_in_bag(folder)))


def _bag_of(file: Path, root: Path) -> Path | None:
    folder = file.parent
    if storage_suffix(file) in ROS2_SUFFIXES or (file.name == METADATA and bag_files(folder)):
        if folder != root and is_bag_folder(folder):
            return folder
        if (folder / METADATA).is_file() and holds_one_recording(folder):
            return folder / METADATA
    return file if storage_suffix(file) in BAG_SUFFIXES else None


def walk(root: Path, output: Path | None = None) -> Contents:
    """With its subfolders, but for hidden files and for an `output` folder that lies inside it."""
    files = list_files(root, recursive=True)
    if output and root.resolve() in output.resolve().parents:
        files = [file for file in files if output.resolve() not in (file.parent.resolve() / file.name).parents]
    found, others = Contents(), []
    for file in files:
        suffix = file.suffix.lower()
        if not file.is_symlink() and file.is_dir():
            found.ignored[file] = UNREADABLE
        elif not file.is_file():
            found.ignored[file] = "ignored, as a link to a folder or to nothing"
        elif _is_media(file) and is_enhanced(file):
            found.ignored[file] = ENHANCED
        elif bag := _bag_of(file, root):
            found.bags.append(bag)
        elif suffix in SUFFIXES:
            content = content_of(file, root)
            (found.images if content is Content.PHOTOGRAPH else found.annotations).append(file)
            if content is Content.DOUBTFUL:
                found.doubtful.append(file)
        elif suffix in READABLE:
            found.videos.append(file)
        else:
            others.append(file)
    found.bags = [bag for bag in dict.fromkeys(found.bags) if found.ignored.keys().isdisjoint(bag_files(bag))]
    found.sidecars = find_sidecars([*found.images, *found.videos], others)
    followers = {file for sidecars in found.sidecars.values() for file in sidecars}
    for file in others:
        if file in followers or any(bag in file.parents for bag in found.bags):  # a bag names its own strays
            continue
        if file.suffix.lower() in _LABEL_SUFFIXES:
            found.annotations.append(file)
        else:
            found.ignored[file] = UNKNOWN
    return found


def describe_files(root: Path, reasons: Mapping[Path, str]) -> list[str]:
    """A line for each reason, which names its files relative to `root`."""
    by_reason = defaultdict(list)
    for file in sorted(reasons, key=natural_key):
        by_reason[reasons[file]].append(file.relative_to(root).as_posix())
    lines = []
    for reason, names in by_reason.items():
        more = f", and {len(names) - NAMED_FILES} more" if len(names) > NAMED_FILES else ""
        lines.append(f"{reason[0].upper()}{reason[1:]}: {', '.join(names[:NAMED_FILES])}{more}.")
    return lines
