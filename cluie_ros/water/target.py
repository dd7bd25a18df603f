"""The image that a pilot would want of a simulated view.

Open water and a barely seen surface look alike, so their targets are alike too. Were they far apart, every doubt of
the network's would show as a stain.
"""

import cv2
import numpy as np

from cluie_ros.base.arrays import LUMA, Array
from cluie_ros.water.camera import SimulatedCamera
from cluie_ros.water.fields import blur, mix
from cluie_ros.water.optics import Lighting
from cluie_ros.water.scenery import FAR, Scene

WATER_CHROMA = 0.45  # the share of its colour that open water keeps
MEAN, SPREAD, MAX_GAIN = 0.45, 0.23, 1.7  # of the luma that a target's scene is brought toward
KNEE, WHITE = 0.75, 0.935  # a target's highlights roll off between these, and so never burn
FAINT = 0.012  # the signal, in the camera's tones, of a surface that is half restored
TEXTURED = 0.004  # the median detail, in the same tones, that sets a surface apart from water beyond doubt
NEAR, PLAIN = 1.3, 0.25  # a surface at this distance, or with this signal, may be restored in full
LUMA_BOOST, CHROMA_BOOST, BOOST_LIMIT = 2.0, 5.0, 0.25  # of a small, faint thing's difference from the water
FALL_OFF_KEPT = 0.17  # as a power of the light
REDNESS = np.array([1.0, -1.4, 0.4], np.float32)  # of tones; about a hundredth of CIE a*
TOWARD_RED = np.array([0.7, -0.3, -0.3], np.float32)  # a step of 1 in that, at the same luma
UNSEEN_RED, SEEN_RED_GAIN = 0.035, 1.6  # a natural surface's redness: at most this, and so many times what was seen


def as_grey(image: Array) -> Array:
    return cv2.merge([(image @ LUMA).astype(np.float32)] * 3)


def target_of(scene: Scene, lighting: Lighting, camera: SimulatedCamera, view: Array) -> Array:
    """The scene with no haze where it shows through. All else is the view itself, with less of the water's colour."""
    brighter, other_hue = _apart_from_water(scene, view, camera.develop(lighting.open_water))
    seen = _doubted(_visibility(scene.distance, lighting, camera, view), scene, view)
    grey = as_grey(view)
    boost = LUMA_BOOST * brighter[..., None] + CHROMA_BOOST * other_hue
    size = np.abs(boost).max(axis=2, keepdims=True) / BOOST_LIMIT + 1e-6
    faint = np.clip(grey + WATER_CHROMA * (view - grey) + boost * (np.tanh(size) / size), 0, np.maximum(view, WHITE))
    restored = mix(faint, _in_white_light(scene, lighting, view, seen), seen)
    tamed = mix(restored, _no_redder_than_seen(restored, view), _solid(scene) * (1 - np.float32(scene.painted)))
    return _blue_not_violet(tamed, view, seen)


def _solid(scene: Scene) -> Array:
    return (scene.distance < FAR / 2).astype(np.float32)


def _apart_from_water(scene: Scene, view: Array, water: Array) -> tuple[Array, Array]:
    """How surfaces differ from open water, in luma and in hue. A broad difference might be the water's own."""
    luma, water_luma = view @ LUMA, water @ LUMA
    hue = view - water * np.minimum(luma / (water_luma + 0.02), 1.2)[..., None]
    apart = np.dstack([luma - water_luma, hue - as_grey(hue)])
    backdrop = np.broadcast_to(1 - np.float32(scene.things), luma.shape)[..., None]
    reach = len(view) / 14
    around = blur(apart * backdrop, reach) / (blur(backdrop[..., 0], reach)[..., None] + 0.02)
    local = (apart - around) * _solid(scene)[..., None]
    return local[..., 0], local[..., 1:]


def _doubted(seen: Array, scene: Scene, view: Array) -> Array:
    """Less of a backdrop counts as seen if it has no texture, since nothing then tells it from water."""
    luma = view @ LUMA
    texture = np.abs(luma - blur(luma, len(luma) / 50))[(seen > 0.3) & (np.float32(scene.things) < 0.1)]
    evidence = min(float(np.median(texture)) / TEXTURED, 1) if len(texture) else 1.0
    doubted: Array = seen * (evidence + (1 - evidence) * np.float32(scene.things))
    return doubted


def _visibility(distance: Array, lighting: Lighting, camera: SimulatedCamera, view: Array) -> Array:
    """(side, side), from 0 to 1: how well the camera can tell a dark grey surface there from a black one."""
    white = lighting.reflected(1.0)
    grey = camera.develop(0.1 * white + lighting.haze) - camera.develop(lighting.haze)
    lit = np.clip(20 * (white @ LUMA) / (lighting.haze @ LUMA + 1e-6) - 1, 0, 1)
    clipped = np.clip(view @ LUMA - 0.8, 0, 1) * lit  # such a surface is near, not far
    signal = np.maximum(grey @ LUMA, 0) + clipped
    # Toward the horizon the signal dies within a few rows, and a restoration that ended as quickly would draw a band.
    taper = np.minimum(NEAR / distance + signal / PLAIN, 1)
    seen: Array = (np.minimum(1.25 * signal / (signal + FAINT), 1) * taper).astype(np.float32)
    return seen


def _in_white_light(scene: Scene, lighting: Lighting, view: Array, seen: Array) -> Array:
    """The scene's own colours, lit more evenly, and exposed for the part of it that is `seen`."""
    share = min(1.0, float(seen.mean()) / 0.4)  # a lone object says too little to set the exposure by

    def mean(field: Array) -> float:
        return float((field * seen).sum() / (seen.sum() + 1e-3))

    clear = np.minimum(scene.colour, 1.4) * (lighting.field**FALL_OFF_KEPT)[..., None]
    # In clear water a dark scene keeps the camera's exposure, but for the light of the colours that were lost.
    exposed = mean(0.6 * (view @ LUMA) + 0.4 * view.max(axis=2))
    pull = 0.75 * share * (1 if exposed > MEAN else np.interp(lighting.turbidity, [0.3, 1], [0.3, 1]))
    level = float(pull * MEAN + (1 - pull) * exposed)
    clear *= level / (mean(clear @ LUMA) + 1e-3)
    luma = clear @ LUMA
    gain = np.clip(SPREAD * min(level / MEAN, 1) / (np.sqrt(mean((luma - level) ** 2)) + 0.01), 1, MAX_GAIN) ** share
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


def _blue_not_violet(target: Array, view: Array, seen: Array) -> Array:
    """Without red, a blue thing and a violet one look alike, and blue is by far the commoner."""
    red, green, blue = cv2.split(target)
    is_dead = np.clip(1.5 - 5 * blur(view[..., 0], len(view) / 12) / (blur(view[..., 1], len(view) / 12) + 0.02), 0, 1)
    blueness = np.maximum(blue - green, 0)
    violet = np.clip(red - green + 0.6 * blueness, 0, 1.5 * blueness)
    return cv2.merge([np.maximum(red - violet * is_dead * seen, 0).astype(np.float32), green, blue])
