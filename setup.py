"""Builds the package, by pip or by colcon, with one kernel library per instruction set.

Linux compiles with its own g++. Other systems compile with Zig, which pip fetches. So does `make wheels`, which names
the system to build for in CLUIE_TARGET.
"""

import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

FLAGS = ["-std=c++17", "-O3", "-g0", "-pthread", "-fvisibility=hidden", "-fno-math-errno", "-ffp-contract=fast"]
AVX2 = ["-mavx2", "-mfma"]
WIDE = "-mprefer-vector-width=512"
BY_MACHINE: dict[str, dict[str, list[str]]] = {
    "x86_64": {
        "baseline": [],
        "avx2": AVX2,
        "avx512": [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", WIDE],
    },
    "aarch64": {"neon": []},
}
ZIG_SYSTEMS = {"win32": "windows-gnu", "darwin": "macos.11.0"}
# An x86-64 Python may run on an Arm laptop, so Windows is asked what Python was built for.
NATIVE = ("aarch64" if "ARM64" in sys.version else "x86_64") if sys.platform == "win32" else platform.machine()
TARGET = os.environ.get("CLUIE_TARGET") or (
    f"{NATIVE.replace('arm64', 'aarch64')}-{ZIG_SYSTEMS[sys.platform]}" if sys.platform in ZIG_SYSTEMS else ""
)
SUFFIX = ".dll" if "windows" in TARGET else ".dylib" if "macos" in TARGET else ".so"
INSTRUCTION_SETS = BY_MACHINE.get(TARGET.partition("-")[0] or NATIVE, {"baseline": []})
if only := os.environ.get("CLUIE_BUILD"):  # one set alone is quicker to build
    if only not in INSTRUCTION_SETS:
        sys.exit(f"CLUIE_BUILD is '{only}'; expected one of {', '.join(INSTRUCTION_SETS)}")
    INSTRUCTION_SETS = {only: INSTRUCTION_SETS[only]}


class BuildKernels(build_ext):
    """The libraries have a C interface and are opened with ctypes, so they carry no Python version."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + SUFFIX

    def build_extension(self, ext: Extension) -> None:
        target = self.get_ext_fullpath(ext.name)
        newest = max(map(os.path.getmtime, [*ext.sources, *ext.depends]))
        if not self.force and os.path.exists(target) and os.path.getmtime(target) > newest:
            return
        folder = os.path.join(self.build_temp, ext.name)  # the same sources are compiled once per set
        os.makedirs(os.path.join(folder, "plugins", "cpu"), exist_ok=True)
        zig = [sys.executable, "-m", "ziglang", "c++", "-target", TARGET, "-w"]

        def compile_one(source: str) -> str:
            if not TARGET:
                return str(self.compiler.compile([source], folder, extra_postargs=ext.extra_compile_args)[0])
            compiled = os.path.join(folder, f"{source}.o")
            subprocess.run([*zig, *ext.extra_compile_args, "-c", source, "-o", compiled], check=True)
            return compiled

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            objects = list(pool.map(compile_one, ext.sources))
        if not TARGET:
            self.compiler.link_shared_object(objects, target, extra_postargs=["-pthread"], target_lang="c++")
            return
        # Given the set's flags here, Zig would spend minutes on a C++ library for each set.
        draft = os.path.join(folder, os.path.basename(target))  # an import library is written beside it
        subprocess.run([*zig, "-O3", "-pthread", "-shared", "-s", *objects, "-o", draft], check=True)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(draft, target)


setup(
    name="cluie_ros",
    version=re.findall(r'VERSION = "(.*)"', Path("cluie_ros/base/version.py").read_text())[0],
    description="Live underwater image enhancement for ROS 2, with CLUIE",
    license="MIT, as are the open weights; the research and photo weights are for non-commercial use only",
    python_requires=">=3.10",
    packages=find_packages(include=["cluie_ros*"]),
    package_data={"": ["*.safetensors", "TERMS", "*.yaml", "*.xml", "*.jinja", "*.html", "py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/cluie_ros"]),
        ("share/cluie_ros", ["package.xml"]),
        ("share/cluie_ros/launch", glob("launch/*.py")),
        ("share/cluie_ros/config", glob("config/*")),
        # Under --symlink-install, colcon runs this file in a folder that holds only the packages and these files.
        ("share/cluie_ros/plugins/cpu", glob("plugins/cpu/*")),
        # A GPU's kernels are compiled on the machine that has the GPU.
        ("share/cluie_ros/plugins/cuda", glob("plugins/cuda/*")),
        ("share/cluie_ros/plugins/tensorrt", glob("plugins/tensorrt/*")),
        ("lib/cluie_ros", ["scripts/enhancer"]),
    ],
    entry_points={"console_scripts": ["cluie = cluie_ros.cli.main:main"]},
    # requirements/oldest.txt pins each of these lower bounds, and `make test-oldest` runs on them.
    install_requires=[
        "numpy>=1.21.2",
        "opencv-python-headless>=4.5.4.58",
        "av>=14.2",
        "imagecodecs>=2022.9.26",  # for TIFF's LZW and JPEG
        "pillow>=9",
        "psutil>=5.9",
        "pyyaml>=6",
        "tifffile>=2022.2.2",
        "tqdm>=4.57",
    ],
    extras_require={
        # Reading a bag that was cut short takes the internals of rosbags and mcap, so those two have upper bounds.
        "bags": ["rosbags>=0.10.10,<0.12", "mcap>=1.6,<2", "zstandard>=0.19", "jinja2>=3", "scikit-image>=0.19"],
        "telemetry": ["pymavlink>=2.4.41"],
        "score": ["scikit-image>=0.19"],
        "learned": ["pyiqa"],
        "train": ["torch>=2.4", "safetensors", "matplotlib>=3.5"],
        "export": ["onnx>=1.14"],
        "test": ["pytest"],
    },
    zip_safe=False,
    ext_modules=[
        Extension(
            f"cluie_ros.kernels.native.libcluie_{name}",
            sorted(glob("plugins/cpu/*.cpp")),
            depends=glob("plugins/cpu/*.h"),
            extra_compile_args=FLAGS + flags,
        )
        for name, flags in INSTRUCTION_SETS.items()
    ],
    cmdclass={"build_ext": BuildKernels},
)
