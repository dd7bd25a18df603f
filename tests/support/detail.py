"""The detail stage in plain NumPy, on RGB, as docs/detail.md describes it. The kernels are held to this."""

import itertools

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA
from cluie_ros.correction import detail

YUV = np.array([LUMA, ([0, 0, 1] - LUMA) / 1.772, ([1, 0, 0] - LUMA) / 1.402])
BANDS = 4


def padded(values, after, straight=True):
    """By one sample before, and so many after: in a straight line, or else by repeating the edge."""
    for axis in (0, 1):
        rows = list(np.moveaxis(values, axis, 0))
        slope = 1 if straight and len(rows) > 1 else 0
        first, last = rows[0] - rows[slope], rows[-1] - rows[-1 - slope]
        values = np.stack([rows[0] + first, *rows, *(rows[-1] + n * last for n in range(1, after + 1))], axis)
    return values


def block_means(values, axis):
    values = np.moveaxis(values, axis, 0)
    if len(values) % 2:
        values = np.concatenate([values, values[-1:]])
    return np.moveaxis((values[::2] + values[1::2]) / 2, 0, axis)


def halved(values):
    wide = padded(values, 2)
    for axis in (0, 1):
        rows, end = np.moveaxis(wide, axis, 0), -(-values.shape[axis] // 2) * 2
        taps = (weight * rows[tap : tap + end : 2] for tap, weight in enumerate([1, 3, 3, 1]))
        wide = np.moveaxis(sum(taps) / 8, 0, axis)
    return wide


def enlarged(values, like, times=1, straight=True):
    """Linearly down the image, and across it by doubling so many times."""
    wide = padded(values, 1, straight)
    for _ in range(times):
        wide = cv2.resize(wide, None, fx=2, fy=1)[:, 1:-1]
    wide = cv2.resize(wide, None, fx=1, fy=2**times)
    return wide[2**times : 2**times + like.shape[0], 1 : 1 + like.shape[1]]


def tile_means(values, halvings):
    side = 2**halvings
    means = np.array([values[top : top + side].mean(axis=0) for top in range(0, len(values), side)])
    for _ in range(halvings):
        means = block_means(means, 1)
    return means


def smoothed(tiles):
    return cv2.sepFilter2D(tiles, -1, *[np.array([0.25, 0.5, 0.25])] * 2, borderType=cv2.BORDER_REPLICATE)


def eroded(tiles):
    return cv2.erode(tiles, np.ones((3, 3), np.uint8))


def gains(bands, means, tuning, shift):
    """For each tile: each band's boost and floor, and the gain of the finest luma."""
    wanted, most, noise, blocks = tuning[:16].reshape(4, BANDS)
    white, raising, calming = tuning[16:]
    own_sizes = [tile_means(np.abs(band[..., 0]), BANDS - 1 - number) for number, band in enumerate(bands)]
    sizes = list(map(smoothed, own_sizes))
    raw, corrected = bands[1][..., 0], bands[1][..., 1:] + bands[1][..., :1] * [1, 0, 0]
    product, square, shown = (
        smoothed(tile_means(each, 2)) for each in (raw * corrected[..., 0], raw**2, np.abs(corrected).sum(axis=2))
    )
    own_gain = np.clip((product + 1e-4) / (square + 1e-4), 0.5, 12)

    white_energy = np.maximum((sizes[0] ** 2 - sizes[1] ** 2) / 0.74, white**2)
    fine_detail = 3.2 * np.sqrt(np.maximum(eroded(own_sizes[1]) ** 2 - (0.3 * white) ** 2, 0))
    boosts, floors = [], []
    for number, floor in enumerate([3, 3, 1.8, 0]):
        judged = max(number, 1)
        threshold = np.sqrt(1.3**2 * 0.26**judged * white_energy + blocks[judged] ** 2)
        real = np.clip((np.minimum(eroded(sizes[judged]), fine_detail) / threshold - 1) / 0.7, 0, 1)
        size = wanted[number] * np.clip((means[..., 0] + means[..., 1]) / 100, 0, 1)
        gain = np.minimum(size / (sizes[number] + 1e-3), most[number])
        boosts.append(smoothed(raising * real * np.maximum(gain - own_gain, 0)))
        noise_share = np.minimum(noise[number] / (sizes[1] + 1e-3), 3)
        floors.append(calming * floor * shown * noise_share * (1 - smoothed(real)))
    is_noise = np.clip(1.5 * noise[0] / (sizes[0] + 1e-3) - 0.5, 0, 1)
    headroom = np.clip((232 - means[..., 0] - means[..., 1]) / 100, 0, 1)
    return boosts, floors, own_gain + calming * is_noise * (1 - own_gain) + 0.5 / 2**shift * headroom * boosts[0]


def rendered(rgb, correction, settings):
    """In levels, not rounded. Each level of the pyramid holds the raw luma, and then the change to Y, U and V."""
    tuning, shift = detail.tuning(settings), detail.shift_for(rgb.shape[:2])
    raw_share, half = 1 - tuning[-1], block_means(block_means(rgb.astype(float), 0), 1)
    maps = cv2.resize(correction.reshape(*correction.shape[:2], 12), half.shape[1::-1]).reshape(*half.shape, 4)
    corrected = np.einsum("yxci,yxi->yxc", maps[..., :3], half) + 255 * maps[..., 3]
    levels = [np.dstack([half @ LUMA, corrected @ YUV.T - half @ YUV.T * [1, raw_share, raw_share]])]
    for _ in range(shift + BANDS):
        levels.append(halved(levels[-1]))
    bands = [fine - enlarged(coarse, fine) for fine, coarse in itertools.pairwise(levels)]
    boosts, floors, finest = gains(bands[shift:], levels[-2], tuning, shift)

    result = levels[-1][..., 1:] + levels[-1][..., :1] * [1, 0, 0]
    for level in reversed(range(len(bands))):
        number, raw, change = max(level - shift, 0), bands[level][..., 0], bands[level][..., 1:]
        boost, floor = (enlarged(each[number], raw, len(bands) - 1 - level, False) for each in (boosts, floors))
        energy = np.abs(change + raw[..., None] * [1, 0, 0]).sum(axis=2) ** 2 + 1e-6
        result = enlarged(result, raw) + (energy / (energy + floor**2))[..., None] * change
        result[..., 0] += raw
        added = boost * raw / 2 ** max(shift - level, 0)
        limit = np.clip(2 * np.minimum(result[..., 0], 232 - result[..., 0]), 0, 8 * tuning[number])
        result[..., 0] += added * limit**2 / (limit**2 + added**2 + 1e-6)

    first = np.dstack([levels[0][..., 0], result])
    full = enlarged(np.concatenate([first[:1], first, first[-1:]]), np.empty((len(rgb) + 2, rgb.shape[1])))[2:]
    gain = enlarged(finest, half, len(bands) - 1, False).repeat(2, axis=0).repeat(2, axis=1)
    yuv = full[..., 1:] + rgb @ YUV.T * [0, raw_share, raw_share]
    yuv[..., 0] += gain[: rgb.shape[0], : rgb.shape[1]] * (rgb @ LUMA - full[..., 0])
    return np.clip(yuv @ np.linalg.inv(YUV).T, 0, 255)
