"""How much an enhancer raises the blocks that a starved video codec leaves in open water."""

from collections.abc import Callable
from fractions import Fraction

from cluie_ros.base.arrays import Pixels
from cluie_ros.base.schema import expect
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.metrics.sight import grain

WIDTH, HEIGHT, FRAMES = 1920, 1080, 30
PANNED_WIDTH = 2200
FILTERS = ("scale", f"{PANNED_WIDTH}:-2"), ("crop", f"{WIDTH}:{HEIGHT}:n*4:0"), ("noise", "alls=4:allf=t")


def through_h264(rgb: Pixels, bitrate: int = 2_000_000) -> Pixels:
    """The last frame of a second's pan across the image, with a sensor's noise, as a tether would deliver it."""
    height, width = rgb.shape[:2]
    expect(height * PANNED_WIDTH >= HEIGHT * width, "the image's size", f"{width}x{height}", "one no wider than 2:1")
    av, interval = load_av(), Fraction(1, FRAMES)
    still = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuv420p")
    graph = av.filter.Graph()
    source = graph.add_buffer(width=width, height=height, format="yuv420p", time_base=interval)
    graph.link_nodes(source, *(graph.add(*each) for each in FILTERS), graph.add("buffersink")).configure()
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
    encoder.time_base, encoder.framerate, encoder.bit_rate = interval, 1 / interval, bitrate
    encoder.options = {"preset": "veryfast", "tune": "zerolatency", "threads": "1"}
    for number in range(FRAMES):
        still.pts = number
        graph.push(still)
        (decoded,) = (frame for packet in encoder.encode(graph.pull()) for frame in decoder.decode(packet))
    last: Pixels = decoded.to_ndarray(format="rgb24")
    return last


def score_blocks(coded: Pixels, enhance: Callable[[Pixels], Pixels]) -> float:
    """The top tenth of the image must be open water."""
    return grain(coded, enhance(coded), [(slice(len(coded) // 10), slice(None))])[0]
