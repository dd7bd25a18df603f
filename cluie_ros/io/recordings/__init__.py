"""Bags, videos and image folders, all read as a camera's messages."""

from cluie_ros.io.recordings.base import Playback, Recording, Sample, Window
from cluie_ros.io.recordings.kinds import kind_of, open_recording

__all__ = ["Playback", "Recording", "Sample", "Window", "kind_of", "open_recording"]
