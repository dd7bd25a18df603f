"""Builds the package, by pip or by colcon, with one kernel library per instruction set."""

import os
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from glob import glob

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
INSTRUCTION_SETS = BY_MACHINE.get(platform.machine(), {"baseline": []})
if only := os.environ.get("CLUIE_BUILD"):  # one set alone is quicker to build
    if only not in INSTRUCTION_SETS:
        sys.exit(f"CLUIE_BUILD is '{only}'; expected one of {', '.join(INSTRUCTION_SETS)}")
    INSTRUCTION_SETS = {only: INSTRUCTION_SETS[only]}


class BuildKernels(build_ext):
    """The libraries have a C interface and are opened with ctypes, so they carry no Python version."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extension(self, ext: Extension) -> None:
        target = self.get_ext_fullpath(ext.name)
        newest = max(map(os.path.getmtime, [*ext.sources, *ext.depends]))
        if not self.force and os.path.exists(target) and os.path.getmtime(target) > newest:
            return
        folder = os.path.join(self.build_temp, ext.name)  # the same sources are compiled once per set
        os.makedirs(os.path.join(folder, "plugins", "cpu"), exist_ok=True)

        def compile_one(source: str) -> str:
            return str(self.compiler.compile([source], folder, extra_postargs=ext.extra_compile_args)[0])

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            objects = list(pool.map(compile_one, ext.sources))
        self.compiler.link_shared_object(objects, target, extra_postargs=["-pthread"], target_lang="c++")


if sys.platform != "linux":
    sys.exit(f"cluie_ros runs on Linux, and this is {sys.platform}; use WSL 2 or a Linux container")

setup(
    name="cluie_ros",
    version="0.1.0",
    description="Live underwater image enhancement for ROS 2, with CLUIE",
    license="MIT, as are the open weights; the research weights are for non-commercial use only",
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
    install_requires=[
        "numpy>=1.21",
        "opencv-python-headless>=4.5",
        "av>=14.2",
        "pillow>=9",
        "psutil",
        "pyyaml",
        "tqdm",
    ],
    extras_require={
        "bags": ["rosbags>=0.10.10", "mcap>=1.6", "zstandard", "jinja2", "scikit-image>=0.19"],
        "video": [],  # PyAV is always installed now, and commands that name this extra still work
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
