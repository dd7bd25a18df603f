"""Which files make up a bag."""

from pathlib import Path

ROS2_SUFFIXES = (".mcap", ".db3")


def storage_suffix(path: Path) -> str:
    """.mcap for x.mcap.zstd, and .bag for the x.bag.active that a killed recorder leaves."""
    return (path.with_suffix("") if path.suffix in (".zstd", ".active") else path).suffix


def bag_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if storage_suffix(path) in (*ROS2_SUFFIXES, ".bag") else []
    files = {file for file in path.iterdir() if storage_suffix(file) in ROS2_SUFFIXES and file.name[0] != "."}
    return [file for file in files if file.with_suffix("") not in files]  # a half-compressed twin is passed over
