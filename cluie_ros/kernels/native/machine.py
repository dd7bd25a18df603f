"""Names the computer that a figure was measured on."""

from cluie_ros.base.system import available_cores, processor_name
from cluie_ros.kernels.native.library import instruction_set


def describe_machine() -> str:
    return f"{processor_name()}, {available_cores()} cores, {instruction_set()}"
