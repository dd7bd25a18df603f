"""Scores of one RGB image, with and without a reference."""

import math

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels
from cluie_ros.base.pixels import resize_area

VARIANTS = {
    "psnr": "RGB, mean over images",
    "ssim": "scikit-image, RGB, 7x7 uniform window",
    "mse": "true mean squared error, in 8-bit levels",
    "uciqe": "as in JOU-UIP/UCIQE (8-bit Lab, offsets left in)",
    "uiqm": "as in FUnIE-GAN, at 256x256",
}
UIQM_SIDE, UIQM_BLOCK = 256, 10
MAX_PSNR = 100.0  # stands for identical images, since JSON has no infinity
SSIM_WINDOW = 7


def compare(image: Pixels, reference: Pixels) -> dict[str, float]:
    from skimage.metrics import structural_similarity

    mse = float(np.mean(np.square(image.astype(np.float64) - reference)))
    scores = {"psnr": min(MAX_PSNR, 10 * math.log10(255**2 / max(mse, 1e-12))), "mse": mse}
    if min(image.shape[:2]) >= SSIM_WINDOW:
        scores["ssim"] = float(structural_similarity(image, reference, channel_axis=2, data_range=255))
    return scores


def uciqe(rgb: Pixels) -> float:
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    lightness, a, b = (plane.astype(np.float32) / 255 for plane in cv2.split(lab))
    chroma = cv2.magnitude(a, b)
    spread = math.sqrt(np.abs(1 - np.square(chroma.mean(dtype=np.float64) / chroma)).mean())
    saturation = float((chroma / cv2.magnitude(chroma, lightness)).mean())
    shares = np.bincount(lab[..., 0].ravel()).cumsum() / lightness.size
    darkest, low, high = np.argmax(shares > 0), np.argmax(shares > 0.01), np.argmax(shares >= 0.99)
    contrast = int(high - low) / max(len(shares) - 1 - int(darkest), 1)
    return 0.4680 * spread + 0.2745 * contrast + 0.2576 * saturation


def _block_extremes(values: Array) -> tuple[Array, Array]:
    count = len(values) // UIQM_BLOCK
    rows = values[: count * UIQM_BLOCK, : count * UIQM_BLOCK].reshape(count, UIQM_BLOCK, count, -1)
    return rows.min(axis=1).min(axis=2), rows.max(axis=1).max(axis=2)


def _colourfulness(red: Array, green: Array, blue: Array) -> float:
    means, variances = [], []
    for opponent in (red - green, (red + green) / 2 - blue):
        ranked = np.sort(opponent, axis=None)
        means.append(ranked[math.ceil(0.1 * ranked.size) : ranked.size - ranked.size // 10].mean())
        variances.append(np.square(ranked - means[-1]).mean())
    return -0.0268 * math.hypot(*means) + 0.1586 * math.sqrt(sum(variances))


def _sharpness(plane: Array) -> float:
    slopes = (cv2.Sobel(plane, cv2.CV_32F, dx, 1 - dx, borderType=cv2.BORDER_REFLECT) for dx in (0, 1))
    low, high = _block_extremes(cv2.magnitude(*slopes) * plane)
    return float(2 * np.log(high[low > 0] / low[low > 0]).sum() / low.size)


def uiqm(rgb: Pixels) -> float:
    pixels = resize_area(rgb, UIQM_SIDE, UIQM_SIDE).astype(np.float32)
    planes = cv2.split(pixels)
    sharpness = sum(weight * _sharpness(plane) for weight, plane in zip((0.299, 0.587, 0.144), planes, strict=True))
    low, high = _block_extremes(pixels)
    ratios = (high - low)[high > low] / (high + low)[high > low]
    contrast = float(-(ratios * np.log(ratios)).sum() / low.size)
    return 0.0282 * _colourfulness(*planes) + 0.2953 * sharpness + 3.5753 * contrast
