"""Which files make up a bag."""

import re
from pathlib import Path

ROS2_SUFFIXES = (".mcap", ".db3")
BAG_SUFFIXES = (*ROS2_SUFFIXES, ".bag")
METADATA = "metadata.yaml"


def storage_name(path: Path) -> Path:
    """x.mcap for x.mcap.zstd, and x.bag for the x.bag.active that a killed recorder leaves."""
    return path.with_suffix("") if path.suffix in (".zstd", ".active") else path


def storage_suffix(path: Path) -> str:
    return storage_name(path).suffix


def bag_files(path: Path) -> list[Path]:
    """Of a bare file, or of a folder or its metadata.yaml."""
    folder = path.parent if path.name == METADATA else path
    if not folder.is_dir():
        return [path] if storage_suffix(path) in BAG_SUFFIXES else []
    files = {file for file in folder.iterdir() if storage_suffix(file) in ROS2_SUFFIXES and file.name[0] != "."}
    return sorted(file for file in files if file.with_suffix("") not in files)  # not a half-compressed twin


def holds_one_recording(folder: Path) -> bool:
    """Whether its storage files are the parts of one bag, which rosbag2 names NAME_0, NAME_1 and so on."""
    stems = [storage_name(file).stem for file in bag_files(folder)]
    if len(stems) <= 1:
        return bool(stems)
    alike = len({re.sub(r"_\d+$", "", stem) for stem in stems}) == 1
    return alike and ((folder / METADATA).is_file() or any(stem.endswith("_0") for stem in stems))
