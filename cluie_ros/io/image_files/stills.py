"""Single frames of a video, saved with their time."""

import datetime
import io
from pathlib import Path
from typing import Any

from PIL import Image

from cluie_ros.base import atomic
from cluie_ros.base.arrays import Pixels
from cluie_ros.io.image_files.exif import dated_exif, placed
from cluie_ros.io.image_files.records import with_record
from cluie_ros.io.telemetry import Reading


def dated(when: datetime.datetime, milliseconds: bool = False) -> str:
    """A name that sorts by time, and that every file system takes."""
    fraction = f".{when.microsecond // 1000:03}" if milliseconds else ""
    return f"{when:%Y-%m-%d_%H-%M-%S}{fraction}"


def write_still(
    path: Path,
    rgb: Pixels,
    record: str,
    when: datetime.datetime | None,
    aspect: float,
    reading: Reading | None = None,
    replace: bool = True,
) -> None:
    """As JPEG or PNG. `when` has a time zone, and `aspect` is a pixel's width over its height."""
    exif = placed(dated_exif(when), reading)
    density: dict[str, Any] = {"dpi": (300, round(300 * aspect))} if aspect != 1 else {}
    file, kind = io.BytesIO(), "PNG" if path.suffix == ".png" else "JPEG"
    Image.fromarray(rgb).save(file, kind, quality=95, subsampling=0, compress_level=3, exif=exif, **density)
    atomic.write_bytes(path, with_record(file.getvalue(), path.suffix, record), replace)
