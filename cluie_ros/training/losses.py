"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from cluie_ros.training.recipe import Recipe

WINDOW = 7  # uniform, as in scikit-image's SSIM
REGION_CELLS, BLOTCH_CELLS = 8, 16  # across an image
UNTOUCHED = 4 / 255


def ssim(a: Tensor, b: Tensor) -> Tensor:
    """For each picture of two (B, 3, H, W) batches."""
    moments = torch.cat([a, b, a * a + b * b, a * b], dim=1).contiguous(memory_format=torch.channels_last)
    means = functional.avg_pool2d(functional.avg_pool2d(moments, (WINDOW, 1), 1), (1, WINDOW), 1)
    mean_a, mean_b, squares, product = means.chunk(4, dim=1)
    brightness = mean_a * mean_a + mean_b * mean_b
    unbiased = WINDOW**2 / (WINDOW**2 - 1)
    luminance = (2 * mean_a * mean_b + 0.01**2) / (brightness + 0.01**2)
    structure = (2 * unbiased * (product - mean_a * mean_b) + 0.03**2) / (unbiased * (squares - brightness) + 0.03**2)
    similarity: Tensor = (luminance * structure).mean(dim=(1, 2, 3))
    return similarity


def _opponent(rgb: Tensor) -> Tensor:
    """Luma, red against green, and yellow against blue."""
    red, green, blue = rgb.unbind(dim=1)
    return torch.stack([0.299 * red + 0.587 * green + 0.114 * blue, red - green, (red + green) / 2 - blue], dim=1)


def _rms(error: Tensor, floor: float) -> Tensor:
    return (error.flatten(1).square().mean(dim=1) + floor).sqrt()


def chroma_error(output: Tensor, target: Tensor) -> Tensor:
    return _rms(_opponent(output - target)[:, 1:], 1e-5)


def contrast_error(output: Tensor, target: Tensor) -> Tensor:
    """In the local deviation of luma and chroma. A loss on pixels alone answers doubt with a flat grey."""

    def deviation(rgb: Tensor) -> Tensor:
        channels = _opponent(rgb)
        cells = functional.adaptive_avg_pool2d(torch.cat([channels, channels.square()], dim=1), REGION_CELLS)
        means, squares = functional.avg_pool2d(cells, 2, 1).chunk(2, dim=1)
        return ((squares - means.square()).clamp(min=0) + 1e-4).sqrt()

    return (deviation(output) - deviation(target)).abs().mean(dim=(1, 2, 3))


def invented_structure(output: Tensor, target: Tensor, raw: Tensor) -> Tensor:
    """The blotches in the output where the target is the input, as it is in empty water. An even shift is free."""
    error, change = (functional.adaptive_avg_pool2d(each - target, BLOTCH_CELLS) for each in (output, raw))
    untouched = (functional.max_pool2d(change.abs().amax(dim=1, keepdim=True), 3, 1, 1) < UNTOUCHED).float()
    sums, weights = (functional.avg_pool2d(each, 7, 1, 3) for each in (error * untouched, untouched))
    blotches = (error - sums / weights.clamp(min=1e-3)).abs() * untouched
    return blotches.mean(dim=(1, 2, 3))


def picture_losses(output: Tensor, target: Tensor, raw: Tensor, recipe: Recipe) -> Tensor:
    """One loss an image."""
    # Inference clamps, so going past a target that is itself black or white is no error.
    output = torch.where(((target <= 0) & (output < 0)) | ((target >= 1) & (output > 1)), target, output)
    error = output - target
    losses = error.abs().mean(dim=(1, 2, 3)) if recipe.loss == "l1" else _rms(error, 1e-4)
    if recipe.ssim_weight:
        losses = losses + recipe.ssim_weight * (1 - ssim(output, target))
    if recipe.chroma_weight:
        losses = losses + recipe.chroma_weight * chroma_error(output, target)
    if recipe.contrast_weight:
        losses = losses + recipe.contrast_weight * contrast_error(output, target)
    if recipe.empty_water_weight:
        losses = losses + recipe.empty_water_weight * invented_structure(output, target, raw)
    return losses


def unsteadiness(first: Tensor, second: Tensor) -> Tensor:
    """For each picture. One token that changes cluster can change every later block's order, which shows as flicker."""
    return _rms(first - second, 1e-6)
