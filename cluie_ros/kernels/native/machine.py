"""Names the computer that a figure was measured on."""

import contextlib
import platform
import re
from pathlib import Path

from cluie_ros.kernels.native.library import available_cores, instruction_set


def describe_machine() -> str:
    model = None
    with contextlib.suppress(OSError):
        model = re.search(r"^(?:model name|Model)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {available_cores()} cores, {instruction_set()}"
