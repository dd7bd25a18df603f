"""Encodes a video file through PyAV, with each frame at its own time and the source's tags on it."""

import contextlib
import dataclasses
import logging
import math
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cluie_ros.base.colour_space import SRGB_CURVE_CODE, SRGB_PRIMARIES_CODE
from cluie_ros.base.frame import AnyFrame, Frame, Planes
from cluie_ros.io.video_files.inventory import add_record, inventory
from cluie_ros.io.video_files.pyav import (
    FULL,
    LIMITED,
    SPACE_709,
    SPACES,
    format_of,
    load_av,
    matrix_of,
    to_av,
    usual_space,
)
from cluie_ros.io.video_files.reader import open_video, packets_of, quarter_turns, turned
from cluie_ros.io.video_files.tracks import Tracks

log = logging.getLogger(__name__)

TICKS = 90_000  # a second
ENCODERS = {
    # Left to use AVX-512 as it likes, x264 now and then gives other bytes for the same frames.
    "libx264": {"preset": "veryfast", "crf": "18", "x264-params": "cpu-independent=1"},
    "libx265": {"preset": "veryfast", "crf": "18", "x265-params": "log-level=0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "7", "row-mt": "1", "crf": "20", "b": "0"},
    "mpeg4": {"qmax": "3"},
}
_LONGEST_DELAY_S = 86_400  # between decoding a frame and showing it
HDR_METADATA = ("MASTERING", "CONTENT_LIGHT", "DYNAMIC_HDR", "DOVI")

Shape = tuple[int, int]  # height, width


class Original(NamedTuple):
    """The video that the frames come from."""

    path: Path
    end: float = math.inf  # seconds, at which its other tracks are cut
    same_layout: bool = True  # whether the images still have its shape, so that its aspect and rotation hold
    is_converted: bool = False  # to sRGB, so that its colour tags don't


def _first_image(path: Path) -> tuple[Any, Any, tuple[int, int], list[str]]:
    """With its stream's pixel aspect, its primaries and transfer curve, and the file's inventory."""
    container, stream = open_video(path)
    with container:
        for packet in filter(None, packets_of(container, [stream])):
            with contextlib.suppress(load_av().FFmpegError):
                if images := stream.codec_context.decode(packet):
                    break
        else:
            images = stream.codec_context.decode(None)
        codec = stream.codec_context
        colours = codec.color_primaries, codec.color_trc
        return images[0], stream.sample_aspect_ratio, colours, inventory(path, container, stream, images[0])


def _field_order(image: Any) -> str:
    """Only a filter can read a frame's own flag, and the stream's is often wrong."""
    av = load_av()
    graph = av.filter.Graph()
    entry = graph.add_buffer(width=image.width, height=image.height, format=image.format.name, time_base=Fraction(1))
    graph.link_nodes(entry, graph.add("select", "eq(interlace_type,BOTTOMFIRST)"), graph.add("buffersink")).configure()
    graph.push(image)
    try:
        graph.pull()
    except av.BlockingIOError:
        return "tff"
    return "bff"


def _letterboxed(frame: AnyFrame, shape: Shape) -> AnyFrame:
    """With black bars, if it needs them to have that shape's proportions."""
    height, width = frame.shape
    scale = max(height / shape[0], width / shape[1])
    rows, columns = round((scale * shape[0] - height) / 2), round((scale * shape[1] - width) / 2)
    if max(rows / height, columns / width) < 0.01:
        return frame
    packed = frame.packed()
    return Frame(np.pad(packed.pixels, [(rows, rows), (columns, columns), (0, 0)]), packed.order)


def _padded(frame: Planes, shape: Shape) -> Planes:
    """4:2:0 needs even sides, so an odd one gets its last row or column twice."""
    if frame.shape == shape:
        return frame
    margins = [(0, shape[0] - frame.shape[0]), (0, shape[1] - frame.shape[1])]
    planes = (np.pad(plane, margins, "edge") if plane.shape == frame.shape else plane for plane in frame.planes)
    return dataclasses.replace(frame, planes=tuple(planes))


class VideoWriter:
    """The first frame, which comes at `origin` seconds, sets the format. Every frame is scaled to fit `shape`."""

    def __init__(
        self,
        path: Path,
        rate: float,
        first: AnyFrame,
        shape: Shape,
        origin: float,
        source: Original | None,
        record: str,
    ) -> None:
        self._av = av = load_av()
        self._output = av.open(str(path.resolve()), "w", container_options={"fflags": "+bitexact"})
        self._tracks: Tracks | None = None
        self._fields: Any = None
        self._turns, self._last = 0, -1
        model: Any
        model, aspect, colours, self._held = _first_image(source.path) if source else (None, None, None, [])
        self._path, self._left_out = path, list[str]()
        stream = self._stream = self._add_stream(path.suffix.lower(), rate, first, shape)
        if source and source.same_layout:
            self._turn_like(model)
        self._codec = codec = stream.codec_context
        if colours:
            codec.color_primaries, codec.color_trc = colours
        self._shape = (shape[1], shape[0]) if self._turns % 2 else shape
        codec.height, codec.width = (side + side % 2 if "420" in codec.pix_fmt else side for side in self._shape)
        self._tag(first, model)
        if source and source.is_converted:
            codec.color_primaries, codec.color_trc = SRGB_PRIMARIES_CODE, SRGB_CURVE_CODE
            if isinstance(first, Planes):
                codec.colorspace, codec.color_range = SPACE_709, LIMITED
        if aspect and source:
            codec.sample_aspect_ratio = 1 / aspect if quarter_turns(model) % 2 > self._turns % 2 else aspect
        if source and source.same_layout and model.interlaced_frame:
            self._interlace(_field_order(model))
        if source:
            self._tracks = Tracks(source.path, self._output, stream, origin, source.end)
        if record:
            add_record(self._output, record)

    def _add_stream(self, suffix: str, rate: float, first: AnyFrame, shape: Shape) -> Any:
        own = format_of(first) if isinstance(first, Planes) else "yuv420p"
        if suffix == ".mp4" and not own.endswith("le"):
            wanted = "yuv420p"  # phones and browsers play no other
        elif shape[0] % 2 or shape[1] % 2:
            wanted = f"yuv444p{own[7:]}"
        else:
            wanted = own
        deep = ["libx265"] if len(own) > 7 and suffix != ".avi" else []
        names = ["libvpx-vp9"] if suffix == ".webm" else [*deep, "libx264", "mpeg4"]
        name = next((name for name in names if name in self._av.codecs_available), names[0])
        known = {each.name for each in self._av.Codec(name, "w").video_formats}
        chosen = next(
            each for each in (wanted, f"{wanted[:7]}10le" if deep else "", wanted[:7], "yuv420p") if each in known
        )
        if chosen[7:] != own[7:]:
            log.warning("%s can't keep the video's depth here, so %s becomes %s", name, own, chosen)
        frequency = Fraction(rate).limit_denominator(1001)
        stream = self._output.add_stream(name, frequency, ENCODERS[name] | ({"bf": "0"} if suffix == ".avi" else {}))
        stream.codec_context.pix_fmt = chosen
        self._tick = Fraction(1, TICKS) if name != "mpeg4" and suffix != ".avi" else 1 / frequency
        stream.codec_context.time_base = self._tick
        stream.codec_context.thread_type = "AUTO"
        if name == "libx265" and suffix != ".mkv":
            stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other
        return stream

    def _turn_like(self, model: Any) -> None:
        if not (matrix := model.side_data.get("DISPLAYMATRIX")):
            return
        if hasattr(self._stream, "set_display_matrix") and self._output.format.name not in ("avi", "webm"):
            self._stream.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
            self._turns = -quarter_turns(model) % 4
        elif quarter_turns(model):
            log.warning("the rotation tag can't be written here, so the images themselves are turned upright")

    def _tag(self, first: AnyFrame, model: Any) -> None:
        codec = self._codec
        if isinstance(first, Planes) and model is not None:
            full = model.color_range == FULL or model.format.name.startswith("yuvj")
            self._matrix, codec.colorspace, codec.color_range = (
                first.matrix,
                model.colorspace,
                FULL if full else LIMITED,
            )
        else:
            codec.colorspace, codec.color_range = usual_space(*first.shape), LIMITED
            self._matrix = matrix_of(SPACES[codec.colorspace], False)
        if model is not None:
            if any(getattr(each, "type", each).name.startswith(HDR_METADATA) for each in model.side_data):
                self._left_out.append("the HDR mastering metadata, which describes the original's light levels")
            if model.format.components[0].bits > 8 and not isinstance(first, Planes):
                log.warning("the video's %d bits become 8", model.format.components[0].bits)
            if any(each.is_alpha for each in model.format.components) and "a" in model.format.name.replace("gray", ""):
                self._left_out.append("the video's transparency")

    def _interlace(self, order: str) -> None:
        """A frame's field flags can be set only by a filter."""
        codec = self._codec
        if codec.name != "libx264":
            log.warning("%s can't mark the video as interlaced; write .mp4, .mov or .mkv", codec.name)
            return
        codec.options |= {"flags": "+ildct+ilme", "field_order": {"tff": "tt", "bff": "bb"}[order]}
        self._fields = graph = self._av.filter.Graph()
        entry = graph.add_buffer(width=codec.width, height=codec.height, format=codec.pix_fmt, time_base=self._tick)
        graph.link_nodes(entry, graph.add("setfield", order), graph.add("buffersink")).configure()

    def write(self, frame: AnyFrame, time: float) -> None:
        frame = _letterboxed(turned(frame, self._turns), self._shape)
        if not (isinstance(frame, Planes) and np.array_equal(frame.matrix, self._matrix)):
            eight_bits = self._matrix / np.array([2 ** round(math.log2(self._matrix[1, 3] / 128))] * 3 + [1])[:, None]
            frame = Planes.of(frame.packed(), eight_bits, halved="444" not in self._codec.pix_fmt)
        if frame.shape == self._shape:
            frame = _padded(frame, (self._codec.height, self._codec.width))
        image = to_av(frame, self._codec.pix_fmt, self._codec.height, self._codec.width)
        self._last = max(self._last + 1, round(time / self._tick))
        image.pts, image.time_base = self._last, self._tick
        if self._fields:
            self._fields.push(image)
            image = self._fields.pull()
        self._mux(self._stream.encode(image))

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            if not packet.pts - _LONGEST_DELAY_S / packet.time_base < packet.dts <= packet.pts:
                packet.dts = packet.pts  # x265 leaves it unset where there are fewer than three frames
            if self._tracks:
                self._tracks.copy_until(float(packet.dts * packet.time_base))
            self._output.mux(packet)

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        if self._tracks:
            self._tracks.finish()
        self._output.close()
        if self._tracks:
            kept = [
                *(_first_image(self._path)[3] if self._held else ()),
                *["the chapters"] * self._tracks.chapters_trimmed,
            ]
            if missing := [*self._tracks.left_out, *self._left_out, *(name for name in self._held if name not in kept)]:
                log.warning("left out of %s, which can't keep it: %s", self._path.name, ", ".join(missing))

    def close(self) -> None:
        with contextlib.suppress(self._av.FFmpegError):
            self._output.close()
        if self._tracks:
            self._tracks.close()
