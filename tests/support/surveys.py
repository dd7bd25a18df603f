"""A synthetic survey: a camera that looks down on gravel, under one lamp, from a changing altitude."""

import datetime
import functools

import cv2
import numpy as np
from PIL import Image

from cluie_ros.base.arrays import to_pixels
from cluie_ros.io.image_files.exif import dated_exif
from cluie_ros.metrics.chart import colour_errors

WIDTH, HEIGHT, PIXELS_A_METRE = 320, 240, 200
START = datetime.datetime(2024, 10, 8, 11, 30, tzinfo=datetime.timezone(datetime.timedelta(hours=-7)))
STONE = np.array([0.55, 0.38, 0.25])
ATTENUATION, WATER = np.array([0.38, 0.11, 0.15]), np.array([0.003, 0.02, 0.018])


@functools.cache
def _seabed():
    rng = np.random.default_rng(0)
    bed = np.full((700, 4000, 3), (0.55, 0.52, 0.44), np.float32)
    for _ in range(26000):
        colour = rng.uniform(0.25, 0.75) * np.array([1, 0.95, 0.85]) + rng.normal(0, 0.025, 3)
        cv2.circle(
            bed, (int(rng.integers(4000)), int(rng.integers(700))), int(rng.uniform(1.5, 4) ** 2), colour.tolist(), -1
        )
    return bed


def altitude(number):
    return 1.4 + 0.7 * np.sin(number / 4.0)


def stone_at(number):
    """In pixels. It lies somewhere else in each image."""
    return (np.random.default_rng(number).uniform(0.1, 0.9, 2) * [WIDTH, HEIGHT]).astype(int)


def lit(scene, metres):
    x, y = np.meshgrid(np.linspace(-1, 1, WIDTH), np.linspace(-0.75, 0.75, HEIGHT))
    beam = np.exp(-((x - 0.25 / metres) ** 2 + y**2) / 0.9)[..., None]
    direct = scene**2.2 * 1.1 * beam * np.exp(-2 * ATTENUATION * metres) / metres**1.5
    return to_pixels((direct + WATER * (0.4 + beam) * (1 - np.exp(-0.5 * metres))) ** (1 / 2.2))


def view(number, metres=None):
    metres = metres or altitude(number)
    scale = metres * PIXELS_A_METRE / WIDTH
    place = np.array([[scale, 0, 55.0 * number], [0, scale, 350 - scale * HEIGHT / 2]])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    scene = cv2.warpAffine(_seabed(), place, (WIDTH, HEIGHT), flags=flags, borderMode=cv2.BORDER_REFLECT)
    return lit(cv2.circle(scene, tuple(stone_at(number).tolist()), 7, STONE.tolist(), -1), metres)


def write(folder, count=60):
    """Stills two seconds apart, and their log in local time. Gives the paths of both."""
    (stills := folder / "stills").mkdir(parents=True)
    rows = ["Date,Time,Latitude,Longitude,Altitude,Depth,Heading"]
    for number in range(count):
        when = START + datetime.timedelta(seconds=2 * number)
        Image.fromarray(view(number)).save(stills / f"{number:03}.png", exif=dated_exif(when), compress_level=1)
        rows.append(f"{when:%Y-%m-%d,%H:%M:%S},47.6,{-122.3 + 1e-5 * number},{altitude(number):.2f},-5,90")
    (folder / "log.csv").write_text("\n".join(rows))
    return stills, folder / "log.csv"


def scatter(images):
    """Of the stone's colour, in CIEDE2000."""
    colours = np.array([image[stone_at(number)[1], stone_at(number)[0]] for number, image in enumerate(images)], float)
    return colour_errors(colours, np.broadcast_to(colours.mean(axis=0), colours.shape)).mean()
