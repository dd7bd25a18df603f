"""The image by which a user checks a calibration."""

import cv2
import numpy as np

from cluie_ros.base.arrays import Array, Pixels, to_pixels
from cluie_ros.base.frame import Frame
from cluie_ros.base.pixels import resize, resize_area
from cluie_ros.calibration.alignment import Overlay
from cluie_ros.calibration.sighting import Sighting, on_image
from cluie_ros.correction.colour_map import ColourMap, toned
from cluie_ros.correction.grid import corrected
from cluie_ros.io.image_files.views import labelled

WIDTH = 600  # of each of two images
PATCH_HEIGHT, GAP, TITLE = 70, 7, 36
PLOT_HEIGHT, RANGE_STEPS = 300, 60
INKS = (255, 80, 80), (80, 220, 80), (90, 140, 255)
USED, LEFT_OUT = (0, 255, 0), (255, 0, 0)


def _scaled(image: Pixels, width: int) -> Pixels:
    height = max(1, round(len(image) * width / image.shape[1]))
    return np.array(resize(image, width, height, cv2.INTER_AREA))


def before_and_after(rgb: Pixels, corners: Array, colour_map: ColourMap, sighting: Sighting | None = None) -> Pixels:
    """With an outline round the corners, and a ring on each patch of the sighting."""
    found, corners = _scaled(rgb, WIDTH), corners * (WIDTH / rgb.shape[1])
    after = corrected(toned(Frame(found), colour_map.curves), colour_map.matrix).packed().pixels
    cv2.polylines(found, [np.rint(corners).astype(np.int32)], True, USED)
    if sighting:
        for (x, y), usable in zip(np.rint(on_image(corners, sighting.chart.places)), sighting.usable, strict=True):
            cv2.circle(found, (int(x), int(y)), 3, USED if usable else LEFT_OUT, 1, cv2.LINE_AA)
    title = "as found; red patches are hidden or burnt" if sighting else "as found"
    return np.hstack([labelled(found, title), labelled(after, "calibrated")])


def chart_sheet(rgb: Pixels, sighting: Sighting, colour_map: ColourMap) -> Pixels:
    """The chart as found and as corrected, and below those each patch before, after and true."""
    chart = sighting.chart
    rows, columns = chart.shape
    table, step = np.zeros((TITLE + rows * (PATCH_HEIGHT + 2 * GAP), 2 * WIDTH, 3), np.uint8), 2 * WIDTH // columns
    stripes = to_pixels(np.stack([sighting.colours, colour_map.of_colours(sighting.colours), chart.true], axis=1))
    for (row, column), three in zip(chart.cells, stripes, strict=True):
        patch = resize(three[None], max(1, step - 2 * GAP), PATCH_HEIGHT, cv2.INTER_NEAREST)
        top, left = TITLE + GAP + row * (PATCH_HEIGHT + 2 * GAP), column * step
        table[top : top + PATCH_HEIGHT, left : left + patch.shape[1]] = patch
    above = before_and_after(rgb, sighting.corners, colour_map, sighting)
    return np.vstack([above, labelled(table, "each patch: before, after, true")])


def reference_sheet(overlay: Overlay, colour_map: ColourMap) -> Pixels:
    """What was compared: before, after and the reference."""
    views = {"before": overlay.raw, "after": colour_map.of_colours(overlay.raw), "reference": overlay.reference}
    covered = overlay.covered[..., None]
    return np.hstack([labelled(_scaled(to_pixels(view * covered), WIDTH), name) for name, view in views.items()])


def _plot(ranges: Array, colours: Array, title: str, top: float) -> Pixels:
    """A dot for each channel of each colour."""
    plot, span = np.full((PLOT_HEIGHT, WIDTH, 3), 24, np.uint8), np.ptp(ranges) + 1e-6
    for distance, colour in zip(ranges, colours, strict=True):
        x = round(20 + (distance - ranges.min()) / span * (WIDTH - 40))
        for value, ink in zip(colour, INKS, strict=True):
            cv2.circle(plot, (x, round((1 - value / top) * PLOT_HEIGHT)), 2, ink, -1, cv2.LINE_AA)
    return labelled(plot, title)


def survey_sheet(before: Array, after: Array, logs: Array | None, aspect: float) -> Pixels:
    """The mean image, which shows the lamps' pattern, and the mean colour against range or else in order.

    `before` and `after` are (images, rows, columns, 3) in 0..1, and `logs` holds the range of each of their cells.
    """
    stages, rows = {"before": before, "after": after}, []
    means = {
        name: resize(to_pixels(each.mean(axis=0)), WIDTH, round(WIDTH / aspect), cv2.INTER_LINEAR)
        for name, each in stages.items()
    }
    rows.append([labelled(image, f"the mean of all images, {name}") for name, image in means.items()])
    places, across = np.arange(len(before), dtype=float), "from the first image to the last"
    colours = {name: each.mean(axis=(1, 2)) for name, each in stages.items()}
    if logs is not None:
        parts = np.array_split(np.argsort(logs.ravel(), kind="stable"), RANGE_STEPS)
        places = np.exp([logs.ravel()[part].mean() for part in parts])
        across = f"from {places[0]:.1f} to {places[-1]:.1f} m"
        for name, images in stages.items():
            cells = np.array([resize_area(each.astype(np.float32), *logs.shape[1:]) for each in images])
            colours[name] = np.array([cells.reshape(-1, 3)[part].mean(axis=0) for part in parts])
    top = 1.25 * max(each.max() for each in colours.values()) + 0.01
    rows.append([_plot(places, each, f"colour {across}, {name}", top) for name, each in colours.items()])
    return np.vstack([np.hstack(row) for row in rows])
