"""Enhances one camera of a recording into a video."""

from pathlib import Path

from cluie_ros.base.console.progress import progress
from cluie_ros.io.picture_files.views import side_by_side
from cluie_ros.io.recordings import Playback, Recording
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.io.video_files.videos import writing_video
from cluie_ros.io.video_files.writer import Original
from cluie_ros.stream.replay import Replay


def enhance_to_video(
    recording: Recording, track: str, playback: Playback, replay: Replay, target: Path, compare: bool
) -> None:
    window = playback.window
    source = Original(recording.path, window.end, not compare) if isinstance(recording, VideoRecording) else None
    with writing_video(target, recording.rate(track) / window.stride, source) as write:
        for sample in progress(recording.samples(track, playback), total=recording.expected(track, window)):
            enhanced = replay.play(sample)
            write(
                side_by_side(sample.frame.packed().bgr(), enhanced.packed().bgr()) if compare else enhanced, sample.time
            )
        if not playback.frames:
            raise recording.nothing_read(track, playback)
