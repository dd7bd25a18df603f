"""Water and light. What reaches the camera is `reflectance * light + haze`, in linear units."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array
from cluie_ros.water import spectra
from cluie_ros.water.fields import blur, clouds, coordinates, log_uniform
from cluie_ros.water.open_water import sunbeams, with_surface

COOLER = np.array([-0.45, 0, 0.65])  # a step toward blue light, in the logarithm of each channel
# Scattering over the subject's distance, in attenuation lengths: clear, murky and milky water.
TURBIDITIES, TURBIDITY_CHANCES = ((0.02, 0.7), (0.7, 1.9), (1.9, 2.9)), (0.38, 0.47, 0.15)


@dataclass(frozen=True)
class Lighting:
    """Colours are the sensor's raw ones."""

    spectrum: Array  # (side, side, bands): what a white surface sends to the camera
    sensor: Array  # (bands, 3)
    haze: Array  # (side, side, 3): what the water in front of the surface sends
    open_water: Array  # (side, side, 3): the haze, were there no surface
    field: Array  # (side, side): how strongly each place is lit, up to 1
    lamps: bool
    turbidity: float

    def reflected(self, reflectance: Array | float) -> Array:
        """(side, side, 3), from surfaces of this spectrum."""
        sensed: Array = (self.spectrum * reflectance) @ self.sensor
        return sensed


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
    """(side, side, 3): a factor on the haze, for its hot spots, its drifting hue and its faint clouds of silt."""
    factor = np.ones((side, side, 3))
    for _ in range(rng.choice([0, 1, 2], p=[0.35, 0.45, 0.2])):
        brighter = rng.uniform(0.2, 3) * np.exp(rng.normal(0, 0.25, 3))
        factor += _hot_spot(side, rng)[..., None] * brighter
    drift = clouds(side, rng, 2, 2)[..., None] * rng.normal(0, 0.08, 3)
    silt = clouds(side, rng, 4, 4, 0.6)[..., None] * 0.11 * rng.random() ** 2
    uneven: Array = factor / factor.mean() ** 0.5 * np.exp(drift + silt)
    return uneven


def _illuminant(rng: Generator) -> Array:
    """The light's spectrum against the camera's white: mostly daylight, and at times as blue as the open sky."""
    coolness = rng.uniform(0.4, 2.0) if rng.random() < 0.3 else rng.normal(0, 0.08)
    colour: Array = np.exp(spectra.across_bands(coolness * COOLER * [rng.uniform(0, 1.3), 1, 1]))
    return colour


def _vignette(side: int, rng: Generator) -> Array:
    x, y = coordinates(side)
    off_axis = np.hypot(x - rng.normal(0.5, 0.05), y - rng.normal(0.5, 0.05))
    falling: Array = (1 + 2.5 * rng.random() ** 2 * off_axis**2) ** -2  # the cos^4 law
    return falling


def light_scene(distance: Array, rng: Generator) -> Lighting:
    side, lamps = len(distance), rng.random() < 0.3
    x, y = coordinates(side)
    absorption, sensor = spectra.absorption(rng), spectra.sensitivities(rng)
    turbidity = rng.uniform(*TURBIDITIES[rng.choice(len(TURBIDITIES), p=TURBIDITY_CHANCES)]) * (0.75 if lamps else 1)
    extinction = np.float32(turbidity) + absorption * np.float32(rng.uniform(0.1, 1.0))
    if lamps:
        cones = lamp_cones(side, rng)
        field = cones / np.maximum(distance, 0.6) ** rng.uniform(0.8, 2)
        colour = np.exp(-absorption * np.float32(rng.uniform(0, 1.3)))
        glow = (blur(cones, side / 24) + rng.uniform(0, 0.3)) * log_uniform(rng, 0.02, 0.35)  # their backscatter
    else:
        field = np.exp(rng.uniform(0, 0.25) * clouds(side, rng, 2, 2))
        field = field * _caustics(side, rng) if rng.random() < 0.1 else field
        colour = np.exp(-absorption * np.float32(5 * rng.random() ** 1.45))
        brighter_above = rng.uniform(-0.8, 2.2) * (0.5 - y) + rng.normal(0, 0.4) * (x - 0.5)
        glow = np.exp(brighter_above + rng.uniform(0, 0.2) * clouds(side, rng, 2, 2)) * log_uniform(rng, 0.06, 0.35)
    vignette, colour = _vignette(side, rng), colour * _illuminant(rng)
    field, glow = field * vignette, glow * vignette
    scattered = colour * np.exp(-absorption * np.float32(rng.uniform(0.2, 2.4) / (1 + 0.6 * turbidity)))
    if absorption.argmin() < np.searchsorted(spectra.WAVELENGTHS, 500):  # ocean water scatters blue the most
        scattered = scattered * np.exp(spectra.across_bands(rng.uniform(0, 0.9) * COOLER))
    sky_or_sun = clouds(side, rng, 3, 1)[..., None] * spectra.across_bands(rng.normal(0, 0.1) * COOLER)
    spectrum = field[..., None].astype(np.float32) * colour * np.exp(sky_or_sun - distance[..., None] * extinction)
    # Light that comes from further down has crossed more water, so open water's hue drifts from top to bottom.
    deeper = scattered * np.exp(-absorption * np.float32(rng.uniform(-0.3, 1.5)))
    top, bottom = (each @ sensor / (each @ sensor).sum() * (scattered @ sensor).sum() for each in (scattered, deeper))
    water = glow[..., None] * (top + y[..., None] * (bottom - top)) * _unevenness(side, rng)
    if not lamps and rng.random() < 0.25:
        water = water * sunbeams(side, rng)[..., None]
    if not lamps and rng.random() < 0.45:
        water = with_surface(water, distance, rng)
    water = water.astype(np.float32)
    haze = water * (1 - np.exp(-distance * np.float32(turbidity + 0.1)))[..., None]
    return Lighting(spectrum, sensor, haze, water, (field / field.max()).astype(np.float32), lamps, turbidity)


def forward_scatter(direct: Array, turbidity: float, rng: Generator) -> Array:
    """The halo that light from the scene gains when it is turned by small angles on its way."""
    share = rng.random() * min(0.3 + turbidity, 1.5) * np.exp(rng.uniform(-0.2, 1.6) * COOLER)  # blue scatters most
    halo: Array = share.astype(np.float32) * blur(direct, len(direct) * log_uniform(rng, 0.025, 0.14))
    return halo
