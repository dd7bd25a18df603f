"""Water and light. What reaches the camera is `reflectance * light + veil`, in linear units."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array
from cluie_ros.water.fields import blur, clouds, coordinates, log_uniform
from cluie_ros.water.open_water import sunbeams, with_surface

# How fast red, green and blue are absorbed, against one another. The kinds run as Jerlov's types do, from the open
# ocean to a harbour; the numbers were set by eye.
KINDS = np.array(
    [
        [1.0, 0.22, 0.04],  # ocean blue
        [1.0, 0.12, 0.08],  # reef cyan
        [0.9, 0.08, 0.2],  # coastal teal
        [0.7, 0.06, 0.5],  # plankton green
        [0.35, 0.12, 0.8],  # peat yellow
        [0.2, 0.15, 0.3],  # silt
    ],
    np.float32,
)


COOLER = np.array([-0.45, 0, 0.65])  # a step toward blue light, in the logarithm of each channel
# Scattering over the subject's distance, in attenuation lengths: clear, murky and milky water.
TURBIDITIES, TURBIDITY_CHANCES = ((0.02, 0.7), (0.7, 1.9), (1.9, 2.9)), (0.38, 0.47, 0.15)


@dataclass(frozen=True)
class Lighting:
    light: Array  # (side, side, 3): what a white surface sends to the camera
    veil: Array  # (side, side, 3): what the water in front of it sends
    field: Array  # (side, side): how strongly each place is lit, up to 1
    lamps: bool
    turbidity: float


def _absorption(rng: Generator) -> Array:
    place = rng.uniform(0, 3.2) if rng.random() < 0.8 else rng.uniform(3.2, len(KINDS) - 1)
    between = np.array([np.interp(place, range(len(KINDS)), channel) for channel in KINDS.T])
    absorption: Array = (between * np.exp(rng.normal(0, 0.12, 3))).astype(np.float32)
    return absorption


def lamp_cones(side: int, rng: Generator) -> Array:
    x, y = coordinates(side)
    total = np.full((side, side), log_uniform(rng, 0.002, 0.1), np.float32)
    for _ in range(rng.choice([1, 1, 2])):
        reach = log_uniform(rng, 0.18, 0.6)
        off_axis = np.hypot(x - rng.normal(0.5, 0.18), (y - rng.normal(0.55, 0.2)) * rng.uniform(0.55, 1)) / reach
        total += np.exp(-(off_axis ** rng.uniform(1.5, 3)))
    return total


def _caustics(side: int, rng: Generator) -> Array:
    ripples: Array = 0.8 + rng.uniform(0.3, 1.2) * np.exp(-((clouds(side, rng, 10, 2) / 0.25) ** 2))
    return ripples


def _hot_spot(side: int, rng: Generator) -> Array:
    """(side, side), up to 1: a shaft of sun, or a lamp's beam that comes in from beside the camera."""
    x, y = coordinates(side)
    centre_x, centre_y = rng.uniform(-0.15, 1.15, 2)
    offset = ((x - centre_x) + 1j * (y - centre_y)) * np.exp(1j * rng.uniform(0, np.pi))
    length = log_uniform(rng, 0.15, 0.9)
    width = length * rng.uniform(0.4, 1)
    spot: Array = np.exp(-((offset.real / length) ** 2) - (offset.imag / width) ** 2)
    return spot


def _unevenness(side: int, rng: Generator) -> Array:
    """(side, side, 3): a factor on the veil, for its hot spots, its drifting hue and its faint clouds of silt."""
    factor = np.ones((side, side, 3))
    for _ in range(rng.choice([0, 1, 2], p=[0.35, 0.45, 0.2])):
        brighter = rng.uniform(0.2, 3) * np.exp(rng.normal(0, 0.25, 3))
        factor += _hot_spot(side, rng)[..., None] * brighter
    drift = clouds(side, rng, 2, 2)[..., None] * rng.normal(0, 0.08, 3)
    silt = clouds(side, rng, 4, 4, 0.6)[..., None] * 0.07 * rng.random() ** 2
    uneven: Array = factor / factor.mean() ** 0.5 * np.exp(drift + silt)
    return uneven


def _illuminant(rng: Generator) -> Array:
    """The light's colour against the camera's white: mostly daylight, and at times as blue as the open sky."""
    coolness = rng.uniform(0.4, 2.0) if rng.random() < 0.3 else rng.normal(0, 0.08)
    colour: Array = np.exp(coolness * COOLER * [rng.uniform(0, 1.3), 1, 1])
    return colour


def _vignette(side: int, rng: Generator) -> Array:
    x, y = coordinates(side)
    off_axis = np.hypot(x - rng.normal(0.5, 0.05), y - rng.normal(0.5, 0.05))
    falling: Array = (1 + 2.5 * rng.random() ** 2 * off_axis**2) ** -2  # the cos^4 law
    return falling


def light_scene(distance: Array, rng: Generator) -> Lighting:
    side, lamps = len(distance), rng.random() < 0.3
    x, y = coordinates(side)
    absorption = _absorption(rng)
    turbidity = rng.uniform(*TURBIDITIES[rng.choice(len(TURBIDITIES), p=TURBIDITY_CHANCES)]) * (0.75 if lamps else 1)
    extinction = turbidity + absorption * np.float32(rng.uniform(0.1, 1.0))
    transmission = np.exp(-distance[..., None] * extinction)
    if lamps:
        cones = lamp_cones(side, rng)
        field = cones / np.maximum(distance, 0.6) ** rng.uniform(0.8, 2)
        colour = np.exp(-absorption * np.float32(rng.uniform(0, 1.3)))
        glow = (blur(cones, side / 24) + rng.uniform(0, 0.3)) * log_uniform(rng, 0.02, 0.35)  # their backscatter
    else:
        field = np.exp(rng.uniform(0, 0.25) * clouds(side, rng, 2, 2))
        field = field * _caustics(side, rng) if rng.random() < 0.1 else field
        colour = np.exp(-absorption * np.float32(3.6 * rng.random() ** 1.5))
        brighter_above = rng.uniform(-0.8, 2.2) * (0.5 - y) + rng.normal(0, 0.4) * (x - 0.5)
        glow = np.exp(brighter_above + rng.uniform(0, 0.2) * clouds(side, rng, 2, 2)) * log_uniform(rng, 0.06, 0.35)
    vignette, colour = _vignette(side, rng), colour * _illuminant(rng)
    field, glow = field * vignette, glow * vignette
    scattered = colour * np.exp(-absorption * np.float32(rng.uniform(0.2, 2.4) / (1 + 0.6 * turbidity)))
    mixed_light = np.exp(clouds(side, rng, 3, 1)[..., None] * rng.normal(0, 0.12) * COOLER)  # sky here, sun there
    light = field[..., None] * colour * mixed_light * transmission
    filled = 1 - np.exp(-distance * (turbidity + 0.1))
    veil = (glow * filled)[..., None] * scattered * _unevenness(side, rng)
    if not lamps and rng.random() < 0.2:
        veil = veil * sunbeams(side, rng)[..., None]
    if not lamps and rng.random() < 0.45:
        veil = with_surface(veil, distance, rng)
    return Lighting(
        light.astype(np.float32), veil.astype(np.float32), (field / field.max()).astype(np.float32), lamps, turbidity
    )


def forward_scatter(direct: Array, turbidity: float, rng: Generator) -> Array:
    """The halo that light from the scene gains when it is turned by small angles on its way."""
    share = rng.random() * min(0.3 + turbidity, 1.5) * np.exp(rng.uniform(-0.2, 1.6) * COOLER)  # blue scatters most
    halo: Array = share.astype(np.float32) * blur(direct, len(direct) * log_uniform(rng, 0.025, 0.14))
    return halo
