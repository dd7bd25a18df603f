"""Whether DDS is set up for frames larger than its defaults carry."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from cluie_ros.doctor.finding import Finding, Setup
from cluie_ros.node.launching import PROFILE_VARIABLES

MIN_SEGMENT = 16 << 20
MAX_BYTES = 1 << 20
SHARED_MEMORY = Path("/dev/shm")
FIX = (
    f"in the camera driver's shell, export {PROFILE_VARIABLES[0]}="
    "$(ros2 pkg prefix cluie_ros)/share/cluie_ros/config/fastdds.xml"
)


def _segment(path: Path) -> int:
    with path.open("rb") as file:
        root = ElementTree.fromstring(file.read(MAX_BYTES))
    return max((int(element.text or 0) for element in root.iterfind(".//{*}segment_size")), default=0)


def check(setup: Setup) -> Iterator[Finding]:
    if "fast" not in (middleware := os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"):
        yield Finding("note", f"the middleware is {middleware}, which has no use for our Fast DDS profile")
        return
    if not (name := next(filter(None, map(os.environ.get, PROFILE_VARIABLES)), None)):
        yield Finding("warning", f"no profile is set, and Fast DDS's defaults lose raw frames; {FIX}")
        return
    try:
        segment = _segment(Path(name))
    except (OSError, ElementTree.ParseError, ValueError) as error:
        yield Finding("FAILED", f"the profile {name} can't be read ({error}); {FIX}")
        return
    if segment < MIN_SEGMENT:
        yield Finding("warning", f"{name} has no shared-memory segment of {MIN_SEGMENT >> 20} MB or more; {FIX}")
    elif (free := shutil.disk_usage(SHARED_MEMORY).free) < 3 * segment:
        needed = f"a camera, the node and a viewer take {3 * segment >> 20}"
        yield Finding("FAILED", f"{SHARED_MEMORY} has {free >> 20} MB free, and {needed}; give Docker --ipc=host")
    else:
        yield Finding("ok", f"{name}, with a segment of {segment >> 20} MB")
