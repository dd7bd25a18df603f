"""When and where a still was taken, as EXIF says it."""

import contextlib
import io
import re
import struct
import warnings
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from cluie_ros.io.image_files.directories import FIRST_LINK, add_tags
from cluie_ros.io.telemetry import Reading

MARK = b"Exif\0\0"
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965
_CHANGED, _TAKEN, _ZONE, _FRACTION = 306, 0x9003, 0x9011, 0x9291
_LATITUDE, _LONGITUDE, _ALTITUDE, _DIRECTION, _DATUM = 2, 4, 6, 17, 18  # each but the last follows its reference
_EMPTY = b"II*\0\x08\0\0\0" + bytes(6)
_PARTS_A_DEGREE = 3600 * 10**5


def read_exif(path: Path) -> Image.Exif:
    """With its inner directories, and no pixel decoded. Empty if there is none."""
    exif = Image.Exif()
    with warnings.catch_warnings(), contextlib.suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        warnings.simplefilter("ignore")
        with path.open("rb") as file:
            is_tiff = file.read(2) in (b"II", b"MM")  # of which Pillow opens only some
            file.seek(0)
            exif.load_from_fp(file) if is_tiff else exif.load(Image.open(file).info.get("exif", b""))
            exif.get_ifd(EXIF), exif.get_ifd(GPS), exif.get(_CHANGED)
    return exif


def taken_at(exif: Image.Exif) -> datetime | None:
    """With a zone, if the camera gave one."""
    inner = exif.get_ifd(EXIF)
    zone, fraction = (str(inner.get(tag, "")).strip("\0 ") for tag in (_ZONE, _FRACTION))
    text = str(inner.get(_TAKEN) or exif.get(_CHANGED)).strip("\0 ").replace(":", "-", 2)
    text += f".{fraction[:6]:0<6}" if fraction.isdigit() else ""
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text + (zone if re.fullmatch(r"[-+]\d\d:\d\d", zone) else ""))
    return None


def dated_exif(when: datetime | None) -> bytes:
    """`when` has a time zone."""
    exif = Image.Exif()
    if when:
        fraction = f"{when.microsecond // 1000:03}"
        exif[EXIF] = {_TAKEN: f"{when:%Y:%m:%d %H:%M:%S}", _ZONE: when.isoformat()[-6:], _FRACTION: fraction}
    return exif.tobytes()


def own_position(exif: Image.Exif) -> tuple[float, ...] | None:
    """A camera with no fix writes zeros."""
    tags = exif.get_ifd(GPS)
    with contextlib.suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        position = tuple(
            sum(float(part) / 60**n for n, part in enumerate(tags[tag]))
            * (-1 if tags.get(tag - 1) in ("S", "W") else 1)
            for tag in (_LATITUDE, _LONGITUDE)
        )
        return position if 0 < sum(map(abs, position)) <= 270 else None
    return None


def _degrees(angle: float) -> tuple[IFDRational, ...]:
    minutes, seconds = divmod(round(abs(angle) * _PARTS_A_DEGREE), _PARTS_A_DEGREE // 60)
    return IFDRational(minutes // 60), IFDRational(minutes % 60), IFDRational(seconds, _PARTS_A_DEGREE // 3600)


def _gps_tags(reading: Reading) -> dict[int, Any]:
    tags: dict[int, Any] = {}
    if reading.position:
        latitude, longitude = reading.position
        tags |= {_LATITUDE - 1: "S" if latitude < 0 else "N", _LATITUDE: _degrees(latitude), _DATUM: "WGS-84"}
        tags |= {_LONGITUDE - 1: "W" if longitude < 0 else "E", _LONGITUDE: _degrees(longitude)}
    if reading.depth is not None and abs(reading.depth) < 1e6:
        tags |= {
            _ALTITUDE - 1: bytes([reading.depth > 0]),
            _ALTITUDE: IFDRational(round(1000 * abs(reading.depth)), 1000),
        }
    if reading.heading is not None:
        tags |= {_DIRECTION - 1: "T", _DIRECTION: IFDRational(round(100 * reading.heading) % 36000, 100)}
    return tags


def placed(block: bytes, reading: Reading | None) -> bytes:
    """The EXIF block with GPS tags. A still that has a position keeps all of its own, and gains those that it lacks."""
    if not (tags := _gps_tags(reading or Reading())):
        return block
    try:
        (exif := Image.Exif()).load(structure := block.removeprefix(MARK) or _EMPTY)
        own = exif.get_ifd(GPS) if own_position(exif) else {}
        add_tags(file := io.BytesIO(structure), FIRST_LINK, {GPS: {0: b"\2\3\0\0"} | tags | own})
    except (struct.error, SyntaxError):  # no reader could have used the old block either
        return placed(b"", reading) if block else b""
    return MARK + file.getvalue()
