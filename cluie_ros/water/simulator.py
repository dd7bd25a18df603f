"""Simulated pairs: a view under water, and the picture that a pilot would want of it."""

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import LUMA, Array
from cluie_ros.water.camera import GAMMA, SimulatedCamera, record
from cluie_ros.water.fields import blur, mix
from cluie_ros.water.optics import Lighting, light_scene, marine_snow
from cluie_ros.water.scenery import Scene, draw_scene
from cluie_ros.water.surfaces import Surfaces

MEAN, SPREAD, MAX_GAIN = 0.45, 0.25, 1.9  # of the luma that a target's scene is brought toward
KNEE, WHITE = 0.75, 0.95  # a target's highlights roll off between these, and so never burn
FAINT = 0.018  # the signal, in the camera's tones, of a surface that is half restored
CLEAR_WATER = np.array([0.62, 1.09, 1.5], np.float32)  # of luma 1
STRETCHED = {False: 0.7, True: 0.15}  # a plain stretch's share in a target, by daylight and under lamps
LEAST_RANGE = 0.22
FALL_OFF_KEPT = 0.17  # as a power of the light
REDNESS = np.array([1.0, -1.4, 0.4], np.float32)  # of tones; about a hundredth of CIE a*
TOWARD_RED = np.array([0.7, -0.3, -0.3], np.float32)  # a step of 1 in that, at the same luma
RED_DEAD, RED_ALIVE = 0.08, 0.22  # a view's mean red
STRETCH_RED = 0.02  # how much redder than the true scene a stretch may be
UNSEEN_RED, SEEN_RED_GAIN = 0.075, 2.0  # a natural surface's redness: at most this, and so many times what was seen


def simulate(side: int, surfaces: Surfaces, rng: Generator) -> tuple[Array, Array]:
    """The view and its target, both (side, side, 3) in about 0..1."""
    scene = draw_scene(side, surfaces, rng)
    lighting = light_scene(scene.distance, rng)
    if rng.random() < 0.5:  # scattering blurs what is far; the target keeps the blur, which no colour map can undo
        far = np.clip(scene.distance * np.float32(rng.uniform(0.2, 0.8)), 0, 1)
        scene.colour = mix(scene.colour, blur(scene.colour, side * rng.uniform(0.003, 0.012)), far)
    radiance = cv2.pow(scene.colour, GAMMA) * lighting.light + lighting.veil
    camera = SimulatedCamera.metering(radiance, lighting.lamps, rng)
    view = camera.develop(radiance)
    target = _target(scene, lighting, camera, view)
    if rng.random() < (0.4 if lighting.lamps else 0.1):
        snow = (marine_snow(side, rng) * np.sqrt(lighting.field))[..., None]
        view, target = view + snow, target + snow
    return record(view, rng), target


def _target(scene: Scene, lighting: Lighting, camera: SimulatedCamera, view: Array) -> Array:
    """The scene under white and more even light, as far as the camera saw it. What it didn't see stays water."""
    grey = camera.develop(0.1 * lighting.light + lighting.veil) - camera.develop(lighting.veil)
    signal = np.maximum(grey @ LUMA, 0) + np.clip(view @ LUMA - 0.8, 0, 1)  # a clipped surface is near, not far
    seen = np.minimum(1.15 * signal / (signal + FAINT), 1)
    share = min(1.0, float(seen.mean()) / 0.4)  # a lone object says too little to set the exposure by

    def mean(field: Array) -> float:
        return float((field * seen).sum() / (seen.sum() + 1e-3))

    clear = scene.colour * (lighting.field**FALL_OFF_KEPT)[..., None]
    level = 0.7 * share * MEAN + (1 - 0.7 * share) * mean(view @ LUMA)
    clear *= level / (mean(clear @ LUMA) + 1e-3)
    luma = clear @ LUMA
    gain = np.clip(SPREAD / (np.sqrt(mean((luma - level) ** 2)) + 0.01), 1, MAX_GAIN) ** share
    # Contrast is raised in the detail above all, so that a lamp's fall-off isn't raised with it.
    around = blur(luma * seen, len(luma) / 12) / (blur(seen, len(luma) / 12) + 1e-3)
    pivot = around if lighting.lamps else 0.5 * (around + level)
    clear = np.maximum(clear + ((gain - 1) * (luma - pivot))[..., None], 0)
    clear = np.minimum(clear, KNEE) + (WHITE - KNEE) * np.tanh(np.maximum(clear - KNEE, 0) / (WHITE - KNEE))

    # Behind a scene, green water turns toward a clear blue of the same brightness. Open water stays as it is.
    _, green, blue = cv2.mean(camera.develop(lighting.veil[::4, ::4].copy()))[:3]
    greenness = np.clip(0.5 + 2 * (green - blue) / (green + blue + 0.02), 0.15, 0.8)
    water = view + np.float32(share**2 * greenness) * ((view @ LUMA)[..., None] * CLEAR_WATER - view)
    restored = mix(water, clear.astype(np.float32), seen)
    # Pure albedo looks flat. A photographer would keep the depth that light and water give a scene, and stretch it.
    stretched = _without_false_red(_stretched(view), view, restored)
    target = restored + np.float32(share**2 * STRETCHED[lighting.lamps]) * (stretched - restored)
    return _no_redder_than_seen(target, view, scene.painted)


def _without_false_red(stretched: Array, view: Array, truth: Array) -> Array:
    """Where the camera's red has died, a stretch makes the dark parts crimson and leaves the light ones teal."""
    trust = np.clip((view[..., 0].mean() - RED_DEAD) / (RED_ALIVE - RED_DEAD), 0, 1)
    true_red = stretched[..., 1] + truth[..., 0] - truth[..., 1]
    red = np.minimum(true_red + trust * (stretched[..., 0] - true_red), true_red + STRETCH_RED)
    return np.dstack([np.clip(red, 0, WHITE), stretched[..., 1:]]).astype(np.float32)


def _no_redder_than_seen(target: Array, view: Array, painted: Array | float) -> Array:
    """Red rock may be read as corrosion, so a guess stays a dull brown. Paint keeps its colour."""
    redness = np.maximum(target @ REDNESS, 0)
    allowed = UNSEEN_RED + SEEN_RED_GAIN * np.maximum(view @ REDNESS, 0)
    excess = (redness - allowed * np.tanh(redness / allowed)) * (1 - painted)
    tamed: Array = target - excess[..., None].astype(np.float32) * TOWARD_RED
    return tamed


def _stretched(view: Array) -> Array:
    step = max(1, len(view) // 32)
    low, high = np.quantile(view[::step, ::step], [0.01, 0.99], axis=(0, 1)).astype(np.float32)
    low = np.maximum(np.minimum(low, (low + high - LEAST_RANGE) / 2), 0)
    stretched: Array = np.clip((view - low) / np.maximum(high - low, LEAST_RANGE), 0, 1) * np.float32(WHITE)
    return stretched
