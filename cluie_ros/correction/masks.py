"""Reads a mask as users give it: an image that is white on the scene, or rectangles to leave out."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.limits import check_frame_size
from cluie_ros.base.mask import Mask
from cluie_ros.base.pixels import resize
from cluie_ros.io.image_files.images import SUFFIXES, read_alpha, read_image

log = logging.getLogger(__name__)

MaskLike = Mask | str | os.PathLike[str] | Array | Sequence[float] | Sequence[Sequence[float]]

MAX_BOXES = 256
LEAST_SCENE = 0.01  # of the frame
FORMS = "expected an image that is white on the scene, or rectangles as X,Y,W,H in shares of the frame"
SEPARATORS = r"[\s,;()\[\]]+"


def open_mask(given: MaskLike | None) -> Mask | None:
    """None and empty text give no mask."""
    if given is None or isinstance(given, Mask):
        return given
    if isinstance(given, np.ndarray):
        name, mask = "array", Mask(_from_array(given))
    elif not (name := os.fspath(given) if isinstance(given, os.PathLike) else str(given)).strip("[]() "):
        return None
    else:
        files, numbers = _parts(name)
        scenes = [_from_file(Path(os.path.expanduser(file))) for file in files]
        mask = Mask(_overlaid(scenes) if scenes else None, _boxes(numbers) if numbers else None)
    if 1 - (hidden := mask.hidden((720, 1280)).mean()) < LEAST_SCENE:
        raise CluieError(f"the mask {name} covers the whole frame; {FORMS}")
    if not hidden:
        log.warning("the mask %s hides nothing; paint what is not the scene black", name)
    return mask


def _parts(text: str) -> tuple[list[str], str]:
    """The images and the rectangles, which may be given together. A file's name may hold spaces."""
    if os.path.exists(os.path.expanduser(text)):
        return [text], ""
    files, numbers, name = list[str](), list[str](), ""
    for word in text.split(" "):
        if not name and re.fullmatch(r"[\d\s,;()\[\].eE+-]*", word):
            numbers.append(word)
        elif (name := f"{name} {word}".lstrip()).lower().endswith(SUFFIXES):
            files, name = [*files, name], ""
    return [*files, *filter(None, [name])], " ".join(numbers).strip()


def _overlaid(scenes: list[Array]) -> Array:
    """What all of them leave as scene."""
    height, width = np.max([each.shape for each in scenes], axis=0)
    scene: Array = np.all([resize(each.astype(np.uint8), width, height, cv2.INTER_NEAREST) for each in scenes], axis=0)
    return scene


def _boxes(text: str) -> Array:
    try:
        boxes = np.array([float(word) for word in re.split(SEPARATORS, text) if word]).reshape(-1, 4)
    except ValueError as error:
        raise CluieError(f"the mask {text} is not made of fours of numbers; {FORMS}, as in 0,0,1,0.1") from error
    if len(boxes) > MAX_BOXES:
        raise CluieError(f"the mask has {len(boxes)} rectangles, past the limit of {MAX_BOXES}; draw it as an image")
    if not ((boxes >= 0) & (boxes <= 1)).all() or not boxes[:, 2:].all():
        raise CluieError(f"the mask {text} has a rectangle that is empty or is not in shares; {FORMS}, from 0 to 1")
    return boxes


def _from_file(path: Path) -> Array:
    """On an empty layer, one may paint what to hide in black, or else the scene in white."""
    try:
        scene, alpha = read_image(path) @ LUMA >= 128, read_alpha(path)
    except FrameError as error:
        raise CluieError(f"the mask is unusable: {error}; {FORMS}") from error
    if alpha is not None and alpha.shape == scene.shape:
        scene = alpha >= 128 if scene[alpha >= 128].all() else scene | (alpha < 128)
    return scene


def _from_array(array: Array) -> Array:
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
        raise CluieError(f"the mask is a {array.dtype} array of shape {array.shape}; {FORMS}")
    check_frame_size(array.shape[1], array.shape[0])
    grey = array if array.ndim == 2 else array[..., :3].mean(axis=2)
    scene: Array = grey > (0.5 if grey.max() <= 1 else 127)
    return scene
