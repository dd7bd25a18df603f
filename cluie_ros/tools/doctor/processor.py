"""The kernel library's instruction set."""

from collections.abc import Iterator

from cluie_ros.kernels.native.library import instruction_set, instruction_sets
from cluie_ros.kernels.native.machine import describe_machine
from cluie_ros.tools.doctor.finding import Finding, Setup


def check(setup: Setup) -> Iterator[Finding]:
    yield Finding("ok", describe_machine())
    if instruction_set() != (fastest := instruction_sets()[0]):
        yield Finding("warning", f"CLUIE_ISA forces {instruction_set()}, where {fastest} is faster; unset it")
