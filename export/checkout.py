"""Lets the scripts beside this file run from a plain checkout, where the package is not installed."""

import importlib.util
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def _build_kernels() -> None:
    built = [file.stat().st_mtime for file in ROOT.glob("cluie_ros/kernels/native/*.so")]
    if built and min(built) >= max(file.stat().st_mtime for file in ROOT.glob("plugins/cpu/*")):
        return
    print("building the CPU kernels, which takes a few minutes, once", file=sys.stderr)
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        sys.exit(f"{result.stderr[-2000:]}\nerror: they can't be built in {ROOT}; install g++ and python3-setuptools")


def run(command: str, needs_kernels: bool) -> int:
    """An installed package, such as a sourced workspace's, comes first: it is the one that the node will use."""
    if not (spec := importlib.util.find_spec("cluie_ros")) or not spec.origin:
        sys.path.insert(0, str(ROOT))
        if needs_kernels and not {"-h", "--help"} & set(sys.argv):
            _build_kernels()
    try:
        from cluie_ros.cli.main import main_of
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error.name} is not installed for this Python; docs/jetson.md lists the packages")
    return main_of(command)
