"""The CUDA kernels as differentiable torch operators."""

import ctypes
import functools
import logging
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from cluie_ros.base.errors import UnavailableError
from cluie_ros.kernels.gpu.build import build_library, call, open_library
from cluie_ros.kernels.native.operators import check_dmlp_shapes, check_reorder_shape, check_wkv_shapes
from cluie_ros.model import reference

log = logging.getLogger(__name__)


class CudaKernels:
    """Launches on torch's current stream. A library built for the host takes CPU tensors, which tests rely on."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def launch(self, name: str, sizing: tuple[int, ...], like: Tensor, *arguments: Tensor | int | None) -> None:
        size = getattr(self._library, f"cluie_cuda_{name.partition('_')[0]}_workspace")(*sizing)
        workspace = torch.empty(size, dtype=torch.uint8, device=like.device)
        if any(isinstance(each, Tensor) and each.device != like.device for each in arguments):
            raise ValueError(f"{name} got tensors on several devices; expected all on {like.device}")
        pointers = [ctypes.c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in (*arguments, workspace)]
        with torch.cuda.device_of(like):
            stream = torch.cuda.current_stream().cuda_stream if like.is_cuda else None
            call(self._library, name, *pointers, ctypes.c_void_p(stream))

    def wkv(self, k: Tensor, v: Tensor, w: Tensor, order: Tensor) -> Tensor:
        check_wkv_shapes(k.shape, v.shape, w.shape, order.shape)
        inputs = k.contiguous(), v.to(k.dtype).contiguous(), w.float().contiguous(), order.int().contiguous()
        y: Tensor = _Wkv.apply(self, torch.is_grad_enabled(), *inputs)  # type: ignore[no-untyped-call]
        return y

    def dmlp(self, x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
        check_dmlp_shapes(x.shape, weight.shape)
        inputs = x.contiguous(), weight.float().contiguous(), scale.float()
        local: Tensor = _Dmlp.apply(self, *inputs)  # type: ignore[no-untyped-call]
        return local

    def trajectory(self, x: Tensor, clusters: int) -> tuple[Tensor, Tensor, Tensor]:
        """The order, each token's cluster, and that cluster's place; all (B, N)."""
        check_reorder_shape(x.shape, clusters)
        order, labels, places = torch.empty(3, len(x), x.shape[1] * x.shape[2], dtype=torch.int32, device=x.device)
        self.launch(
            "reorder", (*x.shape, clusters), x, x.contiguous(), *x.shape, clusters, _half(x), order, labels, places
        )
        return order, labels, places

    def stages(self, x: Tensor, clusters: int) -> tuple[Tensor, Tensor]:
        return self.trajectory(x, clusters)[::2]


def _half(x: Tensor) -> int:
    return int(x.dtype == torch.float16)


class _Wkv(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: CudaKernels, training: bool, k: Tensor, v: Tensor, w: Tensor, order: Tensor
    ) -> Tensor:
        y, shares = torch.empty_like(k), torch.empty_like(k, dtype=torch.float32) if training else None
        kernels.launch("wkv", k.shape, k, k, v, w, order, *k.shape, _half(k), y, shares)
        ctx.kernels = kernels
        ctx.save_for_backward(v, y, shares, order)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_y: Tensor) -> tuple[Tensor | None, ...]:
        v, y, shares, order = ctx.saved_tensors
        grads = torch.empty_like(v), torch.empty_like(v), shares.new_empty(v.shape[2])
        ctx.kernels.launch(
            "wkv_backward", v.shape, v, v, y, shares, grad_y.contiguous(), order, *v.shape, _half(v), *grads
        )
        return None, None, *grads, None


class _Dmlp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: CudaKernels, x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
        local = torch.empty_like(x)
        kernels.launch("dmlp", x.shape[:3], x, x, weight, scale, *x.shape, weight.shape[-1], _half(x), local)
        ctx.save_for_backward(x, weight, scale)
        return local

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_local: Tensor) -> tuple[Tensor | None, ...]:
        """Through the reference, whose convolution is cuDNN's."""
        x, weight, scale = (tensor.detach().requires_grad_() for tensor in ctx.saved_tensors)
        with torch.enable_grad():
            local = reference.dmlp(x, weight, scale.to(x.dtype))
        return None, *torch.autograd.grad(local, (x, weight, scale), grad_local)


@functools.cache
def kernels_for(device: torch.device) -> CudaKernels:
    """Compiles them on first use. Raises UnavailableError."""
    major, minor = torch.cuda.get_device_capability(device)
    return CudaKernels(open_library(build_library([10 * major + minor], plugins=False)))


@functools.cache
def kernels_if_any(device: torch.device) -> CudaKernels | None:
    try:
        return kernels_for(device)
    except UnavailableError as error:
        log.warning("the operators run as their slow references: %s", error)
        return None
