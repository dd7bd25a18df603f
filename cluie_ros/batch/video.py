"""Enhances one camera of a recording into a video."""

from pathlib import Path

from tqdm import tqdm

from cluie_ros.frame import Frame
from cluie_ros.media.videos import writing_video
from cluie_ros.media.views import side_by_side
from cluie_ros.recordings import Playback, Recording, Window
from cluie_ros.recordings.files import VideoRecording
from cluie_ros.stream.replay import Replay


def enhance_to_video(
    recording: Recording, track: str, playback: Playback, replay: Replay, target: Path, compare: bool
) -> None:
    window = playback.window
    whole = isinstance(recording, VideoRecording) and window == Window(stride=window.stride)
    with writing_video(target, recording.rate(track) / window.stride, recording.path if whole else None) as write:
        for sample in tqdm(recording.samples(track, playback), total=recording.expected(track, window), unit="frame"):
            enhanced = Frame(replay.enhance(sample.frame, sample.stamp), sample.frame.order).bgr()
            write(side_by_side(sample.frame.bgr(), enhanced) if compare else enhanced, sample.time)
        if not playback.frames:
            raise recording.nothing_read(track, playback)
