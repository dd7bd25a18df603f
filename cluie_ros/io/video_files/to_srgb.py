"""Converts HDR and linear video to sRGB, by FFmpeg's own tone mapping, for stills that can't say what they hold."""

from fractions import Fraction
from typing import Any

from cluie_ros.base.errors import UnavailableError, pyav_advice
from cluie_ros.io.video_files.pyav import load_av

CURVES = {8: "linear", 16: "PQ", 18: "HLG"}  # by FFmpeg's AVColorTransferCharacteristic
FIRST_LIBAVFILTER = 11  # FFmpeg 8, whose scale filter converts them


class ToSrgb:
    def __init__(self, transfer: int) -> None:
        av = load_av()
        if av.library_versions["libavfilter"][0] < FIRST_LIBAVFILTER:
            raise UnavailableError(
                f"stills from {CURVES[transfer]} video need a PyAV with FFmpeg 8 or later; {pyav_advice(upgrade=True)}"
            )
        self._graph: Any = None
        self._layout: tuple[int, int, str] | None = None

    def __call__(self, picture: Any) -> Any:
        layout = picture.width, picture.height, picture.format.name
        if layout != self._layout:
            self._layout = layout
            self._graph = graph = load_av().filter.Graph()
            graph.link_nodes(
                graph.add_buffer(width=layout[0], height=layout[1], format=layout[2], time_base=Fraction(1)),
                graph.add("scale", "out_transfer=iec61966-2-1:out_primaries=bt709:intent=perceptual"),
                graph.add("format", "bgr24"),
                graph.add("buffersink"),
            ).configure()
        self._graph.push(picture)
        return self._graph.pull()
