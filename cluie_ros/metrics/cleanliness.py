"""What taking out snow and noise gains and costs on a clip. docs/scores.md defines each measure."""

import math
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels

WIDTH, HEIGHT, SETTLING, FRAMES = 640, 360, 10, 40
SPECKS, RADII, LIGHTS, DRIFT = 250, (0.6, 2.5), (20, 90), 3.0
ROPE_LIGHT, NOISE = 25, 4.0

# From a clip, and the amounts of `snow` and `denoise`, to the cleaned clip.
Filter = Callable[[Sequence[Pixels], float, float], Sequence[Pixels]]


def snowfall(count: int) -> Iterator[Array]:
    """Each frame's added light."""
    rng = np.random.default_rng(0)
    places, angles = rng.uniform(0, (WIDTH, HEIGHT), (SPECKS, 2)), rng.uniform(0, 2 * math.pi, SPECKS)
    steps = rng.uniform(0.7, 1.3, (SPECKS, 1)) * DRIFT * np.column_stack([np.cos(angles), np.sin(angles)])
    radii, lights = rng.uniform(*RADII, SPECKS), rng.uniform(*LIGHTS, SPECKS)
    for number in range(count):
        layer = np.zeros((HEIGHT, WIDTH), np.uint8)
        for (x, y), radius, light in zip((places + number * steps) % (WIDTH, HEIGHT), radii, lights, strict=True):
            cv2.circle(layer, (round(16 * x), round(16 * y)), round(16 * radius), (light,), -1, cv2.LINE_AA, 4)
        yield cv2.GaussianBlur(layer.astype(np.float32), (0, 0), 0.8)


def rope(number: int) -> Array:
    """True on a line two pixels wide, which sways."""
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    left = np.floor(WIDTH / 2 + rows / 4 + 25 * np.sin(rows / 70 + number / 6))
    line: Array = (columns >= left) & (columns < left + 2)
    return line


def _plus(image: Array, light: Array) -> Pixels:
    lit: Pixels = np.clip(np.rint(image + np.atleast_3d(light)), 0, 255).astype(np.uint8)
    return lit


def _settled(clip: Sequence[Pixels]) -> Array:
    return np.array(clip[SETTLING:], np.float32)


def _psnr(found: Array, wanted: Array) -> float:
    return 10 * math.log10(255**2 / max(float(np.square(found - wanted).mean()), 1e-4))


def score_clip(clip: Sequence[Pixels], clean: Filter) -> dict[str, float]:
    """`clip` has more than SETTLING frames of WIDTH x HEIGHT."""
    rng, plain, layers = np.random.default_rng(0), _settled(clip), list(snowfall(len(clip)))
    snowy = [_plus(image, layer) for image, layer in zip(clip, layers, strict=True)]
    noisy = [_plus(image, rng.normal(0, NOISE, image.shape)) for image in clip]
    unsnowed, added = _settled(clean(clip, 1, 0)), _settled(snowy) - plain
    # Beside the clean clip through the same filter, so that taking out the clip's own snow earns nothing.
    left = (_settled(clean(snowy, 1, 0)) - unsnowed)[added > 0].sum() / added.sum()
    water = cv2.GaussianBlur(np.mean(clip, axis=0, dtype=np.float32), (0, 0), 40)
    lines = [rope(number) for number in range(len(clip))]
    roped = [_plus(water, layer + ROPE_LIGHT * line) for layer, line in zip(layers, lines, strict=True)]
    shown, there = _settled(clean(roped, 1, 1)) - water, _settled(roped) - water
    bare = np.array([line & (layer < 0.5) for layer, line in zip(layers, lines, strict=True)])[SETTLING:]
    return {
        "snow_left": float(left),
        "clean_snow": _psnr(unsnowed, plain),
        "clean_denoise": _psnr(_settled(clean(clip, 0, 1)), plain),
        "rope": float(shown[bare].mean() / max(there[bare].mean(), 1e-6)),
        "noise": _psnr(_settled(clean(noisy, 0, 1)), plain) - _psnr(_settled(noisy), plain),
    }
