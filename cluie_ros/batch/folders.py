"""Sorts a folder's files into pictures, videos, a data set's labels, and the rest."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.io.picture_files.pictures import SUFFIXES, list_files
from cluie_ros.io.video_files.videos import READABLE, WRITABLE

_LABEL_SUFFIXES = (".txt", ".xml", ".json", ".yaml", ".yml", ".csv", ".names", ".data")
# Where VOC, COCO and YOLO keep labels that are themselves pictures.
_LABEL_FOLDERS = re.compile(r"(?i)segmentation(class|object)\w*|annotations|labels|masks|(panoptic|stuff)_\w+")


class Contents(NamedTuple):
    pictures: list[Path]
    videos: list[Path]
    labels: list[Path]
    others: list[Path]


def contents(source: Path, target: Path) -> Contents:
    """With its subfolders, but for what an earlier run left in `target`."""
    inside, found = source.resolve() in target.resolve().parents, Contents([], [], [], [])
    for file in list_files(source, recursive=True):
        if inside and target.resolve() in file.parent.resolve().joinpath(file.name).parents:
            continue
        suffix = file.suffix.lower() if file.is_file() else ""
        drawn = suffix == ".png" and any(map(_LABEL_FOLDERS.fullmatch, file.relative_to(source).parts[:-1]))
        if suffix in _LABEL_SUFFIXES or drawn:
            found.labels.append(file)
        else:
            (found.pictures if suffix in SUFFIXES else found.videos if suffix in READABLE else found.others).append(
                file
            )
    return found


def video_jobs(videos: list[Path], source: Path, target: Path) -> dict[Path, Path]:
    """Each keeps its name. One of a kind that isn't written gets .mp4 after that, and so takes no other's."""
    outputs = {file: target / file.relative_to(source) for file in videos}
    jobs = {file: out if out.suffix.lower() in WRITABLE else out.with_suffix(".mp4") for file, out in outputs.items()}
    wanted = list(jobs.values())
    jobs |= {
        file: Path(f"{outputs[file]}.mp4")
        for file, out in jobs.items()
        if out != outputs[file] and wanted.count(out) > 1
    }
    if clashes := {file.resolve() for file in videos} & {out.resolve() for out in jobs.values()}:
        raise CluieError(f"writing {min(clashes)} would overwrite an input; choose another output")
    return jobs


def copy_labels(labels: list[Path], source: Path, target: Path) -> None:
    for file in labels:
        with atomic.staged(target / file.relative_to(source)) as draft:
            shutil.copyfile(file, draft)
