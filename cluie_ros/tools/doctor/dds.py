"""Whether DDS is set up for frames larger than its defaults carry."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from cluie_ros.node.middleware import PROFILE_VARIABLES, Middleware
from cluie_ros.tools.doctor.finding import Finding, Setup

MIN_SEGMENT = 16 << 20
MAX_BYTES = 1 << 20
SHARED_MEMORY = Path("/dev/shm")
FIX = Middleware(os.environ).advice()


def _segment(path: Path) -> int:
    with path.open("rb") as file:
        root = ElementTree.fromstring(file.read(MAX_BYTES))
    return max((int(element.text or 0) for element in root.iterfind(".//{*}segment_size")), default=0)


def check(setup: Setup) -> Iterator[Finding]:
    middleware = Middleware(os.environ)
    fix = middleware.advice()
    if not middleware.is_fast_dds:
        yield Finding("note", f"the middleware is {middleware.name}; if large frames are lost, {fix}")
        return
    if not (name := next(filter(None, map(os.environ.get, middleware.profile_variables)), None)):
        ignored = "".join(f" ({each} is for another version)" for each in PROFILE_VARIABLES if os.environ.get(each))
        yield Finding("warning", f"no profile is set{ignored}, and Fast DDS's defaults lose raw frames; {fix}")
        return
    try:
        segment = _segment(Path(name))
    except (OSError, ElementTree.ParseError, ValueError) as error:
        yield Finding("FAILED", f"the profile {name} can't be read ({error}); {fix}")
        return
    if segment < MIN_SEGMENT:
        yield Finding("warning", f"{name} has no shared-memory segment of {MIN_SEGMENT >> 20} MB or more; {fix}")
    elif SHARED_MEMORY.is_dir() and (free := shutil.disk_usage(SHARED_MEMORY).free) < 3 * segment:
        needed = f"a camera, the node and a viewer take {3 * segment >> 20}"
        yield Finding("FAILED", f"{SHARED_MEMORY} has {free >> 20} MB free, and {needed}; give Docker --ipc=host")
    else:
        yield Finding("ok", f"{name}, with a segment of {segment >> 20} MB")
