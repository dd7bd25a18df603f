"""Enhances one camera of a recording into a video. Reading and writing have threads of their own."""

import contextlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from cluie_ros.base.console.progress import progress
from cluie_ros.io.image_files.views import side_by_side
from cluie_ros.io.recordings import Playback, Recording
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.io.video_files.videos import writing_video
from cluie_ros.io.video_files.writer import Original, Shape
from cluie_ros.stream.replay import Replay

_AHEAD = 4  # frames that are read before their turn, and that wait to be written


@contextlib.contextmanager
def _thread() -> Iterator[ThreadPoolExecutor]:
    thread = ThreadPoolExecutor(1)
    try:
        yield thread
    finally:
        thread.shutdown(cancel_futures=True)


def enhance_to_video(
    recording: Recording,
    track: str,
    playback: Playback,
    replay: Replay,
    target: Path,
    compare: bool,
    record: str,
    shape: Shape | None,
    replace: bool = True,
) -> None:
    window = playback.window
    source = None
    if isinstance(recording, VideoRecording):
        source = Original(recording.path, window.end, not compare, recording.is_converted)
    samples = recording.samples(track, playback)
    with (
        writing_video(target, recording.rate(track) / window.stride, source, record, shape, replace) as write,
        _thread() as reader,
        _thread() as writer,
    ):
        try:
            read, written = deque(reader.submit(next, samples, None) for _ in range(_AHEAD)), deque[Future[None]]()
            for sample in progress(
                iter(lambda: read.popleft().result(), None), total=recording.expected(track, window)
            ):
                read.append(reader.submit(next, samples, None))
                enhanced = replay.play(sample)
                shown = side_by_side(sample.frame.packed().bgr(), enhanced.packed().bgr()) if compare else enhanced
                written.append(writer.submit(write, shown, sample.time))
                if len(written) > _AHEAD:
                    written.popleft().result()
        finally:
            reader.submit(samples.close).result()  # after the reads that are under way
        for each in written:
            each.result()
        if not playback.frames:
            raise recording.nothing_read(track, playback)
