"""A scene with no water in it yet: a floor, a wall or a photograph, and things in front of that."""

import colorsys
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from cluie_ros.base.arrays import Array
from cluie_ros.water.fields import blob, blur, clouds, coordinates, log_uniform, mix, polygons, strokes
from cluie_ros.water.surfaces import SAND, Surfaces

FAR = 60.0  # the distance of open water
# Hue in degrees, and the range of value: red, orange, brown, yellow, lime, green, teal, sky, blue and violet.
PIGMENTS = (
    *((0, 0.55, 0.95), (25, 0.75, 1), (25, 0.3, 0.7), (52, 0.8, 1), (80, 0.45, 0.8)),
    *((135, 0.35, 0.8), (175, 0.45, 0.8), (205, 0.5, 0.9), (228, 0.4, 0.8), (305, 0.35, 0.8)),
)
PIGMENT_CHANCES = 0.16, 0.1, 0.08, 0.16, 0.05, 0.15, 0.06, 0.08, 0.12, 0.04


@dataclass
class Scene:
    colour: Array  # (side, side, 3), in the camera's tones, under even white light
    distance: Array  # (side, side), where 1 is that of the subject
    painted: Array | float = 0.0  # (side, side): the cover of what people have made, whose colours may be strong
    things: Array | float = 0.0  # (side, side): the cover of all that stands before the backdrop

    def put(self, cover: Array, colour: Array, distance: float, painted: bool = False) -> None:
        """Whatever is nearer already hides the new thing."""
        cover = cover * (self.distance > 0.8 * distance)
        self.colour = mix(self.colour, colour, cover)
        self.painted = self.painted + cover * (painted - self.painted)
        self.things = self.things + cover * (1 - self.things)
        self.distance = 1 / (1 / self.distance + cover * (np.float32(1 / distance) - 1 / self.distance))


def paint(rng: Generator, saturation: float = 0.9) -> Array:
    """A pigment's colour. Yellows are light, and greens and blues are darker, which shows even where red is dead."""
    degrees, darkest, lightest = PIGMENTS[rng.choice(len(PIGMENTS), p=PIGMENT_CHANCES)]
    hue = (degrees + rng.normal(0, 8)) / 360 % 1
    return np.array(colorsys.hsv_to_rgb(hue, saturation * rng.uniform(0.35, 1), rng.uniform(darkest, lightest)), "f4")


def _shading(side: int, surfaces: Surfaces, rng: Generator) -> Array:
    """From flat mud to a reef, whose crevices are black."""
    height = surfaces.relief(side, rng)
    slope = height - np.roll(height, (max(1, side // 64), int(rng.integers(-1, 2))), axis=(0, 1))
    light = 0.6 * (height - blur(height, side / 16)) - slope
    light /= light.std() + 1e-3
    shade: Array = 1 + np.float32(log_uniform(rng, 0.04, 1.0)) * np.tanh(0.7 * light)
    return shade


def _ground(side: int, surfaces: Surfaces, rng: Generator) -> Array:
    ground = surfaces.texture(side, rng)
    if rng.random() < 0.25:  # mud, which has little to show
        mud: Array = 0.55 * SAND ** rng.uniform(0, 1.5) + np.float32(rng.uniform(0.1, 0.6)) * (ground - ground.mean())
        mud *= (1 + 0.3 * (_shading(side, surfaces, rng) - 1))[..., None]
        return mud
    if rng.random() < 0.6:
        patches = np.clip(4 * (clouds(side, rng, 4, 5, 0.65) - rng.uniform(-0.3, 1)), 0, 1)
        ground = mix(ground, surfaces.texture(side, rng) * np.float32(rng.uniform(0.35, 1.2)), patches)
    for _ in range(rng.choice([0, 0, 1, 2, 3])):  # coral, weed and rust
        growth = np.clip(3 * (clouds(side, rng, 6, 4, 0.7) - rng.uniform(0.7, 1.6)), 0, 1)
        ground = mix(ground, ground * 1.6 * paint(rng, 0.7), growth)
    if rng.random() < 0.3:  # dark weed, from olive to the red of the deep kinds
        weed = np.clip(3 * (clouds(side, rng, 3, 6, 0.7) - rng.uniform(0.2, 1.2)), 0, 1)
        ground = mix(ground, ground * rng.uniform([0.5, 0.35, 0.2], [0.9, 0.7, 0.55]).astype(np.float32), weed)
    if rng.random() < 0.2:  # urchins and holes
        spots = [blob(rng, rng.random(2), log_uniform(rng, 0.015, 0.07), 0.3) for _ in range(rng.integers(1, 14))]
        ground = ground * (1 - rng.uniform(0.6, 0.9) * blur(polygons(side, spots), side / 150))[..., None]
    shaded: Array = ground * _shading(side, surfaces, rng)[..., None]
    return shaded


def _backdrop(side: int, surfaces: Surfaces, rng: Generator) -> Scene:
    x, y = coordinates(side)
    kind = rng.choice(["wall", "floor", "water"], p=[0.36, 0.45, 0.19])
    if kind == "water":
        return Scene(np.full((side, side, 3), 0.5, np.float32), np.full((side, side), FAR, np.float32))
    whole = surfaces.photographs and rng.random() < 0.3
    colour = surfaces.photograph(side, rng) if whole else _ground(side, surfaces, rng)
    bumps = np.exp(np.float32(rng.uniform(0, 0.22)) * clouds(side, rng))
    if kind == "wall":
        return Scene(colour, bumps * np.exp(rng.uniform(0, 1.1) * (0.5 - y) + rng.normal(0, 0.3) * (x - 0.5)))
    horizon = rng.uniform(-0.3, 0.55)
    below = y - horizon + rng.normal(0, 0.25) * (x - 0.5)
    distance = bumps * 0.65 * (1 - horizon) / np.maximum(below + rng.uniform(0, 0.25), 0.01)
    skyline = below + rng.uniform(0, 0.15) * clouds(side, rng, 3, 5)
    return Scene(colour, np.where(skyline > 0, np.minimum(distance, FAR), FAR).astype(np.float32))


def _body(scene: Scene, surfaces: Surfaces, rng: Generator) -> None:
    """A rock or a diver, or a shoal of smaller things."""
    side, count = len(scene.distance), int(rng.choice([1, 1, 1, 3, 9, 30]))
    radius, ragged = log_uniform(rng, 0.05, 0.3) / count**0.6, rng.uniform(0, 1)
    cover = polygons(side, [blob(rng, rng.uniform(0.05, 0.95, 2), radius, ragged) for _ in range(count)])
    rounded = blur(cover, min(radius * side / 4, 5))
    shade = 0.6 + 0.4 * rounded + 0.5 * (rounded - np.roll(rounded, max(1, round(radius * side / 4)), axis=0))
    kind = rng.choice(["rock", "painted", "pale", "dark"], p=[0.28, 0.32, 0.16, 0.24])
    skin = surfaces.texture(side, rng) if kind == "rock" else 0.55 + 0.06 * clouds(side, rng, 8, 3)[..., None]
    tint = 1.6 * paint(rng) if kind == "painted" else {"rock": 1.0, "pale": 1.6, "dark": 0.25}[kind]
    distance = log_uniform(rng, 0.5, 1.5) if rng.random() < 0.85 else log_uniform(rng, 1.5, 4)
    scene.put(cover, (skin * shade[..., None] * tint).astype(np.float32), distance, kind == "painted")


def _rope(scene: Scene, surfaces: Surfaces, rng: Generator) -> None:
    """Or, where it is thick, a pipe."""
    side, along = len(scene.distance), np.linspace(-0.1, 1.1, 12)
    across = rng.random() + rng.normal(0, 0.5) * (along - 0.5) + rng.normal(0, 0.4) * (along - 0.5) ** 2
    path, width = np.column_stack([along, across])[:, :: rng.choice([1, -1])], log_uniform(rng, 0.008, 0.12)
    cover = strokes(side, [path], width)
    shade = 0.35 + 0.65 * blur(cover, min(width * side / 3, 5))
    colour = np.full(3, 0.95, np.float32) if rng.random() < 0.3 else paint(rng, rng.choice([0.2, 1]))
    scene.put(cover, shade[..., None] * colour, log_uniform(rng, 0.5, 1.2), True)


def _net(scene: Scene, surfaces: Surfaces, rng: Generator) -> None:
    lean, mesh = rng.uniform(0.5, 1), rng.uniform(0.06, 0.2)
    lines = [np.array([[x, 0], [x + way * lean, 1]]) for x in np.arange(-1, 2, mesh) for way in (1, -1)]
    scene.put(strokes(len(scene.distance), lines, 0.006), paint(rng, 0.4), log_uniform(rng, 0.5, 1))


def _panel(scene: Scene, surfaces: Surfaces, rng: Generator) -> None:
    """Painted patches, as on equipment, or the black and white ones of a marker."""
    side, rows, columns = len(scene.distance), int(rng.integers(1, 6)), int(rng.integers(2, 7))
    if rng.random() < 0.75:
        greys = rng.uniform(0.15, 0.95, (rows * columns, 1))
        patches = np.where(rng.random(greys.shape) < 0.27, greys, [paint(rng) for _ in greys])
    else:
        patches = rng.choice([0.12, 0.92], (rows * columns, 1)).repeat(3, axis=1)
    face = np.pad(patches.reshape(rows, columns, 3).repeat(6, 0).repeat(6, 1), ((1, 1), (1, 1), (0, 0)))
    if rng.random() < 0.5:  # with dark lines between the patches
        face[::6] = face[:, ::6] = rng.uniform(0.05, 0.25)
    size = log_uniform(rng, 0.2, 0.9)
    if rng.random() < 0.25:  # on a white slate, which may be far off
        margin = int(len(face) * rng.uniform(0.2, 1))
        face = np.pad(face, ((margin, margin), (margin, margin), (0, 0)), constant_values=0.95)
        size *= rng.uniform(0.3, 1)
    scale, (left, top) = size * side / max(face.shape), rng.uniform(0, (0.9 - 0.7 * size) * side, 2)
    place = np.column_stack([scale * (np.eye(2) + rng.normal(0, 0.15, (2, 2))), [left, top]])
    cover = cv2.warpAffine(np.ones(face.shape[:2], np.float32), place, (side, side))
    scene.put(cover, cv2.warpAffine(face.astype(np.float32), place, (side, side)), log_uniform(rng, 0.7, 1.1), True)


def _glint(scene: Scene, rng: Generator) -> None:
    """Bare metal, or something pale just before a lamp. It is brighter than white, and so has a strong halo."""
    side, centre = len(scene.distance), rng.random(2)
    if rng.random() < 0.5:
        reach = rng.normal(0, 0.25, 2)
        cover = strokes(side, [np.array([centre - reach, centre + reach])], log_uniform(rng, 0.01, 0.05))
    else:
        cover = polygons(side, [blob(rng, centre, log_uniform(rng, 0.02, 0.1), 1)])
    scene.put(cover, np.full(3, rng.uniform(1.5, 3.2), np.float32), log_uniform(rng, 0.7, 1.1), True)


def _floats(scene: Scene, surfaces: Surfaces, rng: Generator) -> None:
    """Buoys and markers: a few pixels of strong colour, often at the edge of sight."""
    side, distance = len(scene.distance), log_uniform(rng, 0.9, 3.2)
    radius = log_uniform(rng, 0.012, 0.06)
    for centre in rng.uniform(0.08, 0.92, (rng.integers(1, 6), 2)):
        colour = paint(rng, 1)
        vivid = np.clip(colour.max() + 1.35 * (colour - colour.max()), 0.05, 1)
        scene.put(polygons(side, [blob(rng, centre, radius, 0.1)]), vivid, distance, True)


def _kelp(scene: Scene, surfaces: Surfaces, rng: Generator) -> None:
    """Dark brown blades, which may fill most of the view."""
    side = len(scene.distance)
    blades = [blob(rng, rng.random(2), log_uniform(rng, 0.08, 0.3), 1) for _ in range(rng.integers(2, 12))]
    brown = rng.uniform(0.14, 0.38) * rng.uniform([1, 0.68, 0.3], [1, 0.95, 0.6])
    sheen = np.exp(0.25 * clouds(side, rng, 5, 4, 0.7))[..., None]
    scene.put(polygons(side, blades), (sheen * brown).astype(np.float32), log_uniform(rng, 0.6, 1.1))


THINGS, CHANCES = (_body, _rope, _net, _panel, _floats, _kelp), (0.39, 0.11, 0.02, 0.26, 0.14, 0.08)


def draw_scene(side: int, surfaces: Surfaces, rng: Generator) -> Scene:
    scene = _backdrop(side, surfaces, rng)
    for thing in rng.choice(len(THINGS), rng.choice([0, 1, 1, 2, 3, 4]), p=CHANCES):
        THINGS[thing](scene, surfaces, rng)
    scene.colour = np.clip(scene.colour, 0.01, 1).astype(np.float32)
    scene.distance = scene.distance.astype(np.float32)
    if rng.random() < 0.15:
        _glint(scene, rng)
    return scene
