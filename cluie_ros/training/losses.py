"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from cluie_ros.training.recipe import Recipe

WINDOW = 7  # uniform, as in scikit-image's SSIM
REGION_CELLS, DETAIL_CELLS, BLOTCH_CELLS = 8, 32, 64  # across an image
STAIN_CELLS = 16
COLOURFUL = 0.03  # the chroma by which such cells differ from their neighbours, where a region is half plain
BLOTCH_RADIUS = 5  # cells
RAW_DETAIL, TARGET_DETAIL = 2 / 255, 5 / 255


def ssim(a: Tensor, b: Tensor) -> Tensor:
    """For each image of two (B, 3, H, W) batches."""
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


def _box(values: Tensor, radius: int) -> Tensor:
    side = 2 * radius + 1
    rows = functional.avg_pool2d(values, (side, 1), 1, (radius, 0), count_include_pad=False)
    return functional.avg_pool2d(rows, (1, side), 1, (0, radius), count_include_pad=False)


def _featureless(rgb: Tensor, limit: float) -> Tensor:
    """From 1, where pixels lie well within `limit` of their neighbours' mean, to 0."""
    detail = functional.adaptive_avg_pool2d((rgb - _box(rgb, 1)).abs().mean(dim=1, keepdim=True), DETAIL_CELLS)
    return (2 - 2 * functional.max_pool2d(detail, 3, 1, 1) / limit).clamp(0, 1)


def invented_structure(output: Tensor, target: Tensor, raw: Tensor) -> Tensor:
    """The blotches that the output adds where there is nothing to see, as in empty water. An even shift is free."""
    featureless = _featureless(raw, RAW_DETAIL) * _featureless(target, TARGET_DETAIL)
    weights = functional.interpolate(featureless, (BLOTCH_CELLS, BLOTCH_CELLS))
    change = functional.adaptive_avg_pool2d(output - raw, BLOTCH_CELLS)
    around = _box(change * weights, BLOTCH_RADIUS) / _box(weights, BLOTCH_RADIUS).clamp(min=1e-3)
    return ((change - around).abs() * weights).mean(dim=(1, 2, 3))


def stain(output: Tensor, target: Tensor) -> Tensor:
    """The red or brown that a plain region gains beyond its target's, and beyond grey. It reads as rust or silt.

    Among many colours it isn't counted, since the cheap way to avoid it there is to leave them all a little green.
    """
    ours, wanted = (functional.adaptive_avg_pool2d(_opponent(rgb)[:, 1:], STAIN_CELLS) for rgb in (output, target))
    variety = _box((wanted - _box(wanted, 1)).norm(dim=1, keepdim=True), 1)
    plain = (1.5 - variety / COLOURFUL).clamp(0, 1)
    return _rms(plain * (ours - wanted.clamp(min=0)).clamp(min=0), 1e-5)


def hue_error(output: Tensor, target: Tensor) -> Tensor:
    """The chroma error of things whose colour stands out. A buoy is too small to count in a mean over all pixels."""
    chroma = _opponent(target)[:, 1:]
    standing_out = (chroma - _box(chroma, target.shape[2] // 12)).norm(dim=1)
    weights = (standing_out / 0.1 - 0.5).clamp(0, 1)
    errors = (_opponent(output)[:, 1:] - chroma).abs().sum(dim=1)
    weighted: Tensor = (weights * errors).mean(dim=(1, 2)) / (weights.mean(dim=(1, 2)) + 0.01)
    return weighted


def image_losses(output: Tensor, target: Tensor, raw: Tensor, recipe: Recipe) -> Tensor:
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
    if recipe.stain_weight:
        losses = losses + recipe.stain_weight * stain(output, target)
    if recipe.hue_weight:
        losses = losses + recipe.hue_weight * hue_error(output, target)
    return losses


def unsteadiness(first: Tensor, second: Tensor) -> Tensor:
    """For each image. One token that changes cluster can change every later block's order, which shows as flicker."""
    return _rms(first - second, 1e-6)
