"""Simulated pairs: a view under water, and the image that a pilot would want of it."""

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import LUMA, Array
from cluie_ros.water import spectra
from cluie_ros.water.camera import GAMMA, SimulatedCamera, record
from cluie_ros.water.fields import blur, mix
from cluie_ros.water.open_water import bubbles, marine_snow
from cluie_ros.water.optics import forward_scatter, light_scene
from cluie_ros.water.scenery import draw_scene
from cluie_ros.water.surfaces import Surfaces
from cluie_ros.water.target import as_grey, target_of

DULLING = 0.0, 0.45  # the share of a surface's saturation that the camera loses in murk
GREY_CAMERAS = 0.02


def simulate(side: int, surfaces: Surfaces, rng: Generator) -> tuple[Array, Array]:
    """The view and its target, both (side, side, 3) in about 0..1."""
    scene = draw_scene(side, surfaces, rng)
    lighting = light_scene(scene.distance, rng)
    if rng.random() < 0.5:  # scattering blurs what is far; the target keeps the blur, which no colour matrix can undo
        far = np.clip(scene.distance * np.float32(rng.uniform(0.2, 0.8)), 0, 1)
        scene.colour = mix(scene.colour, blur(scene.colour, side * rng.uniform(0.003, 0.012)), far)
    pigments = spectra.pigments(rng)
    direct = lighting.reflected(_dulled(cv2.pow(scene.colour, GAMMA), lighting.turbidity, rng) @ pigments)
    radiance = direct + forward_scatter(direct, lighting.turbidity, rng) + lighting.haze
    camera = SimulatedCamera.metering(radiance, (pigments @ lighting.sensor).T, lighting.lamps, rng)
    view = camera.develop(radiance)
    target = target_of(scene, lighting, camera, view)
    if rng.random() < (0.5 if lighting.lamps else 0.2):
        snow = (marine_snow(side, rng) * np.sqrt(lighting.field))[..., None]
        view, target = view + snow, target + snow
    if rng.random() < 0.18:
        plume, froth = bubbles(side, rng), np.ones(3, np.float32)
        view, target = mix(view, froth, plume), mix(target, froth, plume)
    view = record(view, rng)
    if rng.random() < GREY_CAMERAS:
        return as_grey(view), as_grey(target)
    return view, target


def _dulled(reflectance: Array, turbidity: float, rng: Generator) -> Array:
    """Murk mixes each surface's light with its neighbours', and a camera's noise filter takes faint colour too."""
    lost = min(turbidity, 1) * rng.uniform(*DULLING)
    return cv2.transform(reflectance, (1 - lost) * np.eye(3) + lost * LUMA)
