"""Video files made and read by the `ffmpeg` program, which shares no code with ours."""

import json
import subprocess

import cv2
import numpy as np

from support import tools
from support.images import scene

WIDTH, HEIGHT = 96, 64


def ffmpeg(*arguments, data=None):
    command = [tools.program("ffmpeg"), "-v", "fatal", "-y", *map(str, arguments)]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def draw(path, *options, count=30, images=None):
    """At 30 frames a second. `options` may begin with further inputs."""
    images = np.array(images or [scene(WIDTH, HEIGHT, number / 30) for number in range(count)])
    size = f"{images.shape[2]}x{images.shape[1]}"
    ffmpeg(
        "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-r", 30, "-i", "-", *options, path, data=images.tobytes()
    )
    return path


def probe(path, what="streams"):
    command = [tools.program("ffprobe"), "-v", "quiet", "-of", "json", f"-show_{what}", path]
    return json.loads(subprocess.run(command, capture_output=True).stdout.decode(errors="replace")).get(what, [])


def frame_times(path):
    return [float(frame["pts_time"]) for frame in probe(path, "frames") if frame["media_type"] == "video"]


def first_image(path):
    """Upright RGB, as a player would show it."""
    accurate = "-sws_flags", "accurate_rnd+full_chroma_int"
    png = ffmpeg("-i", path, *accurate, "-frames:v", 1, "-pix_fmt", "rgb24", "-c:v", "png", "-f", "image2pipe", "-")
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
