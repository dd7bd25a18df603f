"""The full-size passes of plugins/cpu/denoise.cpp and snow.cpp, in plain NumPy."""

import numpy as np


def _locate(places, length, span):
    places = np.clip(places, 0, (length - span) * 16)
    whole = np.minimum(places // 16, length - span - 1)
    return whole, places - 16 * whole


def denoise(plane, past, extra_bits, motions, limit, share):
    now, past = (np.atleast_3d(each).astype(np.int64) for each in (plane, past))
    height, width, _ = now.shape
    rows, columns = np.indices((height, width))
    tiles = np.where(columns >= width - 16, (width - 1) // 16, columns // 16)  # the last tile overlaps its neighbour
    lefts, motion = np.minimum(16 * tiles, width - 16), motions[rows // 16, tiles].astype(np.int64)
    x, across = _locate(16 * lefts + motion[..., 0], width, 16)
    y, down = _locate(16 * rows + motion[..., 1], height, 1)
    x, across, down = x + columns - lefts, across[..., None], down[..., None]
    upper, lower = ((16 - across) * past[row, x] + across * past[row, x + 1] for row in (y, y + 1))
    difference = 8 * now - ((16 - down) * upper + down * lower + 16) // 32
    padded = np.pad(difference, ((1, 1), (1, 1), (0, 0)), "edge")
    around = sum(padded[dy : dy + height, dx : dx + width] for dy in range(3) for dx in range(3))
    trust = np.clip(limit - (np.maximum(abs(around), 3 * abs(difference)) >> extra_bits), 0, limit // 2)
    weight = trust * (share * 128 // (limit // 2)) // 128
    return (now - np.sign(difference) * ((abs(difference) * weight + 400) // 2048)).reshape(plane.shape)


def remove_snow(plane, extra_bits, factor, ceilings, amount):
    samples = np.atleast_3d(plane).astype(np.int64)
    light = (samples[..., 0] + 2 * samples[..., samples.shape[2] // 2] + samples[..., -1] + 2) // 4
    most = np.full(light.shape, 1 << 20)
    grown = np.where(ceilings < 255, ceilings.astype(int) << extra_bits, 1 << 20).repeat(factor, 0).repeat(factor, 1)
    most[: grown.shape[0], : grown.shape[1]] = grown
    excess = np.maximum(light - most, 0) * round(256 * amount) // 256
    return np.maximum(samples - excess[..., None], 0).reshape(plane.shape)
