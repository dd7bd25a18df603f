"""The commands that work on files, each in a process of its own, by processor time beside a floor."""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil

from cluie_ros.base.arrays import Pixels, to_pixels
from cluie_ros.base.errors import CluieError
from cluie_ros.base.pixels import resize
from cluie_ros.calibration.charts import COLORCHECKER
from cluie_ros.io.bags.messages import COMPRESSED, typestore
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.io.video_files.videos import writing_video
from cluie_ros.water.dive import Dive

RATE, LOOP = 30, 300  # frames a second; frames after which a long video repeats
STILLS_INTERVAL_S = 0.5


class Cost(NamedTuple):
    job: str
    floor: str
    seconds: float  # of processor time, with Python's start
    floor_seconds: float


def _cluie(*arguments: object) -> float:
    before = psutil.Process().cpu_times()
    done = subprocess.run([sys.executable, "-m", "cluie_ros", *map(str, arguments)], capture_output=True, check=False)
    if done.returncode:
        raise CluieError(f"cluie {arguments[0]} failed: {done.stderr.decode(errors='replace')[-300:]}")
    after = psutil.Process().cpu_times()
    return float(after.children_user + after.children_system - before.children_user - before.children_system)


def _timed(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _views(width: int, height: int, count: int, interval: float = 1 / RATE) -> Iterator[Pixels]:
    """Of a dive, with a camera's noise."""
    dive = Dive(min(width, 1280), min(height, 720))
    noise = np.random.default_rng(0).integers(0, 5, (height + 64, width, 3), np.uint8)
    for number in range(count):
        yield (
            resize(dive.frame(number * interval), width, height, cv2.INTER_LINEAR) + noise[number * 29 % 64 :][:height]
        )


def _video(path: Path, views: Iterator[Pixels], frames: int) -> Path:
    with writing_video(loop := path.with_stem("loop"), RATE) as write:
        for number, view in enumerate(views):
            write(np.ascontiguousarray(view[..., ::-1]), number / RATE)
    with load_av().open(str(path), "w") as output:
        stream = None
        for start in range(0, frames, LOOP):
            with load_av().open(str(loop)) as source:
                stream = stream or output.add_stream_from_template(source.streams.video[0])
                for packet in (each for each in source.demux() if each.size):
                    shift = round(start / RATE / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    output.mux(packet)
    return path


def _decode(video: Path) -> None:
    with load_av().open(str(video)) as container:
        for _ in container.decode(video=0):
            pass


def _evaluate(folder: Path, minutes: float) -> Cost:
    frames = round(60 * minutes * RATE)
    video = _video(folder / "dive.mp4", _views(1280, 720, min(frames, LOOP)), frames)
    spent = _cluie("evaluate", video, "-o", folder / "report", "--paced-seconds", min(20, minutes * 60))
    return Cost(f"evaluate, {minutes:g} minutes of 720p", "decoding it", spent, _timed(lambda: _decode(video)))


def _calibrate(folder: Path, scale: float) -> Cost:
    face = np.kron(COLORCHECKER.true.reshape(4, 6, 3) - 0.1, np.pad(np.ones((64, 64)), 8)[..., None]) + 0.1
    chart, frames = to_pixels(face * [0.4, 0.7, 0.65] + [0.03, 0.15, 0.15]), max(2, round(LOOP * scale))

    def held_in_a_hand() -> Iterator[Pixels]:
        for number, view in enumerate(_views(1920, 1080, frames)):
            top, left = (round(300 + 60 * wave(number / 20)) for wave in (np.sin, np.cos))
            view[top : top + chart.shape[0], left : left + chart.shape[1]] = chart
            yield view

    video = _video(folder / "chart.mp4", held_in_a_hand(), frames)
    spent = _cluie("calibrate", video, "-o", folder / "site.yaml")
    return Cost(f"calibrate, {frames / RATE:.0f} s of 1080p", "decoding it", spent, _timed(lambda: _decode(video)))


def _stills(folder: Path, suffix: str, width: int, height: int, count: int, deep: bool = False) -> list[Path]:
    (folder / "in").mkdir()
    files = [folder / f"in/{number}{suffix}" for number in range(count)]
    for file, view in zip(files, _views(width, height, count, STILLS_INTERVAL_S), strict=True):
        cv2.imwrite(str(file), view[..., ::-1] * np.uint16(256) + view[::-1] if deep else view[..., ::-1])
    return files


def _recode(files: list[Path]) -> None:
    for file in files:
        cv2.imwrite(str(file.parent.with_name(file.name)), np.asarray(cv2.imread(str(file), cv2.IMREAD_UNCHANGED)))


def _small_jpegs(folder: Path, scale: float, mode: str = "levels") -> Cost:
    files = _stills(folder, ".jpg", 640, 480, max(2, round(3000 * scale)))
    spent = _cluie("enhance", folder / "in", "-o", folder / "out", "--mode", mode)
    return Cost(
        f"{len(files):,} JPEGs of 640x480, mode {mode}",
        "OpenCV's read and write",
        spent,
        _timed(lambda: _recode(files)),
    )


def _small_jpegs_by_the_network(folder: Path, scale: float) -> Cost:
    return _small_jpegs(folder, scale / 10, "cluie")


def _large_tiff(folder: Path, scale: float) -> Cost:
    files = _stills(folder, ".tif", 6000, round(4000 * scale), 1, deep=True)
    spent = _cluie("enhance", files[0], "-o", folder / "out.tif")
    return Cost(
        f"a {24 * scale:g}-megapixel 16-bit TIFF", "OpenCV's read and write", spent, _timed(lambda: _recode(files))
    )


def _resume(folder: Path, scale: float) -> Cost:
    files = _stills(folder, ".tif", 3000, 2000, max(2, round(40 * scale)), deep=True)
    *_, spent = (_cluie("enhance", folder / "in", "-o", folder / "out", "--mode", "levels") for _ in range(2))
    hashing = _timed(lambda: [hashlib.sha256(file.read_bytes()) for file in files])
    return Cost(f"resuming {len(files)} 16-bit TIFFs", "hashing them", spent, hashing)


def _survey(folder: Path, scale: float) -> Cost:
    files = _stills(folder, ".jpg", 4000, 3000, max(6, round(100 * scale)))
    distinct = len(files)
    for number in range(len(files), round(1000 * scale)):
        files.append(folder / f"in/{number}.jpg")
        os.link(files[number % distinct], files[-1])  # which spares the disk
    spent = _cluie("calibrate", folder / "in", "--survey", "-o", folder / "dive.yaml")
    reading = _timed(lambda: [cv2.imread(str(file)) is None for file in files])
    return Cost(f"a survey map from {len(files):,} 12-megapixel JPEGs", "reading them", spent, reading)


def _bag(folder: Path, scale: float) -> Cost:
    from rosbags.rosbag2 import StoragePlugin, Writer

    store, jpegs = (
        typestore("cdr"),
        [cv2.imencode(".jpg", view)[1].ravel() for view in _views(1280, 720, max(2, round(900 * scale)))],
    )
    types: dict[str, type] = store.types

    def write(path: Path, recoded: bool) -> None:
        with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
            topics = [
                bag.add_connection(name, COMPRESSED, typestore=store)
                for name in ("/cam/compressed", "/copy")[: 1 + recoded]
            ]
            for number, jpeg in enumerate(jpegs):
                stamp = 10**18 + number * 10**9 // RATE
                header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), "")
                copies = (
                    [cv2.imencode(".jpg", np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)))[1].ravel()]
                    if recoded
                    else []
                )
                for topic, data in zip(topics, [jpeg, *copies], strict=True):
                    bag.write(topic, stamp, store.serialize_cdr(types[COMPRESSED](header, "jpeg", data), COMPRESSED))

    write(folder / "dive", False)
    spent = _cluie("enhance", folder / "dive", "-o", folder / "out")
    return Cost(
        f"a bag of {len(jpegs)} 720p JPEGs",
        "a copy that recodes them",
        spent,
        _timed(lambda: write(folder / "copy", True)),
    )


def measure_files(minutes: float) -> Iterator[Cost]:
    """`minutes` is the length of the evaluated dive. Under 3, the other inputs shrink with it."""
    scale = min(1, minutes / 3)
    for job in (_evaluate, _resume, _small_jpegs, _small_jpegs_by_the_network, _large_tiff, _bag, _calibrate, _survey):
        with tempfile.TemporaryDirectory(prefix="cluie-bench-") as folder:
            yield job(Path(folder), minutes if job is _evaluate else scale)
