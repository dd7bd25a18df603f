"""Simulated pairs: a view under water, and the image that a pilot would want of it."""

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import LUMA, Array
from cluie_ros.water.camera import GAMMA, SimulatedCamera, record
from cluie_ros.water.fields import blur, mix
from cluie_ros.water.open_water import bubbles, marine_snow
from cluie_ros.water.optics import Lighting, forward_scatter, light_scene
from cluie_ros.water.scenery import Scene, draw_scene
from cluie_ros.water.surfaces import Surfaces

MEAN, SPREAD, MAX_GAIN = 0.45, 0.23, 1.7  # of the luma that a target's scene is brought toward
KNEE, WHITE = 0.75, 0.935  # a target's highlights roll off between these, and so never burn
FAINT = 0.008  # the signal, in the camera's tones, of a surface that is half restored
NEAR, PLAIN = 1.3, 0.25  # a surface at this distance, or with this signal, may be restored in full
FALL_OFF_KEPT = 0.17  # as a power of the light
CROSSTALK = 0.2, 0.65  # the share of a surface's saturation that the camera loses in murk
REDNESS = np.array([1.0, -1.4, 0.4], np.float32)  # of tones; about a hundredth of CIE a*
TOWARD_RED = np.array([0.7, -0.3, -0.3], np.float32)  # a step of 1 in that, at the same luma
UNSEEN_RED, SEEN_RED_GAIN = 0.045, 1.8  # a natural surface's redness: at most this, and so many times what was seen


def simulate(side: int, surfaces: Surfaces, rng: Generator) -> tuple[Array, Array]:
    """The view and its target, both (side, side, 3) in about 0..1."""
    scene = draw_scene(side, surfaces, rng)
    lighting = light_scene(scene.distance, rng)
    if rng.random() < 0.5:  # scattering blurs what is far; the target keeps the blur, which no colour matrix can undo
        far = np.clip(scene.distance * np.float32(rng.uniform(0.2, 0.8)), 0, 1)
        scene.colour = mix(scene.colour, blur(scene.colour, side * rng.uniform(0.003, 0.012)), far)
    direct = _as_sensed(cv2.pow(scene.colour, GAMMA), lighting.turbidity, rng) * lighting.light
    radiance = direct + forward_scatter(direct, lighting.turbidity, rng) + lighting.veil
    camera = SimulatedCamera.metering(radiance, lighting.lamps, rng)
    view = camera.develop(radiance)
    target = _target(scene, lighting, camera, view)
    if rng.random() < (0.5 if lighting.lamps else 0.2):
        snow = (marine_snow(side, rng) * np.sqrt(lighting.field))[..., None]
        view, target = view + snow, target + snow
    if rng.random() < 0.1:
        plume, froth = bubbles(side, rng), np.ones(3, np.float32)
        view, target = mix(view, froth, plume), mix(target, froth, plume)
    return record(view, rng), target


def _as_sensed(reflectance: Array, turbidity: float, rng: Generator) -> Array:
    """A sensor's three bands overlap, so under the narrow spectrum of murky water they tell colours apart less."""
    crosstalk = min(turbidity, 1) * rng.uniform(*CROSSTALK)
    return cv2.transform(reflectance, (1 - crosstalk) * np.eye(3) + crosstalk * LUMA)


def _target(scene: Scene, lighting: Lighting, camera: SimulatedCamera, view: Array) -> Array:
    """The scene with no veil, wherever it shows through. Empty water stays exactly as the camera saw it."""
    seen = _visibility(scene.distance, lighting, camera, view)
    grey = (view @ LUMA)[..., None]
    faint = mix(view, grey, seen)  # a surface loses the water's colour before it gains its own contrast
    restored = mix(faint, _in_white_light(scene, lighting, view, seen), seen)
    return mix(restored, _no_redder_than_seen(restored, view), seen * (1 - np.float32(scene.painted)))


def _visibility(distance: Array, lighting: Lighting, camera: SimulatedCamera, view: Array) -> Array:
    """(side, side), from 0 to 1: how well the camera can tell a dark grey surface there from a black one."""
    grey = camera.develop(0.1 * lighting.light + lighting.veil) - camera.develop(lighting.veil)
    lit = np.clip(20 * (lighting.light @ LUMA) / (lighting.veil @ LUMA + 1e-6) - 1, 0, 1)
    clipped = np.clip(view @ LUMA - 0.8, 0, 1) * lit  # such a surface is near, not far
    signal = np.maximum(grey @ LUMA, 0) + clipped
    # Toward the horizon the signal dies within a few rows, and a restoration that ended as quickly would draw a band.
    taper = np.minimum(NEAR / distance + signal / PLAIN, 1)
    seen: Array = (np.minimum(1.2 * signal / (signal + FAINT), 1) * taper).astype(np.float32)
    return seen


def _in_white_light(scene: Scene, lighting: Lighting, view: Array, seen: Array) -> Array:
    """The scene's own colours, lit more evenly, and exposed for the part of it that is `seen`."""
    share = min(1.0, float(seen.mean()) / 0.4)  # a lone object says too little to set the exposure by

    def mean(field: Array) -> float:
        return float((field * seen).sum() / (seen.sum() + 1e-3))

    clear = np.minimum(scene.colour, 1.4) * (lighting.field**FALL_OFF_KEPT)[..., None]
    level = 0.7 * share * MEAN + (1 - 0.7 * share) * mean(view @ LUMA)
    clear *= level / (mean(clear @ LUMA) + 1e-3)
    luma = clear @ LUMA
    gain = np.clip(SPREAD / (np.sqrt(mean((luma - level) ** 2)) + 0.01), 1, MAX_GAIN) ** share
    # Contrast is raised in the detail above all, so that a lamp's fall-off isn't raised with it.
    around = blur(luma * seen, len(luma) / 12) / (blur(seen, len(luma) / 12) + 1e-3)
    pivot = around if lighting.lamps else 0.5 * (around + level)
    clear = np.maximum(clear + ((gain - 1) * (luma - pivot))[..., None], 0)
    rolled_off: Array = np.minimum(clear, KNEE) + (WHITE - KNEE) * np.tanh(np.maximum(clear - KNEE, 0) / (WHITE - KNEE))
    return rolled_off.astype(np.float32)


def _no_redder_than_seen(target: Array, view: Array) -> Array:
    """Red rock may be read as corrosion, so a guess stays a dull brown."""
    redness = np.maximum(target @ REDNESS, 0)
    allowed = UNSEEN_RED + SEEN_RED_GAIN * np.maximum(view @ REDNESS, 0)
    excess = redness - allowed * np.tanh(redness / allowed)
    tamed: Array = target - excess[..., None].astype(np.float32) * TOWARD_RED
    return tamed
