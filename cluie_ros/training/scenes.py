"""Reads the pictures, taken in air, that the simulator puts under water."""

from pathlib import Path

from cluie_ros.base.arrays import Picture
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.picture_files.pictures import list_pictures, read_picture
from cluie_ros.water.surfaces import Surfaces

MAX_PICTURES, KEPT_SIDE = 4000, 640  # 5 GB at most
KINDS = {"textures": "textures", "tiles": "textures", "heights": "heights"}  # by folder; the rest are photographs


def find_scenes(folders: list[Path]) -> list[Path]:
    paths: list[Path] = []
    for folder in folders:
        if not (found := list_pictures(folder, recursive=True) if folder.is_dir() else []):
            raise CluieError(f"{folder} is not a folder of pictures; give --scenes a folder of pictures taken in air")
        paths += found
    if len(paths) > MAX_PICTURES:
        raise CluieError(f"--scenes holds {len(paths)} pictures, past the limit of {MAX_PICTURES}; give fewer")
    return paths


def read_surfaces(paths: list[Path], problems: list[str]) -> Surfaces:
    """Unreadable pictures are added to `problems`."""
    kinds: dict[str, list[Picture]] = {"photographs": [], "textures": [], "heights": []}
    for path in paths:
        try:
            picture = read_picture(path)
        except FrameError as error:
            problems.append(str(error))
            continue
        height, width = (min(length, KEPT_SIDE) for length in picture.shape[:2])
        kinds[KINDS.get(path.parent.name.lower(), "photographs")].append(resize_area(picture, width, height))
    return Surfaces(**kinds)
