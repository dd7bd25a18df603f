"""Holds each CUDA kernel against its reference. `make gpu-check` runs these on a GPU, and the tests on the host."""

import functools
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from cluie_ros.base.errors import CluieError
from cluie_ros.model import reference
from cluie_ros.model.cuda_ops import CudaKernels

# (B, H, W, C): sizes that are no multiple of any tile, and the network's first and last.
SHAPES = (
    (1, 1, 1, 1),
    (1, 2, 3, 8),
    (2, 37, 45, 13),
    (1, 5, 301, 70),
    (1, 32, 32, 192),
    (1, 256, 256, 24),
    (1, 9, 21, 200),
)
TOLERANCES = {torch.float32: 1e-3, torch.float16: 2e-2}  # of the largest value
MIN_SHARED_LABELS = 0.99  # rounding may move a token between clusters

Shape = tuple[int, int, int, int]


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise CluieError(complaint)


def _compare(name: str, found: Tensor, expected: Tensor, dtype: torch.dtype) -> None:
    found, expected = found.detach().double().cpu(), expected.detach().double().cpu()
    error = float((found - expected).abs().max() / expected.abs().max().clamp(min=1))
    _require(error <= TOLERANCES[dtype], f"{name} is off by {error:.2g}; expected at most {TOLERANCES[dtype]}")


def features(shape: Shape, seed: int = 0) -> Tensor:
    """Patches with noise on them, so that components come in all sizes."""
    generator = torch.Generator().manual_seed(seed)
    patches = torch.randn(shape[0], shape[3], 5, 6, generator=generator)
    smooth = torch.nn.functional.interpolate(patches, shape[1:3], mode="bilinear").permute(0, 2, 3, 1)
    return (smooth + 0.3 * torch.randn(shape, generator=generator)).contiguous()


def spiral(side: int) -> Tensor:
    """(side, side) booleans: one line, a pixel wide, wound from the edge to the middle."""
    mask = torch.zeros(side, side, dtype=torch.bool)
    for low in range(0, (side + 1) // 2, 2):
        high = side - 1 - low
        mask[low, max(low - 2, 0) : high + 1] = mask[low : high + 1, high] = True
        mask[high, low : high + 1] = mask[low + 2 : high + 1, low] = True
    return mask


def patterns(side: int = 67) -> dict[str, Tensor]:
    """Features, (1, side, side, 8), with awkward components. At an even stride K-means would sample one kind only."""
    rows, columns = torch.meshgrid(torch.arange(side), torch.arange(side), indexing="ij")
    rings = torch.maximum((rows - side // 2).abs(), (columns - side // 2).abs())
    masks = {"flat": rows < 0, "checkerboard": (rows + columns) % 2, "spiral": spiral(side), "rings": rings % 2}
    return {name: torch.eye(8)[mask.long()][None] for name, mask in masks.items()} | {
        "zero": torch.zeros(1, side, side, 8)
    }


def check_wkv(kernels: CudaKernels, device: str, dtype: torch.dtype, shape: Shape, key_range: float) -> None:
    batch, tokens, channels = shape[0], shape[1] * shape[2], shape[3]
    generator = torch.Generator().manual_seed(1)
    k = (key_range * (2 * torch.rand(batch, tokens, channels, generator=generator) - 1)).to(dtype)
    v, grad = torch.randn(2, batch, tokens, channels, generator=generator).to(dtype)
    w = torch.linspace(-2, 5, channels).exp() / tokens
    order = torch.stack([torch.randperm(tokens, generator=generator) for _ in range(batch)]).int()

    def run(wkv: Callable[..., Tensor], move: Callable[[Tensor], Tensor], visits: Tensor) -> list[Tensor]:
        inputs = [move(tensor).detach().requires_grad_() for tensor in (k, v, w)]
        y = wkv(*inputs, visits)
        return [y, *torch.autograd.grad(y, inputs, move(grad))]

    found, again = (run(kernels.wkv, lambda tensor: tensor.to(device), order.to(device)) for _ in range(2))
    _require(all(map(torch.equal, found, again)), "two runs differ")
    expected = run(reference.wkv, Tensor.double, order)
    for name, ours, theirs in zip(("y", "grad k", "grad v", "grad w"), found, expected, strict=True):
        _compare(name, ours, theirs, dtype)


def check_dmlp(kernels: CudaKernels, device: str, dtype: torch.dtype, shape: Shape, window: int) -> None:
    x, scale = features(shape).to(dtype), torch.tensor(0.7)
    weight = torch.randn(shape[3], window, window, generator=torch.Generator().manual_seed(2)) / window
    found = kernels.dmlp(x.to(device), weight.to(device), scale.to(device))
    _compare("the result", found, reference.dmlp(x.double(), weight, scale), dtype)


def check_reorder(kernels: CudaKernels, device: str, x: Tensor, clusters: int, exact_ties: bool = False) -> None:
    """Each stage on the kernel's own result of the stage before, so that only K-means has any slack."""
    found, again = ([part.cpu() for part in kernels.trajectory(x.to(device), clusters)] for _ in range(2))
    _require(all(map(torch.equal, found, again)), "two runs differ")
    for image, order, flat_labels, places in zip(x, *found, strict=True):
        labels = flat_labels.long().view(image.shape[:2])
        if not exact_ties:
            shared = float((labels == reference.cluster(image, clusters)).double().mean())
            _require(shared >= MIN_SHARED_LABELS, f"only {shared:.1%} of the tokens are in the reference's cluster")
            expected = reference.rank_clusters(image, labels, clusters)[labels.flatten()]
            _require(torch.equal(places.long(), expected), "the clusters are visited in another order")
        ranks = torch.zeros(clusters, dtype=torch.long).scatter(0, labels.flatten(), places.long())
        _require(torch.equal(order, reference.trace(labels, ranks)), "the tokens are visited in another order")


def check_wild_order(kernels: CudaKernels, device: str) -> None:
    """An entry that names no token stands for its own place, and so touches no other memory."""
    k, v = torch.randn(2, 1, 70, 8, generator=torch.Generator().manual_seed(3))
    w, order = torch.full((8,), 0.1), torch.arange(70, dtype=torch.int32)[None]
    wild = order.index_put((torch.tensor(0), torch.tensor([3, 40, 69])), torch.tensor([-1, 70, 2**31 - 1]).int())
    found = kernels.wkv(*(each.to(device) for each in (k, v, w, wild)))
    _compare("y", found, reference.wkv(k, v, w, order), torch.float32)


def kernel_checks(kernels: CudaKernels, device: str) -> Iterator[tuple[str, Callable[[], None]]]:
    """Each raises CluieError if it fails."""
    for dtype in TOLERANCES:
        for number, shape in enumerate(SHAPES):
            where, setting = f"{'x'.join(map(str, shape))} {str(dtype)[6:]}", (kernels, device, dtype, shape)
            clusters, window = (32 if shape[3] == 70 else 8), (3, 5, 7)[(number + 1) % 3]
            keys = 80 if dtype == torch.float32 and number % 2 else 3
            yield f"wkv {where}, keys to {keys}", functools.partial(check_wkv, *setting, keys)
            yield f"dmlp {where}, window {window}", functools.partial(check_dmlp, *setting, window)
            x = features(shape).to(dtype)
            yield (
                f"reorder {where}, {clusters} clusters",
                functools.partial(check_reorder, kernels, device, x, clusters, shape[3] == 1),
            )
    yield "wkv with an order out of range", functools.partial(check_wild_order, kernels, device)
    for name, x in patterns().items():
        yield f"reorder {name}", functools.partial(check_reorder, kernels, device, x, 8, exact_ties=True)
