"""`cluie enhance` on a video, beside decoding and encoding it with nothing in between."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cluie_ros.base.errors import FrameError
from cluie_ros.base.timing import Timing, interleave
from cluie_ros.batch.video import enhance_to_video
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Playback, Window
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.io.video_files.reader import VideoReader
from cluie_ros.io.video_files.videos import writing_video
from cluie_ros.stream.controls import Controls
from cluie_ros.stream.replay import Replay
from cluie_ros.tools.bench.frames import SHAPES
from cluie_ros.tools.bench.video_ends import film

BARE, OURS, PLAIN = "a bare transcode", "cluie enhance", "with --contrast 0"
_FRAMES = 90


def measure_transcode(options: Mapping[str, str], rounds: int, frame: str = "1080p") -> dict[str, Timing]:
    """Both write with the same encoder and settings. Starting Python and loading the weights are left out."""
    with (
        tempfile.TemporaryDirectory(prefix="cluie-bench-") as folder,
        contextlib.closing(Enhancer(options["backend"], options["weights"], "auto")) as enhancer,
    ):
        source, target, packets = Path(folder, "in.h264"), Path(folder, "out.mp4"), film(*SHAPES[frame])
        source.write_bytes(b"".join(packets[number % len(packets)] for number in range(_FRAMES)))

        def bare() -> None:
            with contextlib.closing(VideoReader(source, 30)) as reader, writing_video(target, 30) as write:
                for time, image in reader.images():
                    if not isinstance(image, FrameError):
                        write(image, time)

        def ours(contrast: float | None) -> None:
            playback, replay = Playback(Window(), planar=True), Replay(enhancer, controls=Controls(contrast=contrast))
            enhance_to_video(VideoRecording(source, 30), "", playback, replay, target, False, "", None)

        return interleave({BARE: bare, OURS: lambda: ours(None), PLAIN: lambda: ours(0)}, rounds)
