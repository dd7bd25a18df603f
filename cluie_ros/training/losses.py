"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from cluie_ros.training.recipe import Recipe

WINDOW = 7  # uniform, as in scikit-image's SSIM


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


def picture_losses(output: Tensor, target: Tensor, recipe: Recipe) -> Tensor:
    """One loss a picture."""
    # Inference clamps, so going past a target that is itself black or white is no error.
    output = torch.where(((target <= 0) & (output < 0)) | ((target >= 1) & (output > 1)), target, output)
    error = (output - target).flatten(1)
    losses = error.abs().mean(dim=1) if recipe.loss == "l1" else (error.square().mean(dim=1) + 1e-4).sqrt()
    return losses + recipe.ssim_weight * (1 - ssim(output, target)) if recipe.ssim_weight else losses


def unsteadiness(first: Tensor, second: Tensor) -> Tensor:
    """For each picture. One token that changes cluster can change every later block's order, which shows as flicker."""
    return ((first - second).flatten(1).square().mean(dim=1) + 1e-6).sqrt()
