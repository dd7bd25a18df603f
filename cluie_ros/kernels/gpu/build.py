"""Compiles the CUDA kernels, with or without their TensorRT plugins. `make plugins` runs this module."""

import argparse
import ctypes
import hashlib
import logging
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.console.outcome import conclude
from cluie_ros.base.errors import CluieError, UnavailableError
from cluie_ros.base.system import glibc_function
from cluie_ros.kernels.gpu.driver import find_gpu

log = logging.getLogger("cluie_ros.kernels.gpu.build")  # also when it runs as __main__

SEPARATE_LAUNCHES = "CLUIE_SEPARATE_LAUNCHES"
MIN_TENSORRT = (10, 3)
CAPABILITIES = (87, 90)  # Jetson Orin and H100: what is built where no GPU says otherwise
FLAGS = ("-O3", "-std=c++17", "--threads", "0", "-Xcompiler", "-fPIC,-fvisibility=hidden")


def cache_folder() -> Path:
    chosen = os.environ.get("CLUIE_CACHE")
    usual = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # which, unlike Path, needs no home
    return Path(chosen) if chosen else Path(usual) / "cluie_ros"


def source_folder() -> Path:
    """plugins/, in a checkout or in the share folder of an installation."""
    for parent in Path(__file__).resolve().parents:
        for folder in (parent / "plugins", parent / "share" / "cluie_ros" / "plugins"):
            if (folder / "cuda" / "kernels.h").is_file():
                return folder
    raise UnavailableError("the CUDA sources are not installed; install cluie_ros again")


def source_digest() -> str:
    files = sorted(file for name in ("cuda", "tensorrt") for file in (source_folder() / name).iterdir())
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def cuda_tool(name: str) -> str:
    """From CUDA_HOME if that is set, and otherwise from PATH or the usual place."""
    home = os.environ.get("CUDA_HOME")
    if (
        found := shutil.which(name, path=f"{home}/bin")
        if home
        else shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
    ):
        return found
    if home:
        raise UnavailableError(f"{name} is not in {home}/bin; point CUDA_HOME at a whole CUDA toolkit, or unset it")
    raise UnavailableError(
        f"{name} is not found; install the CUDA toolkit (on a Jetson, nvidia-jetpack), or set CUDA_HOME"
    )


def nvcc_version() -> str:
    printed = subprocess.run([cuda_tool("nvcc"), "--version"], capture_output=True, text=True, check=False).stdout
    if not (match := re.search(r"V(\d+[\d.]*)", printed)):
        raise UnavailableError(f"{cuda_tool('nvcc')} doesn't say its version; install the CUDA toolkit again")
    return match[1]


def tensorrt_headers() -> tuple[Path, tuple[int, int]]:
    """Their folder and their version."""
    chosen = os.environ.get("TENSORRT_INCLUDE")
    usual = (f"/usr/include/{platform.machine()}-linux-gnu", "/usr/include", "/usr/local/tensorrt/include")
    for folder in map(Path, [chosen] if chosen else usual):
        if (header := folder / "NvInferVersion.h").is_file():
            text = header.read_text(errors="replace")
            numbers = (re.search(rf"#define \w*(?:TRT|TENSORRT)_{part}\w* +(\d+)", text) for part in ("MAJOR", "MINOR"))
            major, minor = (int(number[1]) if number else 0 for number in numbers)
            check_tensorrt_version(f"{major}.{minor}")
            return folder, (major, minor)
    raise UnavailableError(
        "TensorRT's headers are not found; install libnvinfer-headers-dev, or set TENSORRT_INCLUDE to their folder"
    )


def check_tensorrt_version(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_TENSORRT:
        raise UnavailableError(
            f"TensorRT is {version}, and the plugins need 10.3 or later; on a Jetson, upgrade to JetPack 6.1"
        )


def _architectures(capabilities: Sequence[int], known: Sequence[int]) -> list[str]:
    """Code for each GPU that nvcc knows, and PTX, which the driver compiles for any newer one."""
    nearest = [max((each for each in known if each <= number), default=number) for number in capabilities]
    exact = [
        f"-gencode=arch=compute_{n},code=sm_{n}" for n, near in zip(capabilities, nearest, strict=True) if n == near
    ]
    return [*exact, f"-gencode=arch=compute_{max(nearest)},code=compute_{max(nearest)}"]


def separate_launches() -> bool:
    """Whether the kernels have been told to do without cooperative launches, or have been refused one."""
    getenv = glibc_function("getenv")  # which sees what the kernels have set, as os.environ doesn't
    return bool(getenv and getenv(SEPARATE_LAUNCHES.encode()))


def compile_sources(target: Path, sources: Sequence[Path], capabilities: Sequence[int], options: Sequence[str]) -> None:
    listed = subprocess.run([cuda_tool("nvcc"), "--list-gpu-arch"], capture_output=True, text=True, check=False).stdout
    architectures = _architectures(capabilities, list(map(int, re.findall(r"compute_(\d+)", listed))))
    with atomic.staged(target) as draft:
        command = [cuda_tool("nvcc"), *FLAGS, *architectures, *options, *map(str, sources), "-o", str(draft)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode:
            raise UnavailableError(
                f"nvcc can't build {target.name}:\n{(result.stdout + result.stderr).strip()[-2000:]}"
            )


def build_library(capabilities: Sequence[int], plugins: bool) -> Path:
    """The library in the cache, compiled first unless these very sources already were."""
    sources, options = sorted((source_folder() / "cuda").glob("*.cu")), ["-shared"]
    tags = [source_digest(), f"nvcc{nvcc_version()}", *(f"sm{number}" for number in capabilities)]
    if plugins:
        headers, (major, minor) = tensorrt_headers()
        sources += sorted((source_folder() / "tensorrt").glob("*.cpp"))
        options += ["-I", str(headers)]  # as -isystem, /usr/include would come before the C++ headers that wrap it
        tags.append(f"trt{major}.{minor}")
    target = cache_folder() / f"libcluie_{'plugins' if plugins else 'cuda'}-{'-'.join(tags)}.so"
    if not target.is_file():
        log.info("compiling the CUDA kernels, which takes a minute, once")
        compile_sources(target, sources, capabilities, options)
    return target


def open_library(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path.resolve()))
        library.cluie_cuda_error_text.restype = ctypes.c_char_p
        for operator in ("wkv", "reorder", "dmlp"):
            getattr(library, f"cluie_cuda_{operator}_workspace").restype = ctypes.c_size_t
    except (OSError, AttributeError) as error:
        raise UnavailableError(f"the library {path} doesn't load ({error}); remove it, and build it again") from error
    return library


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if error := getattr(library, f"cluie_cuda_{name}")(*arguments):
        raise CluieError(f"CUDA failed in {name}: {library.cluie_cuda_error_text(error).decode()}")


def _make_plugins(target: Path, capabilities: Sequence[int] | None) -> None:
    if not capabilities:
        try:
            capabilities = [find_gpu().capability]
        except UnavailableError:
            capabilities = CAPABILITIES
    atomic.write_bytes(target, build_library(capabilities, plugins=True).read_bytes())
    log.info("wrote %s for %s", target, ", ".join(f"sm_{number}" for number in capabilities))


def main() -> int:
    parser = argparse.ArgumentParser(description="Build the TensorRT plugin library.")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--sm", type=int, nargs="*", help="compute capabilities (default: this GPU's, or 87 and 90)")
    arguments = parser.parse_args()
    return conclude(lambda: _make_plugins(arguments.output, arguments.sm))


if __name__ == "__main__":
    sys.exit(main())
