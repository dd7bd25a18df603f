"""Encodes a track of sound anew, with silence in its gaps, for a container that can't take it as it is."""

import contextlib
from fractions import Fraction
from typing import Any

import numpy as np

from cluie_ros.base.arrays import Array
from cluie_ros.io.video_files.pyav import load_av

SLIP = 0.02  # seconds by which sound may be out of step
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000)


def add_sound(output: Any, track: Any, codec: str) -> Any:
    """The stream of `output` that will hold `track` in that codec."""
    rate, channels = track.codec_context.sample_rate, track.codec_context.channels
    if codec == "libopus" or (codec == "aac" and rate not in _AAC_RATES):
        rate = 48000
    stream = output.add_stream(codec, rate, layout=_LAYOUTS.get(channels, f"{channels}c"))
    stream.codec_context.time_base = Fraction(1, rate)
    if not codec.startswith("pcm"):
        stream.codec_context.bit_rate = min(96_000, 4 * rate) * channels
    return stream


class SoundConverter:
    """The sound begins at 0 and ends by `end` seconds."""

    def __init__(self, output: Any, stream: Any, end: float) -> None:
        self._av, self._output, self._stream = load_av(), output, stream
        self._rate, self._layout = stream.codec_context.sample_rate, stream.codec_context.layout
        self._format = "dbl"  # which holds every other format's samples exactly
        self._resampler: Any = None
        self._source: tuple[Any, ...] = ()
        self._written, self._end = 0, end * self._rate
        self.damaged = 0  # packets

    def put(self, seconds: float, packet: Any) -> None:
        try:
            frames = [each for frame in packet.decode() for each in self._resampled(frame)]
        except self._av.FFmpegError:
            self.damaged += 1
            return
        if not frames:
            return
        samples = np.hstack([each.to_ndarray() for each in frames]).reshape(-1, len(self._layout.channels))
        late = round(seconds * self._rate) - self._written
        if abs(late) > SLIP * self._rate * bool(self._written):
            for gap in range(late, 0, -self._rate):
                self._write(np.zeros((min(gap, self._rate), samples.shape[1])))
            samples = samples[max(-late, 0) :]
        self._write(samples)

    def _resampled(self, frame: Any) -> list[Any]:
        if self._source != (source := (frame.format.name, frame.layout.name, frame.sample_rate)):
            self._source, self._resampler = source, self._av.AudioResampler(self._format, self._layout, self._rate)
        frame.pts = None
        return list(self._resampler.resample(frame))

    def _write(self, samples: Array) -> None:
        if len(samples := samples[: int(min(len(samples), max(self._end - self._written, 0)))]):
            frame = self._av.AudioFrame.from_ndarray(samples.reshape(1, -1), self._format, self._layout.name)
            frame.sample_rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), self._written
            self._written += len(samples)
            self._output.mux(self._stream.encode(frame))

    def finish(self) -> None:
        with contextlib.suppress(self._av.EOFError):
            self._output.mux(self._stream.encode(None))
