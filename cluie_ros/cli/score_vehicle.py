"""`cluie score --vehicle`: the measures of what a vehicle sees, on anyone's images."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from cluie_ros.base.console.table import print_table
from cluie_ros.base.errors import CluieError
from cluie_ros.base.pixels import resize_area
from cluie_ros.io.image_files.images import read_image
from cluie_ros.io.image_files.pairs import Pair
from cluie_ros.io.video_files.reader import VideoReader
from cluie_ros.metrics import cleanliness
from cluie_ros.metrics.scoring import Items, Method
from cluie_ros.metrics.vehicle import HEIGHT, WIDTH, score_vehicle
from cluie_ros.stream.cleaner import clean_clip

COLUMNS = {  # title: (format, meaning)
    "intrusion": (
        "{intrusion:.1f} ({intrusion_90:.1f})",
        "levels by which text, bars, an arm, jaws or a buoy move the rest; the worst one's median (90th percentile)",
    ),
    "burnt": ("{burnt:.2f}%", "pixels that burn out, at the 90th percentile; meant for lamp-lit images"),
    "fall-off": ("{fall_off:.2f}", "the light's unevenness against raw; under 1 is more even; meant for the same"),
    "water": (
        "{water_light:.2f} ({water_red:+.0f})",
        "the least share of its light that drawn empty water keeps (its red less its green, at most)",
    ),
    "invented": (
        "{invented:.2f} in {invented_images}",
        "levels of structure added to empty water; the mean over the images that show any",
    ),
    "synthetic": ("{invented_synthetic:.2f}", "the same in synthetic, faintly mottled water"),
    "chart": ("{chart:.1f}", "CIEDE2000 of a colour chart that is laid into each image"),
    "markers": ("{markers} of {markers_laid}", "AprilTags found, of those laid into the images"),
    "rusty": ("{rusty:.0f}% of {rusty_images}", "of the images that hold nothing red, those that gain a red patch"),
    "split": (
        "{split:.1f}",
        "a* of the darkest parts less the lighter half's, the median where the camera's red is dead",
    ),
    "cast": ("{cast:.1f} of {cast_images}", "the size of the mean a*, the median over the same images"),
}
CLIP_COLUMNS = {
    "snow left": ("{snow_left:.2f}", "the share of the light of drawn, drifting specks that remains"),
    "clean, snow": ("{clean_snow:.1f}", "dB of the clip itself through `snow`, against itself"),
    "clean, denoise": ("{clean_denoise:.1f}", "the same through `denoise`"),
    "rope": ("{rope:.2f}", "the share of its contrast that a faint, swaying line keeps in that snow, through both"),
    "noise": ("{noise:.1f}", "dB gained on added noise of 4 levels"),
}

Scores = dict[str, dict[str, dict[str, float]]]  # by set, method and measure


def score_sets(sets: Mapping[str, Items], methods: Mapping[str, Method]) -> Scores:
    def score(name: str, method: str) -> dict[str, float]:
        items = tqdm(sets[name], f"{name}, {method}", unit="image", leave=False, disable=None)
        paths = (item.raw if isinstance(item, Pair) else item for item in items)
        images = (resize_area(read_image(path), WIDTH, HEIGHT) for path in paths)
        return score_vehicle(images, methods[method])

    return {name: {method: score(name, method) for method in methods} for name in sets}


def _cell(shape: str, scores: Mapping[str, float]) -> str:
    """Empty where no image suited the measure."""
    try:
        return shape.format(**scores)
    except KeyError:
        return ""


def score_clips(videos: Sequence[Path], snow: float, denoise: float) -> dict[str, dict[str, float]]:
    """Prints them too. The colours are left alone."""
    scores = {}
    for video in tqdm(videos, "clips", leave=False, disable=None):
        with contextlib.closing(VideoReader(video)) as reader:
            frames = itertools.islice(reader.frames(), cleanliness.FRAMES)
            clip = [resize_area(frame, cleanliness.WIDTH, cleanliness.HEIGHT) for _, frame in frames]
        if len(clip) <= cleanliness.SETTLING:
            raise CluieError(f"{video} has {len(clip)} frames, and the measures need over {cleanliness.SETTLING}")
        name = video.name if video.name not in scores else str(video)
        scores[name] = cleanliness.score_clip(clip, lambda frames, a, b: clean_clip(frames, a * snow, b * denoise))
    rows = [[name, *(shape.format(**each) for shape, _ in CLIP_COLUMNS.values())] for name, each in scores.items()]
    print_table(["clip", *CLIP_COLUMNS], rows)
    print(f"\nThe first {cleanliness.FRAMES} frames at {WIDTH}x{HEIGHT}, with snow {snow:g} and denoise {denoise:g}.")
    for title, (_, meaning) in CLIP_COLUMNS.items():
        print(f"{title}: {meaning}")
    return scores


def print_scores(sets: Mapping[str, Items], scores: Scores) -> None:
    rows = [
        [name, method, str(len(sets[name])), *(_cell(shape, each) for shape, _ in COLUMNS.values())]
        for name, by_method in scores.items()
        for method, each in by_method.items()
    ]
    print_table(["set", "method", "images", *COLUMNS], rows, text_columns=2)
    print(f"\nImages resized to {WIDTH}x{HEIGHT} by area.")
    for title, (_, meaning) in COLUMNS.items():
        print(f"{title}: {meaning}")
