"""Reads the images, taken in air, that the simulator puts under water."""

from pathlib import Path

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.images import list_images, read_image
from cluie_ros.water.surfaces import Surfaces

MAX_IMAGES, KEPT_SIDE = 4000, 640  # 5 GB at most
KINDS = {"textures": "textures", "tiles": "textures", "heights": "heights"}  # by folder; the rest are photographs


def find_scenes(folders: list[Path]) -> list[Path]:
    paths: list[Path] = []
    for folder in folders:
        if not (found := list_images(folder, recursive=True) if folder.is_dir() else []):
            raise CluieError(f"{folder} is not a folder of images; give --scenes a folder of images taken in air")
        paths += found
    if len(paths) > MAX_IMAGES:
        raise CluieError(f"--scenes holds {len(paths)} images, past the limit of {MAX_IMAGES}; give fewer")
    return paths


def read_surfaces(paths: list[Path], problems: list[str]) -> Surfaces:
    """Unreadable images are added to `problems`."""
    kinds: dict[str, list[Pixels]] = {"photographs": [], "textures": [], "heights": []}
    for path in paths:
        try:
            image = read_image(path)
        except FrameError as error:
            problems.append(str(error))
            continue
        height, width = (min(length, KEPT_SIDE) for length in image.shape[:2])
        kinds[KINDS.get(path.parent.name.lower(), "photographs")].append(resize_area(image, width, height))
    return Surfaces(**kinds)
