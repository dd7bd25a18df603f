"""Finds and opens the kernel library that suits this processor."""

import ctypes
import functools
import os
from pathlib import Path

import numpy as np

from cluie_ros.base.errors import CluieError, UnavailableError
from cluie_ros.base.system import LIBRARY_SUFFIX

FOLDER = Path(__file__).parent
INSTRUCTION_SETS = ("avx512", "avx2", "neon", "baseline")  # fastest first
PRODUCTS_VARIABLE = "CLUIE_PRODUCTS"


def _path(name: str) -> Path:
    return FOLDER / f"libcluie_{name}{LIBRARY_SUFFIX}"


def open_build(name: str, folder: Path = FOLDER) -> ctypes.CDLL:
    """The kernels for one instruction set."""
    try:
        library = ctypes.CDLL(str(folder.absolute() / _path(name).name))
    except OSError as error:
        raise UnavailableError(f"the CPU kernels don't load ({error}); install cluie_ros again") from error
    library.cluie_last_error.restype = ctypes.c_char_p
    return library


def instruction_sets() -> list[str]:
    """The builds that are installed and that this processor runs, fastest first."""
    built = [name for name in INSTRUCTION_SETS if _path(name).exists()]
    if not built:
        raise UnavailableError("the CPU kernels are not built; run `pip install .`, `make setup` or `colcon build`")
    safest = open_build(built[-1])
    return [name for name in built if safest.cluie_supports(name.encode())]


@functools.cache
def instruction_set() -> str:
    """The build in use: the fastest, unless CLUIE_ISA names another."""
    usable = instruction_sets()
    chosen = os.environ.get("CLUIE_ISA") or usable[0]
    if chosen not in usable:
        raise CluieError(f"CLUIE_ISA is '{chosen}', and this machine runs {', '.join(usable)}; unset it or pick one")
    return chosen


@functools.cache
def library() -> ctypes.CDLL:
    return open_build(instruction_set())


def has_integer_products() -> bool:
    """Whether this processor multiplies 16-bit integers twice as fast as floats: AVX-512 with VNNI."""
    return bool(library().cluie_has_integer_products())


def wants_integer_products() -> bool:
    if (chosen := os.environ.get(PRODUCTS_VARIABLE) or "fp32") not in ("int16", "fp32"):
        raise CluieError(f"{PRODUCTS_VARIABLE} is '{chosen}'; expected int16 or fp32")
    return chosen == "int16"


def call(name: str, *arguments: object) -> None:
    """Call a function of the library, without the GIL. Arrays pass as pointers and floats as FP32."""
    call_in(library(), name, *arguments)


def call_in(kernels: ctypes.CDLL, name: str, *arguments: object) -> None:
    if getattr(kernels, name)(*map(_argument, arguments)):
        raise CluieError(f"{name}: {kernels.cluie_last_error().decode()}")


def _argument(value: object) -> object:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, np.integer):
        return int(value)
    return ctypes.c_float(value) if isinstance(value, float) else value
