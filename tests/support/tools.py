"""Finds what a test needs, or skips it with the reason."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = Path(sys.prefix) / "sources"  # `make setup` downloads into it
HEADERS = SOURCES / "kernel_lens" / "include" / "tensorrt"
DATA = Path(os.environ.get("CLUIE_DATA") or ROOT.parent / "shared" / "data")


def program(name):
    others = os.pathsep.join(["/usr/local/cuda/bin", str(ROOT / ".venv/sources" / name / "bin")])
    return shutil.which(name) or shutil.which(name, path=others) or pytest.skip(f"needs {name}")


def data(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} of the real images, whose terms keep them out of the project; set CLUIE_DATA")
    return DATA / name


def tensorrt_headers():
    return os.environ.get("TENSORRT_INCLUDE") or pytest.skip("needs TensorRT's headers; run `make setup`")


def run(*command, status=0, timeout=600, env=None, **options):
    """All that it printed."""
    result = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=timeout,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        **options,
    )
    assert result.returncode == status, result.stdout[-4000:]
    return result.stdout


def compile_each(command, sources, folder):
    """The object files."""
    objects = [folder / f"{source.name}.o" for source in sources]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda source, target: run(*command, "-c", source, "-o", target), sources, objects))
    return objects
