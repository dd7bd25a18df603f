"""Asks the NVIDIA driver what is there. It is quick, and imports neither torch nor TensorRT."""

import ctypes
from dataclasses import dataclass, field

from cluie_ros.base.errors import UnavailableError

MAJOR, MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*, from cuda.h


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int  # 87 for sm_87
    cuda: tuple[int, int] | None = field(default=None, compare=False)  # the newest that its driver runs

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.capability})"


def find_gpu(index: int = 0) -> Gpu:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise UnavailableError("no NVIDIA driver is installed; without a GPU, use the cpu back end") from error
    device, major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    version = ctypes.c_int()
    status = (
        driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(version))
        or driver.cuDeviceGet(ctypes.byref(device), index)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), MINOR, device)
    )
    if status:
        raise UnavailableError(
            f"the NVIDIA driver finds no GPU (error {status}); check nvidia-smi and CUDA_VISIBLE_DEVICES, "
            "and give a container --runtime nvidia"
        )
    return Gpu(name.value.decode(), 10 * major.value + minor.value, divmod(version.value // 10, 100))
