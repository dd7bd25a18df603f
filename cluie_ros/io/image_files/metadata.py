"""An image's EXIF, XMP and colour profile, in one form whichever format they came from."""

import re
from typing import Any

from PIL import Image

from cluie_ros.base.provenance import OPENING
from cluie_ros.io.image_files.exif import EXIF, GPS, INTEROPERABILITY
from cluie_ros.io.image_files.records import TIFF_TAG
from cluie_ros.io.image_files.upkeep import fresh_resources

# TIFF's and EXIF's numbers.
ORIENTATION, XMP, ICC = 274, 700, 34675
LAYOUT_TAGS = {254, 255, *range(256, 260), 262, 266, 273, *range(277, 282), 284, 317, 320, *range(322, 326), 330}
LAYOUT_TAGS |= {*range(338, 342), 347, *range(512, 533)}
XMP_MARK = b"http://ns.adobe.com/xap/1.0/\0"
_PHOTOSHOP, _GDAL_METADATA = 34377, 42112


def descriptive_tags(exif: Image.Exif) -> dict[int, Any]:
    """Those that stay true of new pixels."""
    tags = {tag: value for tag, value in exif.items() if tag not in {*LAYOUT_TAGS, XMP, ICC, EXIF, GPS}}
    for tag in (EXIF, GPS):
        if inner := {key: value for key, value in exif.get_ifd(tag).items() if key != INTEROPERABILITY}:
            tags[tag] = inner
    if OPENING in str(tags.get(TIFF_TAG)) and not (history := tags.pop(TIFF_TAG)).startswith(OPENING):
        tags[TIFF_TAG] = history.partition(OPENING)[0].rstrip()
    if isinstance(tags.get(_PHOTOSHOP), bytes):
        tags[_PHOTOSHOP] = fresh_resources(tags[_PHOTOSHOP])
    if isinstance(tags.get(_GDAL_METADATA), str):
        tags[_GDAL_METADATA] = re.sub(r'\s*<Item name="STATISTICS_.*?</Item>', "", tags[_GDAL_METADATA])
    return tags


def metadata(exif: Image.Exif, info: dict[str, Any]) -> dict[str, Any]:
    """For a Page. `info` is as Pillow gives it."""
    xmp = info.get("xmp") or info.get("XML:com.adobe.xmp") or exif.get(XMP) or b""
    block = info.get("exif", b"")  # as it is, since a maker's notes hold offsets into it
    if not block and (tags := descriptive_tags(exif)):
        (copy := Image.Exif()).update(tags)
        block = copy.tobytes()
    return {
        "orientation": exif.get(ORIENTATION, 1),
        "exif": block if not block or block.startswith(b"Exif") else b"Exif\0\0" + block,
        "xmp": xmp.encode() if isinstance(xmp, str) else bytes(xmp),
        "profile": info.get("icc_profile") or b"",
        "dpi": dpi if (dpi := tuple(map(float, info.get("dpi", ())))) and 1 < min(dpi) <= max(dpi) < 65536 else None,
    }
