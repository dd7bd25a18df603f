"""Single frames of a video, saved with their time."""

import datetime
import io
from pathlib import Path
from typing import Any

from PIL import Image

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Picture
from cluie_ros.io.picture_files.records import with_record

_EXIF_IFD, _TAKEN, _ZONE, _FRACTION = 0x8769, 0x9003, 0x9011, 0x9291


def dated(when: datetime.datetime, milliseconds: bool = False) -> str:
    """A name that sorts by time, and that every file system takes."""
    return f"{when:%Y-%m-%d_%H-%M-%S}" + f".{when.microsecond // 1000:03}" * milliseconds


def write_still(path: Path, rgb: Picture, record: str, when: datetime.datetime | None, aspect: float) -> None:
    """As JPEG or PNG. `when` has a time zone, and `aspect` is a pixel's width over its height."""
    exif = Image.Exif()
    if when:
        fraction = f"{when.microsecond // 1000:03}"
        exif[_EXIF_IFD] = {_TAKEN: f"{when:%Y:%m:%d %H:%M:%S}", _ZONE: when.isoformat()[-6:], _FRACTION: fraction}
    density: dict[str, Any] = {"dpi": (300, round(300 * aspect))} if aspect != 1 else {}
    file, kind = io.BytesIO(), "PNG" if path.suffix == ".png" else "JPEG"
    Image.fromarray(rgb).save(file, kind, quality=95, subsampling=0, compress_level=3, exif=exif.tobytes(), **density)
    atomic.write_bytes(path, with_record(file.getvalue(), path.suffix, record))
